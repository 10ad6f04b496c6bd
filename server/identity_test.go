package server_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var inFinance = idt.Claims{"groups": []string{"finance"}}

func trusting(p *idt.Provider, more string) tb.Edit { return tb.File("issuers.yaml", p.YAML(more)) }

func whoIs(t *testing.T, conn grpc.ClientConnInterface) (*remitv1.GetCallerResponse, error) {
	return remitv1.NewIdentityServiceClient(conn).GetCaller(t.Context(), &remitv1.GetCallerRequest{})
}

func approveOver(t *testing.T, conn grpc.ClientConnInterface, in *remitv1.Intent) (*remitv1.Intent, error) {
	resp, err := remitv1.NewIntentServiceClient(conn).Approve(t.Context(), &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
	return resp.GetIntent(), err
}

func TestPeopleWhomOnlyTheIssuerKnowsApproveByTheirGroups(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, "groups_valid: 1h"))
	defer bed.Verify()
	in := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 60000)), awaiting)

	stale := idt.Claims{"groups": "finance", "iat": time.Now().Add(-61 * time.Minute).Unix()}
	for _, claims := range []idt.Claims{nil, {"groups": "sales"}, stale} {
		_, err := approveOver(t, bed.With(p.Token("cy@example.com", claims)), in)
		tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")
	}
	bed.With(p.Token("ann@example.com", inFinance)).Approve(in)
	tb.Is(t, bed.With(p.Token("ANN@Example.com", inFinance)).Approve(in), awaiting)
	bed.Paid(0, 0)
	bed.With(p.Token("bob@example.com", inFinance)).Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestAnApprovalLapsesWithItsGroups(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, "groups_valid: 1h"))
	defer bed.Verify()
	var in *remitv1.Intent
	var ann *tb.Caller
	// On a slow machine the groups may lapse before the approval, so each try allows longer.
	left := time.Second
	tb.Eventually(t, "an approval", func() bool {
		left *= 2
		in = bed.As("payer").Execute(tb.Payment(left.String(), 60000))
		ann = bed.With(p.Token("ann@example.com", idt.Claims{"groups": "finance", "iat": time.Now().Add(left - time.Hour).Unix()}))
		_, err := approveOver(t, ann, in)
		return err == nil
	})
	tb.Eventually(t, "the groups to lapse", func() bool { return len(must(whoIs(t, ann)).GetGroups()) == 0 })
	tb.Is(t, bed.As("approver-b").Approve(in), awaiting)
	bed.Paid(0, 0)
	bed.With(p.Token("ann@example.com", inFinance)).Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestChangingOrRemovingAnIssuerEndsItsWordOnEveryReplica(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{})
	other := bed.Start()
	token := p.Token("ann@example.com", inFinance)
	for name, after := range map[string][]tb.Edit{"removed": nil, "narrowed": {trusting(p, "domains: example.org")}} {
		bed.Install(tb.Bundle(t, trusting(p, "")))
		in := bed.As("payer").Execute(tb.Payment(name, 60000))
		other.With(token).Approve(in)
		must(whoIs(t, bed.With(token)))

		bed.Install(tb.Bundle(t, after...))
		for _, r := range []*tb.Replica{other, bed.Replica} {
			if _, err := whoIs(t, r.With(token)); !isUnauthenticated(err) {
				t.Errorf("%s: %v", name, err)
			}
		}
		tb.Is(t, other.As("approver-b").Approve(in), awaiting)
	}
	bed.Paid(0, 0)
}

func TestASubjectCannotPoseAsAnotherSortOfPrincipal(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, ""), tb.Replace("subject: email", "subject: sub"),
		tb.Replace("operator: {kind: human}", `operator: {kind: human, aliases: ["spiffe://example.org/op", "org/op"]}`+"\n  Eve@Example.com: {kind: human}"))
	as := func(subject string) *tb.Caller { return bed.With(p.Token("", idt.Claims{"sub": subject})) }
	for subject, want := range map[string]string{
		"payer/helper": "payer%2fhelper", "group:finance": "group%3afinance", "spiffe://example.org/op": "spiffe:%2f%2fexample.org%2fop",
		"org%2fop": "org%252fop", "org/op": "operator", "EVE@example.com": "Eve@Example.com",
	} {
		if who := must(whoIs(t, as(subject))); who.GetPrincipal() != want || len(who.GetGroups()) > 0 {
			t.Errorf("%s signs in as %v", subject, who)
		}
	}
	_, err := whoIs(t, as("payer"))
	tb.Refused(t, err, codes.Unauthenticated, "UNKNOWN_PRINCIPAL")
}

func TestAFreezeFindsAnAddressInAnyCase(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, ""), tb.Replace("to: payer", `to: "group:payers"`))
	ann := bed.With(p.Token("ann@example.com", idt.Claims{"groups": "payers"}))
	tb.Is(t, ann.Execute(tb.Payment("a", 1)), succeeded)
	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "Ann@Example.com"}))
	tb.Is(t, ann.Execute(tb.Payment("b", 1)), denied, "FROZEN")
	bed.Paid(1, 1)
}

func TestAnUnreachableIssuerIsUnavailable(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	p.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	bed := tb.New(t, tb.Options{}, trusting(p, ""))
	_, err := whoIs(t, bed.With(p.Token("ann@example.com", nil)))
	tb.Refused(t, err, codes.Unavailable, "ISSUER_UNAVAILABLE")
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 1)), succeeded)
}

func TestOnlyIssuersForSigningInAreListed(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, tb.File("issuers.yaml", p.YAML("")+"  robots: {url: "+p.Issuer()+", audience: robots, kind: service}\n"))
	issuers := must(remitv1.NewIdentityServiceClient(bed.Conn).ListIssuers(t.Context(), &remitv1.ListIssuersRequest{})).GetIssuers()
	if !slices.EqualFunc(issuers, []string{"corp"}, func(i *remitv1.Issuer, name string) bool { return i.GetName() == name }) {
		t.Error(issuers)
	}
}

// endsByExpiry opens a stream that has nothing to say, under a credential that lives ever longer until
// one is still good when the stream opens.
func endsByExpiry(t *testing.T, in *remitv1.Intent, connect func(life time.Duration) grpc.ClientConnInterface) {
	for life := 2 * time.Second; life < tb.Patience; life *= 2 {
		conn := connect(life)
		stream, err := remitv1.NewIntentServiceClient(conn).WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{IntentIds: []string{in.GetId()}})
		if err == nil {
			_, err = stream.Recv()
		}
		if err != nil {
			continue
		}
		_, err = stream.Recv()
		tb.Refused(t, err, codes.Unauthenticated, "CREDENTIAL_EXPIRED")
		tb.Eventually(t, "calls to be refused", func() bool { _, err := whoIs(t, conn); return isUnauthenticated(err) })
		return
	}
	t.Fatal("no stream opened")
}

func TestAStreamEndsWithItsCredential(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	in := s.As("payer").Execute(tb.Payment("a", 60000))
	for name, connect := range map[string]func(time.Duration) grpc.ClientConnInterface{
		"token": func(life time.Duration) grpc.ClientConnInterface {
			return s.With(must(s.Parts().Access.IssueToken(t.Context(), "approver-a", life)).Secret)
		},
		"OIDC": func(life time.Duration) grpc.ClientConnInterface {
			return s.With(s.provider.Token("ann@example.com", idt.Claims{"exp": time.Now().Add(life).Unix()}))
		},
		"certificate": func(life time.Duration) grpc.ClientConnInterface { return s.dial(s.ca.Issue(life, annID)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			endsByExpiry(t, in, connect)
		})
	}
}
