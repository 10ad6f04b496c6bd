package connector_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/tests/conntest"
)

// Nothing here is dialled.
func TestAddressPatterns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ patterns, allowed, refused string }{
		{
			"https://api.stripe.com HTTPS://API.Stripe.com/ https://api.stripe.com:443/*",
			"https://api.stripe.com https://API.stripe.com:443/v1/ https://key@api.stripe.com/v1?a=b",
			`http://api.stripe.com https://api.stripe.com:444 https://api.stripe.com.evil.test https://api.stripe.com@evil.test
			https://xapi.stripe.com https://a.api.stripe.com https://evil.test/api.stripe.com https://api.stripe.com/a/../b`,
		},
		{
			"https://*.billing.test",
			"https://a.billing.test https://a.b.billing.test/x",
			`https://billing.test https://xbilling.test https://evil.test/.billing.test https://evil.test?.billing.test
			https://evil.test#.billing.test https://a.billing.test:1@evil.test https://.billing.test https://é.billing.test`,
		},
		{"https://pay-*.example.test", "https://pay-eu.example.test", "https://pay-eu.hr.example.test https://hr.example.test"},
		{"http://127.0.0.1:*", "http://127.0.0.1 http://127.0.0.1:9", "http://127.0.0.10:9 https://127.0.0.1:9 http://127.0.0.1:0"},
		{"http://[::1]:9090", "http://[0::1]:9090", "http://[::1]:909 http://[::1%25lo]:9090"},
		{
			"https://gw.test/billing https://gw.test/billing/ https://gw.test/billing/*",
			"https://gw.test/billing https://gw.test/billing/ https://gw.test/billing/a%2Fb https://gw.test/%62illing/100%25",
			`https://gw.test https://gw.test/billing-eu https://gw.test/Billing https://gw.test/hr/billing https://gw.test/billing%2Fx
			https://gw.test/billing/../hr https://gw.test/billing/%2e%2e/hr https://gw.test/billing/..;/hr https://gw.test/billing/..%5Chr
			https://gw.test/billing/%252e%252e/hr/%25 https://gw.test//billing`,
		},
		{"db.test:443 db.test:*", "https://db.test grpc://db.test:443 smtp://DB.test:443", "https://db.test.evil.test"},
		{"grpc://db.test:1", "grpc://db.test:1", "smtp://db.test:1 grpc://db.test:2"},
		{"https://*", "https://any.test/x https://[::1]", "http://any.test https://any.test:8443 https:///x"},
		{"*", "http://any.test:1/x postgres:///socket", ""},
	} {
		for pattern := range strings.FieldsSeq(c.patterns) {
			conntest.Must(t, connector.CheckAddressPattern(pattern))
			bounds := &connector.Bounds{Addresses: []string{pattern}}
			for list, want := range map[string]bool{c.allowed: true, c.refused: false} {
				for text := range strings.FieldsSeq(list) {
					parsed, err := url.Parse(text)
					conntest.Must(t, err)
					if err := bounds.Allow(connector.URLDestination(parsed)); (err == nil) != want {
						t.Errorf("%s against %s: %v", text, pattern, err)
					}
				}
			}
		}
	}
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	t.Parallel()
	for _, pattern := range strings.Split(`|api.stripe.com|https://api.stripe.com*|https://*stripe.com|https://api.*.com|http://10.0.0.*|ftp://a.test:1|`+
		`https://a.test@evil.test|postgres://u:hunter2@db.test|https://a.test/b*|https://a.test/*/b|https://a.test/b/../c|https://a.test?b|`+
		`https://a.test:99999|grpc://a.test|a.test:1/b|postgres://db.test/a/b|https://${HOST}|https://`, "|") {
		if err := connector.CheckAddressPattern(pattern); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the address %q gave %v", pattern, err)
		}
	}
	for _, pattern := range strings.Split(`|${A}|A-B|file:/a/*|a/*|/a/|/a/../*|/a/*/b|/a/[b]|REMIT_*|PGPASSWORD`, "|") {
		if connector.CheckSecretPattern(pattern) == nil {
			t.Errorf("the secret %q passed", pattern)
		}
	}
}

// readAsTeam gives the secret, which is a path segment, as a team's target reads it.
func readAsTeam(server connector.Secrets, reference string, patterns ...string) (string, error) {
	bounds := &connector.Bounds{Team: "billing", Secrets: patterns, Addresses: []string{"*"}}
	c := connector.Target{Bounds: bounds, Kind: &httpconn.Target{URL: "https://a.test/${" + reference + "}"}}.Connect(server)
	defer c.Close()
	address, err := c.Address()
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(address, "https://a.test/"), nil
}

