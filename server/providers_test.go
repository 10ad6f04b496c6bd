package server_test

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// providerShapes are tokens as each provider's documentation shows them, without their times.
var providerShapes = map[string]struct {
	claims, principal string
	groups            []string
	// refused holds changes to the claims, each of which must be turned away.
	refused []idt.Claims
}{
	"GitHub Actions": {
		claims: `{"iss": "https://token.actions.githubusercontent.com", "aud": "remit", "jti": "1", "sub": "repo:acme@65/pay@74:ref:refs/heads/main",
			"ref": "refs/heads/main", "ref_type": "branch", "repository": "acme/pay", "repository_id": "74", "repository_owner": "acme",
			"repository_owner_id": "65", "actor": "ann", "event_name": "push", "job_workflow_ref": "acme/pay/.github/workflows/pay.yml@refs/heads/main"}`,
		principal: "payroll",
		refused:   []idt.Claims{{"repository_owner_id": "650"}, {"repository_owner_id": nil}},
	},
	"Google": {
		claims: `{"iss": "https://accounts.google.com", "aud": "1234-abcd.apps.googleusercontent.com", "azp": "1234-abcd.apps.googleusercontent.com",
			"sub": "107691503500061507151", "hd": "example.com", "email": "Ann@example.com", "email_verified": true, "at_hash": "x"}`,
		principal: "ann",
		groups:    []string{"finance"},
		refused:   []idt.Claims{{"hd": nil}, {"hd": "example.com.example"}, {"email_verified": false}},
	},
	"Entra": {
		claims: `{"iss": "https://login.microsoftonline.com/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0", "aud": "00001111-aaaa-2222-bbbb-3333cccc4444",
			"ver": "2.0", "tid": "aaaabbbb-0000-cccc-1111-dddd2222eeee", "oid": "aaaaaaaa-0000-1111-2222-bbbbbbbbbbbb", "sub": "AAAAAAAAAAAAAAAAAAAAAIkz",
			"name": "Ann", "preferred_username": "Ann@example.com", "roles": ["finance"]}`,
		principal: "ann",
		groups:    []string{"finance"},
		refused:   []idt.Claims{{"oid": nil}, {"roles": nil, "hasgroups": true}},
	},
	"Okta": {
		claims: `{"iss": "https://acme.okta.com/oauth2/default", "aud": "0oa1b2c3d4e5f6g7h8i9", "ver": 1, "sub": "00u1a2b3c4d5e6f7g8h9", "amr": ["pwd"],
			"idp": "00o1", "name": "Ann", "preferred_username": "ann@example.com", "groups": ["Everyone", "finance"]}`,
		principal: "ann",
		groups:    []string{"Everyone", "finance"},
		refused:   []idt.Claims{{"aud": "api://default"}},
	},
	"Keycloak": {
		claims: `{"iss": "https://sso.example.com/realms/acme", "aud": "remit", "azp": "remit", "typ": "ID", "sid": "1", "sub": "5f0c1c0e-6f0b-4c58-9d0a-0a1b2c3d4e5f",
			"preferred_username": "ann", "email": "ann@example.com", "email_verified": true, "groups": ["finance"]}`,
		principal: "ann",
		groups:    []string{"finance"},
		refused:   []idt.Claims{{"email_verified": false}, {"aud": "account"}},
	},
}

func TestTheDocumentedSettingsSignInEachProvidersTokens(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile("../docs/providers.md")))
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{})
	for name, shape := range providerShapes {
		t.Run(name, func(t *testing.T) {
			settings := regexp.MustCompile("(?s)\n## " + name + "\n\n```yaml\n(.*?)```").FindStringSubmatch(page)[1]
			claims := idt.Claims{"email": nil, "email_verified": nil}
			if err := json.Unmarshal([]byte(shape.claims), &claims); err != nil {
				t.Fatal(err)
			}
			documented := must(bundle.Check(bundle.Files{"issuers.yaml": []byte(settings)}))
			url := documented.Issuers[0].URL
			if len(documented.Warnings) > 0 || url != claims["iss"] {
				t.Fatalf("the issuer %s has the warnings %v", url, documented.Warnings)
			}

			// Only the address changes, to that of the provider whose keys the test has.
			bed.Install(tb.Bundle(t, tb.File("issuers.yaml", strings.Replace(settings, url, p.Issuer(), 1))))
			claims["iss"] = p.Issuer()
			if who := must(whoIs(t, bed.With(p.Token("", claims)))); who.GetPrincipal() != shape.principal || !slices.Equal(who.GetGroups(), shape.groups) {
				t.Errorf("it signs in as %v", who)
			}
			for _, change := range shape.refused {
				changed := maps.Clone(claims)
				maps.Copy(changed, change)
				_, err := whoIs(t, bed.With(p.Token("", changed)))
				tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
			}
		})
	}
}
