//go:build integration

package oauth2_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/lossy"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestOAuth2(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	conntest.Must(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	conntest.Must(t, err)
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	conntest.Must(t, err)
	const secret = "a secret: 100% +/=&"
	basic := client{ID: "basic", Secret: secret, Method: "client_secret_basic"}
	byKey := clientWithKey(t, "rsa", rsaKey)
	clients := []client{
		basic, {ID: "post", Secret: secret, Method: "client_secret_post"},
		byKey, clientWithKey(t, "ec", ecKey), clientWithKey(t, "ed25519", edKey),
	}
	at := startIssuer(t, clients)
	run := func(name string, as client, test func(*testing.T, shop)) {
		t.Run(name+"/"+as.ID, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, at, as))
		})
	}
	for _, as := range []client{basic, byKey} {
		run("expired", as, expiredDuringApproval)
		run("revoked", as, revoked)
	}
	for _, as := range clients {
		run("drill", as, drill)
	}
	run("issuer-away", byKey, issuerAway)
	run("wrong-secret", client{ID: basic.ID, Secret: "not-the-secret"}, wrongSecret)
}

// shop is one Remit, which reaches the issuer and a supplier of its own through proxies.
type shop struct {
	*supplier
	bed                  tb.Example
	buyer                *tb.Caller
	toSupplier, toIssuer *lossy.Proxy
}

func open(t *testing.T, at issuer, as client) shop {
	s := shop{supplier: &supplier{issuer: at}, toIssuer: lossy.Start(t, string(at))}
	server := httptest.NewServer(s.supplier)
	t.Cleanup(server.Close)
	s.toSupplier = lossy.Start(t, server.URL)
	var edits []tb.Edit
	if as.privateKey != "" {
		edits = append(edits, tb.Replace("client_secret: ${SUPPLIER_CLIENT_SECRET}", "private_key: ${SUPPLIER_PRIVATE_KEY}\n          key_id: key-1"))
	}
	s.bed = tb.Serve(t, ".", map[string]string{
		"SUPPLIER_URL": s.toSupplier.URL, "ISSUER_URL": s.toIssuer.URL,
		"SUPPLIER_CLIENT_ID": as.ID, "SUPPLIER_CLIENT_SECRET": as.Secret, "SUPPLIER_PRIVATE_KEY": as.privateKey,
	}, edits...)
	s.buyer = s.bed.As("buyer")
	return s
}

func ordering(quantity int) *v1.Proposal {
	return tb.Asking("order.place", fmt.Sprint(quantity), fmt.Sprintf(`{"item":"bolt","quantity":%d}`, quantity))
}

func (s shop) booked(t *testing.T, want ...int) {
	t.Helper()
	if got := s.quantities(); !slices.Equal(got, want) {
		t.Fatalf("the supplier booked %v; want %v", got, want)
	}
}

func expiredDuringApproval(t *testing.T, s shop) {
	tb.Is(t, s.buyer.Execute(ordering(1)), v1.State_STATE_SUCCEEDED)
	waiting := tb.Is(t, s.buyer.Execute(ordering(50)), v1.State_STATE_AWAITING_APPROVAL)
	tb.Eventually(t, "the token to expire", func() bool {
		time.Sleep(200 * time.Millisecond) // to spare the issuer
		good, err := s.issuer.honours(s.latestToken())
		return err == nil && !good
	})
	s.toSupplier.LoseReply(http.MethodPost, "/orders", nil)
	s.bed.As("manager").Approve(waiting)
	in := s.buyer.Await(waiting.GetId(), v1.State_STATE_SUCCEEDED)
	s.booked(t, 1, 50)
	if in.GetAttempts() != 1 {
		t.Errorf("it took %d attempts, so the old token was sent", in.GetAttempts())
	}
}

// revoked takes one token back before the order is booked, and the next before Remit can read it back.
func revoked(t *testing.T, s shop) {
	waiting := tb.Is(t, s.buyer.Execute(ordering(50)), v1.State_STATE_AWAITING_APPROVAL)
	quoted := make(chan string, 1)
	s.onNextRequest(func(token string) {
		s.issuer.revoke(t, token)
		quoted <- token
	})
	s.toSupplier.LoseReply(http.MethodPost, "/orders", func() { s.issuer.revoke(t, s.latestToken()) })
	s.bed.As("manager").Approve(waiting)
	in := s.buyer.Await(waiting.GetId(), v1.State_STATE_SUCCEEDED)
	s.booked(t, 50)
	if in.GetAttempts() != 2 {
		t.Errorf("it took %d attempts", in.GetAttempts())
	}
	receipts := fmt.Sprint(s.bed.As("manager").Receipts(in.GetId()))
	if strings.Contains(receipts, <-quoted) || !strings.Contains(receipts, "no good: [redacted]") {
		t.Errorf("the token that the supplier quoted is not redacted in %s", receipts)
	}
}

func issuerAway(t *testing.T, s shop) {
	s.toIssuer.LoseReply(http.MethodPost, "/token", nil)
	in := tb.Is(t, s.buyer.Execute(ordering(1)), v1.State_STATE_SUCCEEDED)
	s.booked(t, 1)
	if in.GetAttempts() != 2 {
		t.Errorf("it took %d attempts", in.GetAttempts())
	}
}

func wrongSecret(t *testing.T, s shop) {
	in := tb.Is(t, s.buyer.Execute(ordering(1)), v1.State_STATE_FAILED)
	receipts := fmt.Sprint(s.buyer.Receipts(in.GetId()))
	if !strings.Contains(receipts, "invalid_client") || s.toSupplier.Seen(http.MethodPost, "/orders") != 0 {
		t.Errorf("the receipts are %s", receipts)
	}
}

func drill(t *testing.T, s shop) {
	s.bed.Drill("order.place", `{"item":"bolt","quantity":3}`)
	s.booked(t, 3)
}
