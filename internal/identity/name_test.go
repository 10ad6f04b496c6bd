package identity

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/authority"
)

// A name that decodes to its subject cannot be shared by two.
func TestANamePosesAsNothingAndLosesNothingButAnAddressesCase(t *testing.T) {
	t.Parallel()
	piece := rapid.OneOf(rapid.SampledFrom([]string{"group:", "group", "spiffe://", "/", "%2f", "%", "*", "@", "@Example.com", "A", "\x00", "\u202e", " "}), rapid.StringN(0, 2, -1))
	rapid.Check(t, func(t *rapid.T) {
		subject := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "pieces"), "")
		name, err := Name(subject)
		address := authority.IsAddress(subject)
		if err != nil {
			if subject != "" && !address {
				t.Fatal(err)
			}
			return
		}
		if authority.Root(name) != name || strings.HasPrefix(name, authority.GroupPrefix) || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '*' }) {
			t.Fatalf("%q", name)
		}
		if address {
			subject = strings.ToLower(subject)
		}
		if decoded, _ := url.PathUnescape(name); decoded != subject || authority.NewGraph().Canonical(name) != name {
			t.Fatalf("%q stands for %q", name, decoded)
		}
	})
}

func TestIssuerURLs(t *testing.T) {
	t.Parallel()
	for address, good := range map[string]bool{
		"https://id.example.com/realms/a/": true, "http://localhost:8080": true, "http://127.0.0.1": true, "http://[::1]:1/x": true,
		"http://id.example.com": false, "http://localhost.example.com": false, "http://127.0.0.1@example.com": false,
		"https://user@id.example.com": false, "https://id.example.com?a": false, "https://": false, "file:///keys": false,
	} {
		if err := CheckURL(address); (err == nil) != good {
			t.Errorf("%s: %v", address, err)
		}
	}
}
