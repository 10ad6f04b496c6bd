package identity

import (
	"net/url"
	"testing"
)

func TestEachProviderIsAskedForARefreshTokenInItsOwnWay(t *testing.T) {
	t.Parallel()
	offline := []string{"openid", "offline_access"}
	for _, c := range []struct {
		url                string
		listed, asked      []string
		accessType, prompt string
	}{
		{"https://accounts.google.com", []string{"openid", "email", "profile"}, []string{"openid", "email"}, "offline", "consent"},
		{"https://login.microsoftonline.com/1/v2.0", offline, offline, "", ""},
		{"https://id.example.com", offline, offline, "", "consent"},
		{"https://id.example.com", offline, []string{"openid"}, "", ""},
	} {
		client := OAuth{renewable: Issuer{URL: c.url}.askForRenewal(discovery{Scopes: c.listed}, c.asked)}
		_, page := client.Begin("http://127.0.0.1/callback")
		sent, err := url.Parse(page)
		if err != nil || sent.Query().Get("access_type") != c.accessType || sent.Query().Get("prompt") != c.prompt {
			t.Errorf("%s with %v: %s", c.url, c.asked, page)
		}
	}
}
