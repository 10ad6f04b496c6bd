package audit_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/keyring"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

const verdicts = "../../receipts/testdata/verdicts/"

var newVerdicts = flag.Bool("new-verdicts", false, "write the exports that must fail afresh")

// verdict is an entry of verdicts.json. Check is its number in docs/receipts.md, or zero for the export that passes.
type verdict struct {
	File  string `json:"file"`
	Check int    `json:"check,omitempty"`
	Says  string `json:"says,omitempty"`
}

func TestEachBadFixtureFailsForItsOwnReason(t *testing.T) {
	t.Parallel()
	if *newVerdicts {
		writeVerdicts(t)
	}
	var list []verdict
	must(0, json.Unmarshal(must(os.ReadFile(verdicts+"verdicts.json")), &list))
	if files := must(filepath.Glob(verdicts + "*.jsonl")); len(files) != len(list) || len(list) < 2 {
		t.Fatalf("%d verdicts for %d files", len(list), len(files))
	}
	check := audit.Check{Keys: must(receipts.ParseKeys(string(must(os.ReadFile(verdicts + "verifier.key")))))}
	for _, v := range list {
		_, err := audit.Verify(t.Context(), bytes.NewReader(must(os.ReadFile(verdicts+v.File))), check)
		if (err == nil) != (v.Check == 0) || (err != nil && !strings.Contains(err.Error(), v.Says)) {
			t.Errorf("%s gives %v; want %q", v.File, err, v.Says)
		}
	}
}

type history []receipts.Entry

// last finds the last receipt with an outcome.
func (h history) last(outcome string) int {
	for i, e := range slices.Backward(h) {
		if e.Outcome == outcome {
			return i
		}
	}
	panic("no receipt is " + outcome)
}

func (h history) first(outcome string) int {
	return slices.IndexFunc(h, func(e receipts.Entry) bool { return e.Outcome == outcome })
}

func (h history) amended(at int, outcome, subject, terms string) history {
	r := receipts.Receipt{Version: 1, Chain: "authority", Kind: "authority", Time: h[at].Time, Outcome: outcome, Subject: subject, Terms: []byte(terms)}
	return slices.Insert(h, at, receipts.Entry{Receipt: r})
}

// lies are about a large payment with two signed approvals, and then a small one by a sub-agent.
var lies = []struct {
	verdict
	tell func(h history) history
}{
	{verdict{"good", 0, ""}, func(h history) history { return h }},
	{verdict{"detail-gone", 5, "detail"}, func(h history) history { h[h.first("proposed")].Beside = nil; return h }},
	{verdict{"anothers-token", 9, "never given approver-a the token"}, func(h history) history {
		h[h.first("approved")].Credential = h[h.first("proposed")].Credential
		return h
	}},
	{verdict{"revoked-token", 10, "TOKEN_REVOKED"}, func(h history) history {
		return h.amended(h.first("allowed"), "token_revoked", h[h.first("proposed")].Credential, `{"principal":"payer"}`)
	}},
	{verdict{"revoked-parent-grant", 10, "no authority"}, func(h history) history { return h.amended(h.last("allowed"), "grant_revoked", "pay-invoices", "") }},
	{verdict{"frozen-maker", 10, "although"}, func(h history) history { return h.amended(h.last("allowed"), "frozen", "", `{"principal":"payer"}`) }},
	{verdict{"unsigned-approval", 11, "must be signed"}, func(h history) history { h[h.first("approved")].Assertion = nil; return h }},
	{verdict{"anothers-signature", 11, "signs another approver"}, func(h history) history {
		theirs := *h[h.last("approved")].Assertion
		theirs.Passkey = h[h.first("approved")].Assertion.Passkey
		h[h.first("approved")].Assertion = &theirs
		return h
	}},
	{verdict{"unconfirmed-passkey", 11, "not a confirmed passkey"}, func(h history) history {
		return slices.Delete(h, h.first("passkey_confirmed"), h.first("passkey_confirmed")+1)
	}},
	{verdict{"revoked-passkey", 11, "counts approver-a"}, func(h history) history {
		return h.amended(h.first("allowed"), "passkey_revoked", h[h.first("approved")].Assertion.Passkey, "")
	}},
	{verdict{"business-key-twice", 12, "done twice"}, func(h history) history {
		h[h.last("begun")].Takes = &receipts.Holding{Keys: h[h.first("begun")].Takes.Keys, Charges: h[h.last("begun")].Takes.Charges}
		return h
	}},
	{verdict{"uncharged", 12, "its charges are not"}, func(h history) history {
		h[h.last("begun")].Takes = &receipts.Holding{Keys: h[h.last("begun")].Takes.Keys}
		return h
	}},
	{verdict{"overspent", 12, "overspent a budget"}, func(h history) history {
		for _, e := range h[h.last("proposed") : h.last("succeeded")+1] {
			e.Chain = "in_aaaaaaaaaaaaaaaaaaaaaaaa"
			if e.Takes != nil {
				e.Takes = &receipts.Holding{Keys: []string{"another"}, Charges: e.Takes.Charges}
			}
			h = append(h, e)
		}
		return h
	}},
	{verdict{"budget-returned-after-success", 12, "gives back"}, func(h history) history {
		h[h.last("succeeded")].Returns = h[h.last("begun")].Takes
		return h
	}},
	{verdict{"success-without-attempt", 13, "never begun"}, func(h history) history { return slices.Delete(h, h.last("begun"), h.last("begun")+1) }},
	{verdict{"restored-without-a-restore", 13, "records none before it"}, func(h history) history { h[h.last("proposed")].Outcome = "recovered"; return h }},
	{verdict{"token-without-approval", 15, "links to no intent"}, func(h history) history {
		applied := h[h.first("bundle_applied")]
		applied.Files = maps.Clone(applied.Files)
		applied.Files["changes.yaml"] = []byte(`
changes: {approvals: {group: finance, count: 1}}
grants: {changes: {to: "group:finance", rights: [approve], actions: [remit.*], resources: ["*"]}}`)
		applied.Subject = receipts.BundleDigest(applied.Files)
		h = append(h, applied, h[h.first("token_created")])
		h[len(h)-1].Actor = "operator"
		return h
	}},
	{verdict{"passkey-confirmed-by-its-owner", 14, "other than its owner"}, func(h history) history {
		h[h.first("passkey_confirmed")].Actor = "approver-a"
		return h
	}},
	{verdict{"false-period", 16, "left out receipt"}, func(h history) history {
		return h.amended(len(h)-1, "exported", "", `{"period":{"since":"2020-01-01T00:00:00Z","from":5,"to":9,"size":9}}`)
	}},
}