func TestASecretNeedsTheServerAndTheTeam(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range strings.Fields("billing/key billing/sub/key billing-eu/key hr/key volume/..2027/billing_key volume/..2027/hr_key volume/..2027/billing/key") {
		conntest.Must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		conntest.Must(t, os.WriteFile(dir+"/"+name, []byte("value"), 0o600))
	}
	for link, to := range map[string]string{
		"billing/out": "../hr/key", "billing/hr": "../hr", "alias": "billing", "volume/..data": "..2027",
		"volume/billing_key": "..data/billing_key", "volume/billing_sly": "..data/hr_key", "volume/billing": "..data/billing",
	} {
		conntest.Must(t, os.Symlink(to, dir+"/"+link))
	}
	server := conntest.Env(map[string]string{"BILLING_KEY": "value", "HR_KEY": "value", "BILLING_OTHER": "value"})
	server.Env = []string{"*_KEY"}
	server.Dirs = []string{dir}
	file := "file:" + dir
	for _, c := range []struct {
		pattern, reference string
		byText, isRead     bool
	}{
		{"BILLING_*", "BILLING_KEY", true, true},
		{"BILLING_*", "BILLING_OTHER", true, false},
		{"BILLING_*", "HR_KEY", false, false},
		{"*", "REMIT_KEY", false, false},
		{"*", file + "/hr/key", false, false},
		{dir + "/billing/*", file + "/billing/key", true, true},
		{dir + "/billing/*", file + "/billing/sub/key", true, true},
		{dir + "/billing/*", file + "/billing-eu/key", false, false},
		{dir + "/billing/*", file + "/billing/../hr/key", false, false},
		{dir + "/billing/*", file + "/hr/../billing/key", false, false},
		{dir + "/billing/*", file + "/billing/out", true, false},
		{dir + "/billing/*", file + "/billing/hr/key", true, false},
		{dir + "/billing/key", file + "/billing/key", true, true},
		{dir + "/billing/sub", file + "/billing/sub/key", false, false},
		{dir + "/alias/*", file + "/alias/key", true, true},
		{dir + "/volume/*", file + "/volume/billing_key", true, true},
		{dir + "/volume/billing_key", file + "/volume/billing_key", true, true},
		{dir + "/volume/billing_*", file + "/volume/billing_key", true, true},
		{dir + "/volume/billing_*", file + "/volume/billing_sly", true, false},
		{dir + "/volume/billing/*", file + "/volume/billing/key", true, true},
		{"/*", file + "/hr/key", true, true},
	} {
		conntest.Must(t, connector.CheckSecretPattern(c.pattern))
		byText := (&connector.Bounds{Secrets: []string{c.pattern}}).AllowsSecret(c.reference)
		value, err := readAsTeam(server, c.reference, c.pattern)
		if byText != c.byText || (value == "value") != c.isRead {
			t.Errorf("%s under %s: by its text %t; read as %q, %v", c.reference, c.pattern, byText, value, err)
		}
		if _, err := readAsTeam(server, c.reference); err == nil {
			t.Errorf("%s was read with no pattern", c.reference)
		}
	}
	for there, missing := range map[string]string{"HR_KEY": "NO_KEY", file + "/hr/key": file + "/hr/no", file + "/billing/hr/key": file + "/billing/hr/no"} {
		_, thereErr := readAsTeam(server, there, "BILLING_*", dir+"/billing/*")
		_, missingErr := readAsTeam(server, missing, "BILLING_*", dir+"/billing/*")
		if strings.Replace(thereErr.Error(), there, missing, 1) != missingErr.Error() {
			t.Errorf("a team can tell %q from %q", thereErr, missingErr)
		}
	}
	server.Dirs = []string{dir + "/hr"}
	if _, err := readAsTeam(server, file+"/billing/key", dir+"/billing/*"); err == nil {
		t.Error("a file was read that the server does not allow")
	}
}

func TestBoundsAreAPartOfOnlyATeamsDeclaration(t *testing.T) {
	t.Parallel()
	target := connector.Target{Kind: &httpconn.Target{}}
	if strings.Contains(target.Declaration(), "Bounds") {
		t.Error(target.Declaration())
	}
	target.Bounds = &connector.Bounds{Addresses: []string{"*"}}
	wide := target.Declaration()
	target.Bounds = &connector.Bounds{}
	if target.Declaration() == wide {
		t.Error("one connector would serve both bounds")
	}
}
