package server_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

const annID = "spiffe://example.org/people/ann"

// signIns is a bed in which approver-a has a token, an address and a certificate, and may also pay.
type signIns struct {
	*tb.Bed
	t        *testing.T
	provider *idt.Provider
	ca       *idt.CA
	secure   *tb.Replica
}

func newSignIns(t *testing.T) *signIns {
	s := &signIns{t: t, provider: idt.NewProvider(t), ca: idt.NewCA(t)}
	s.Bed = tb.New(t, tb.Options{}, trusting(s.provider, ""),
		tb.Replace("approver-a: {", `approver-a: {aliases: [Ann@example.com, "`+annID+`"], `),
		tb.File("ann.yaml", `grants: {ann-pays: {to: approver-a, rights: [propose, execute], actions: ["*"], resources: ["*"]}}`))
	s.secure = s.Start(func(c *server.Config) { c.TLS = s.ca.Server() })
	return s
}

func (s *signIns) dial(c idt.Certificate) *grpc.ClientConn {
	conn := must(grpc.NewClient(s.secure.GRPCAddr(), grpc.WithTransportCredentials(credentials.NewTLS(s.ca.Client(c)))))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func isUnauthenticated(err error) bool { return status.Code(err) == codes.Unauthenticated }

func TestOnePersonIsOnePrincipalHoweverTheySignIn(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	ways := map[string]grpc.ClientConnInterface{
		"token": s.As("approver-a"), "OIDC": s.With(s.provider.Token("ann@EXAMPLE.com", inFinance)), "certificate": s.dial(s.ca.Issue(time.Hour, annID)),
	}
	theirs, own := s.As("payer").Execute(tb.Payment("theirs", 60000)), map[string]bool{}
	for name, conn := range ways {
		tb.Is(t, must(approveOver(t, conn, theirs)), awaiting)
		execute := func(invoice string) *remitv1.Intent {
			return must(remitv1.NewIntentServiceClient(conn).Execute(t.Context(), tb.Executing(tb.Payment(invoice, 60000), 0))).GetIntent()
		}
		own[execute("same key").GetId()] = true
		in := execute(name)
		for _, approver := range ways {
			_, err := approveOver(t, approver, in)
			tb.Refused(t, err, codes.PermissionDenied, "OWN_INTENT")
		}
	}
	if len(own) != 1 {
		t.Errorf("one idempotency key made %d intents", len(own))
	}
	s.Paid(0, 0)
	s.As("approver-b").Approve(theirs)
	s.As("payer").Await(theirs.GetId(), succeeded)
	s.Paid(1, 1)
}

func TestRemovingAnAliasEndsWhatRestsOnIt(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	conn, in := s.dial(s.ca.Issue(time.Hour, annID)), s.As("payer").Execute(tb.Payment("a", 60000))
	must(approveOver(t, conn, in))
	s.Install(tb.Bundle(t))
	if _, err := whoIs(t, conn); !isUnauthenticated(err) {
		t.Error(err)
	}
	tb.Is(t, s.As("approver-b").Approve(in), awaiting)
	s.Paid(0, 0)
}

// The answers of a port that are not a principal.
const nobody, noConnection = "nobody", "no connection"

func (s *signIns) overGRPC(c idt.Certificate, headers metadata.MD) string {
	who, err := remitv1.NewIdentityServiceClient(s.dial(c)).GetCaller(metadata.NewOutgoingContext(s.t.Context(), headers), &remitv1.GetCallerRequest{})
	return map[codes.Code]string{codes.OK: who.GetPrincipal(), codes.Unauthenticated: nobody, codes.Unavailable: noConnection}[status.Code(err)]
}

func (s *signIns) postAs(c idt.Certificate, headers metadata.MD) (*http.Response, error) {
	req := must(http.NewRequest(http.MethodPost, "https://"+s.secure.HTTPAddr()+remitv1.IdentityService_GetCaller_FullMethodName, strings.NewReader("{}")))
	req.Header = http.Header(headers)
	transport := &http.Transport{TLSClientConfig: s.ca.Client(c)}
	s.t.Cleanup(transport.CloseIdleConnections)
	return transport.RoundTrip(req)
}

func (s *signIns) overJSON(c idt.Certificate, headers metadata.MD) string {
	resp, err := s.postAs(c, headers)
	if err != nil {
		return noConnection
	}
	defer resp.Body.Close()
	var who struct{ Principal string }
	if _ = json.NewDecoder(resp.Body).Decode(&who); resp.StatusCode == http.StatusUnauthorized {
		return nobody
	}
	return who.Principal
}

func TestWhomACertificateSignsInOnBothPorts(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	ann, none := s.ca.Issue(time.Hour, annID), metadata.MD{}
	values := []string{annID, strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)}
	claimed := metadata.MD{"remit-certificate": values, "grpc-metadata-remit-certificate": values}
	bearer := func(token string) metadata.MD { return metadata.Pairs("authorization", "Bearer "+token) }
	for name, c := range map[string]struct {
		certificate idt.Certificate
		headers     metadata.MD
		want        string
	}{
		"listed":                 {ann, none, "approver-a"},
		"unlisted":               {s.ca.Issue(time.Hour, annID+"2"), none, nobody},
		"no URI":                 {s.ca.Issue(time.Hour), none, nobody},
		"a principal's name":     {s.ca.Issue(time.Hour, "operator"), none, nobody},
		"two ids":                {s.ca.Issue(time.Hour, annID, annID+"2"), none, nobody},
		"expired":                {s.ca.Issue(-time.Minute, annID), none, noConnection},
		"another authority":      {idt.NewCA(t).Issue(time.Hour, annID), none, noConnection},
		"with a token":           {ann, bearer(s.Token("payer")), "payer"},
		"with a bad token":       {ann, bearer("wrong"), nobody},
		"with an empty header":   {ann, metadata.Pairs("authorization", ""), nobody},
		"a proxy's, and a token": {s.ca.Issue(time.Hour), bearer(s.Token("payer")), "payer"},
		"only a header":          {idt.Certificate{}, claimed, nobody},
		"a header over another":  {s.ca.Issue(time.Hour, annID+"2"), claimed, nobody},
	} {
		if overGRPC, overJSON := s.overGRPC(c.certificate, c.headers), s.overJSON(c.certificate, c.headers); overGRPC != c.want || overJSON != c.want {
			t.Errorf("%s: %q over gRPC and %q over JSON; want %q", name, overGRPC, overJSON, c.want)
		}
	}
	_, err := remitv1.NewIdentityServiceClient(s.Conn).GetCaller(metadata.NewOutgoingContext(t.Context(), claimed), &remitv1.GetCallerRequest{})
	tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
}

// A browser shows its certificate whichever site's form it is sending.
func TestAnotherSiteCannotUseABrowsersCertificate(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Origin": {"https://elsewhere.example"}}} {
		header.Set("Content-Type", "text/plain")
		resp, err := s.postAs(s.ca.Issue(time.Hour, annID), metadata.MD(header))
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusForbidden {
			t.Errorf("%v: %s", header, resp.Status)
		}
	}
}

func TestAnHTTPConnectionEndsBeforeItsCertificate(t *testing.T) {
	t.Parallel()
	s := newSignIns(t)
	for life, closes := range map[time.Duration]bool{time.Hour: false, 4 * time.Minute: true} {
		resp, err := s.postAs(s.ca.Issue(life, annID), metadata.MD{})
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusOK || resp.Close != closes {
			t.Errorf("with %v left: %s, closing %v", life, resp.Status, resp.Close)
		}
	}
}