func writeVerdicts(t *testing.T) {
	bed := tb.New(t, tb.Options{}, tb.Signed, tb.Budgets("[{unit: EUR, amount: 60300, per: total}]"), tb.Replace("[propose, execute]", "[propose, execute, delegate]"))
	payer := bed.As("payer")
	a, b := bed.Passkey("approver-a"), bed.Passkey("approver-b")
	large := b.Approve(a.Approve(payer.Execute(tb.Payment("large", 60000))))
	payer.Await(large.GetId(), remitv1.State_STATE_SUCCEEDED)
	helper := must(payer.Authority.Delegate(t.Context(), &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "helper"}}))
	bed.With(helper.GetToken()).Execute(tb.Payment("small", 200))
	honest, origin := bed.Entries()

	var list []verdict
	add := func(v verdict, file []byte) {
		v.File += ".jsonl"
		list = append(list, v)
		must(0, os.WriteFile(verdicts+v.File, file, 0o644))
	}
	for _, lie := range lies {
		add(lie.verdict, tb.Resign(t, lie.tell(slices.Clone(honest)), origin, bed.Keys))
	}
	stranger, _, _ := keyring.Generate()
	good := tb.Resign(t, honest, origin, bed.Keys)
	lines := bytes.SplitAfter(good, []byte("\n"))
	add(verdict{"altered", 2, "altered or forged"}, bytes.Replace(good, []byte(`"amount":60000`), []byte(`"amount":600`), 1))
	add(verdict{"cut-out", 3, "missing"}, bytes.Join(slices.Delete(lines, len(lines)-4, len(lines)-3), nil))
	add(verdict{"another-key", 1, "checkpoint"}, tb.Resign(t, honest, origin, must(keyring.Parse(stranger))))
	add(verdict{"altered-bundle", 6, "bundle"}, bytes.Replace(good, []byte(`"payments.rego"`), []byte(`"payment.rego"`), 1))
	add(verdict{"absent-intent", 8, "in_aaaa"}, bytes.Replace(good, []byte("}}\n"), []byte(`,"intent":"in_aaaaaaaaaaaaaaaaaaaaaaaa"}}`+"\n"), 1))
	must(0, os.WriteFile(verdicts+"verifier.key", []byte(bed.PublicKey+"\n"), 0o644))
	must(0, os.WriteFile(verdicts+"verdicts.json", append(must(json.MarshalIndent(list, "", "  ")), '\n'), 0o644))
}
