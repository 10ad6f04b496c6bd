package identity

import (
	"encoding/json"
	"testing"

	"github.com/remit/remit/internal/authority"
	idt "github.com/remit/remit/internal/tests/identitytest"
)

// A token, an alias and a name in a freeze or a filter must agree.
func TestOnlyAMailAddressLosesItsCase(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ prefix, subject, want string }{
		{"", "Ann.O'Neil+x@Mail.Example.com", "ann.o'neil+x@mail.example.com"},
		{"", "Ann_x.com#EXT#@acme.onmicrosoft.com", "ann_x.com#ext#@acme.onmicrosoft.com"},
		{"Corp:", "Ann@Example.com", "corp:ann@example.com"},
		{"Corp/", "Ann@Example.com", "corp%2fann@example.com"},
		{"", "repo:a@1/b@2:ref:refs/heads/MAIN", "repo:a@1%2fb@2:ref:refs%2fheads%2fMAIN"},
		{"", "repo:a/b:ref:refs/heads/Ann@Example.com", "repo:a%2fb:ref:refs%2fheads%2fAnn@Example.com"},
		{"", "repo:a@1:environment:Prod.EU", "repo:a@1:environment:Prod.EU"},
		{"gh:", "a/b/.github/workflows/pay.yml@refs/heads/MAIN", "gh:a%2fb%2f.github%2fworkflows%2fpay.yml@refs%2fheads%2fMAIN"},
		{"", "AbC123@clients", "AbC123@clients"},
		{"", "Tool@V1.2", "Tool@V1.2"},
	} {
		r.change(func(i *Issuer) {
			i.Subject = "sub"
			i.Prefix = c.prefix
		})
		if got := r.accepts(r.Token("", idt.Claims{"sub": c.subject})).Name; got != c.want {
			t.Errorf("%s signs in as %s", c.subject, got)
		}
		if got, err := Alias(c.prefix+c.subject, r.issuers); got != c.want {
			t.Errorf("the alias %s stands for %s: %v", c.subject, got, err)
		}
		typed, _ := encode(c.prefix + c.subject)
		if got := authority.NewGraph().WithBundle(authority.Declared{Prefixes: Prefixes(r.issuers)}).Canonical(typed); got != c.want {
			t.Errorf("a filter takes %s for %s", typed, got)
		}
	}
	const kelvin = "\u212aim@example.com"
	r.refuses(r.Token("", idt.Claims{"sub": kelvin}), "outside ASCII")
	if authority.NewGraph().Canonical(kelvin) != kelvin {
		t.Error("the Kelvin sign is taken for a k")
	}
}

func TestOnlyAnAddressIsInADomain(t *testing.T) {
	r := newRig(t)
	r.change(func(i *Issuer) {
		i.Subject = "sub"
		i.Domains = []string{"kin.example"}
	})
	r.accepts(r.Token("", idt.Claims{"sub": "Ann@KIN.example"}))
	for _, subject := range []string{"repo:x/y:ref:refs/heads/a@kin.example", "a@else.example@kin.example", "a@\u212ain.example", "kin.example"} {
		r.refuses(r.Token("", idt.Claims{"sub": subject}), "not an address in one of the domains")
	}
}

func TestGroupsThatEntraLeftOutAreNotTakenForNone(t *testing.T) {
	r := newRig(t)
	for _, overage := range []idt.Claims{{"hasgroups": true}, {"hasgroups": "true"}, {"_claim_names": idt.Claims{"groups": "src1"}}} {
		for _, claim := range []string{"groups", "roles"} {
			r.change(func(i *Issuer) { i.Groups = claim })
			r.refuses(r.Token(ann, overage), "more groups than the provider sends")
		}
		overage["roles"] = []string{"finance"}
		r.accepts(r.Token(ann, overage))
	}
}

func TestRequiredClaims(t *testing.T) {
	t.Parallel()
	required := Requirements{"a.b.c": {"x", "65", "true", "9007199254740993"}}
	for token, want := range map[string]bool{
		`{"a.b.c": "x"}`: true, `{"a": {"b": {"c": "65"}}}`: true, `{"a.b": {"c": 65}}`: true, `{"a": {"b.c": true}}`: true,
		`{"a.b.c": ["y", null, "x"]}`: true, `{"a.b.c": 9007199254740993}`: true,
		`{}`: false, `{"a.b.c": null}`: false, `{"a.b.c": "X"}`: false, `{"a.b.c": "x y"}`: false, `{"a.b.c": false}`: false, `{"A.b.c": "x"}`: false,
		`{"a.b.c": []}`: false, `{"a.b.c": [["x"]]}`: false, `{"a.b.c": {"x": "x"}}`: false, `{"a.b.c": 9007199254740992}`: false, `{"a": "x"}`: false,
	} {
		var all claims
		if err := json.Unmarshal([]byte(token), &all); err != nil {
			t.Fatal(err)
		}
		if err := required.check(all); (err == nil) != want {
			t.Errorf("%s: %v", token, err)
		}
	}
}

func TestAnIssuersIDChangesOnlyWithWhatItRequires(t *testing.T) {
	t.Parallel()
	id := func(required Requirements) string {
		return Issuer{Name: "corp", URL: "https://id.example.com", Audience: "remit", Subject: "sub", Require: required}.ID()
	}
	if got := id(nil); got != "corp#1229eeef522c" {
		t.Errorf("%s is not the id that release 1 stored", got)
	}
	both := id(Requirements{"hd": {"a", "b"}})
	if both != id(Requirements{"hd": {"b", "a"}}) || both == id(Requirements{"hd": {"a"}}) || both == id(nil) {
		t.Error("the id does not follow the requirements")
	}
}
