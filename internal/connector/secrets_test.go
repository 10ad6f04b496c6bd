package connector_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestExpand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"open/token": "one\n\n", "open/windows": "\uFEFFtwo\r\n", "open/empty": "\n", "open/keys/signing": "key",
		"open/mac": "key", "open/big": strings.Repeat("x", connector.MaxSecretBytes+1), "opener/token": "outside",
	} {
		conntest.Must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		conntest.Must(t, os.WriteFile(dir+"/"+name, []byte(content), 0o600))
	}
	conntest.Must(t, os.Symlink(dir+"/open/windows", dir+"/open/near"))
	conntest.Must(t, os.Symlink("../opener/token", dir+"/open/out"))
	conntest.Must(t, os.Symlink("keys/signing", dir+"/open/sly"))
	conntest.Must(t, os.Link(dir+"/open/mac", dir+"/open/hard"))
	conntest.Must(t, syscall.Mkfifo(dir+"/open/pipe", 0o600))
	s := conntest.Env(map[string]string{"BANK_A": "${BANK_B}", "BANK_B": "b", "BANK_EMPTY": "", "OTHER": "x", "REMIT_KEY": "x", "PGPASSWORD": "x"})
	s.Env, s.Dirs = []string{"BANK_*", "REMIT_*", "PG*"}, []string{"", dir + "/open", "/proc"}
	s.Forbidden = []string{dir + "/open/keys", dir + "/open/mac"}
	expand := func(text string) (string, error) { return s.Expand(strings.ReplaceAll(text, "~", dir)) }

	for text, want := range map[string]string{
		"$5 ${BANK_A}-${BANK_B}}": "$5 ${BANK_B}-b}",
		"${file:~/open/token}":    "one\n",
		"${file:~/open/near}":     "two",
	} {
		if got, err := expand(text); got != want || err != nil {
			t.Errorf("%s = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"${BANK_UNSET}":                  "set BANK_UNSET",
		"${BANK_EMPTY}":                  "set BANK_EMPTY",
		"${OTHER}":                       "allowed variables",
		"${REMIT_KEY}":                   "never given",
		"${PGPASSWORD}":                  "never given",
		"${BANK_A:-x}":                   "not a variable's name",
		"${BANK_A":                       "no closing",
		"${file:open/token}":             "relative",
		"${file:~/opener/token}":         "allowed folders",
		"${file:~/open/../opener/token}": "allowed folders",
		"${file:~/open/out}":             "allowed folders",
		"${file:~/open/missing}":         "no such file",
		"${file:~/open/keys/signing}":    "never given",
		"${file:~/open/sly}":             "never given",
		"${file:~/open/hard}":            "never given",
		"${file:/proc/self/status}":      "a bundle",
		"${file:~/open/empty}":           "empty",
		"${file:~/open/pipe}":            "regular",
		"${file:~/open/big}":             "larger",
	} {
		if got, err := expand(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %.20q, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestBodyLosesOnlyCredentials(t *testing.T) {
	t.Parallel()
	use := conntest.Env(map[string]string{"TOKEN": "sk/live+123", "PIN": "123456789", "SHORT": "paid", "BANK_ACCOUNT": "acct_12345", "SHOP": "shop_12345"}).Use()
	_, _ = use.Header("X-Bank", "${TOKEN} ${PIN} ${SHORT} ${BANK_ACCOUNT}")
	_, _ = use.Header("Bank-Account", "${SHOP}")
	_, _, _ = use.URL("postgres://postgres@db.test/books")
	_, _ = use.Header("Authorization", "Basic dXNlcjpvcGVuLXNlc2FtZQ==")
	for raw, want := range map[string]string{
		` {"a": "paid\n", "b":"acct_12345 shop_12345 postgres", "c": 1e400}`: ` {"a": "paid\n", "b":"acct_12345 shop_12345 postgres", "c": 1e400}`,
		`{"sk/live+123":["\"sk\/l\u0069ve+123", 123456789]}`:                 `{"[redacted]":["\"[redacted]", "[redacted]"]}`,
		`"?k=sk%2Flive%2B123"`:                        `"?k=[redacted]"`,
		`bad open-sesame in dXNlcjpvcGVuLXNlc2FtZQ==`: `"bad [redacted] in [redacted]"`,
		"a\x00\xff":        "\"a\\u0000\uFFFD\"",
		"\uFEFF[\"\xff\"]": "[\"\uFFFD\"]",
		" \n":              "",
	} {
		if got := string(use.Body([]byte(raw))); got != want {
			t.Errorf("%q became %s; want %s", raw, got, want)
		}
	}
}

func TestAnEchoedCredentialNeverSurvives(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`S[!-~é]{7,20}`).Draw(t, "secret")
		use := connector.Secrets{}.Use()
		use.Hide(secret)
		raw, _ := json.Marshal([]string{rapid.String().Draw(t, "before") + secret, "kept"})
		var got []string
		if err := json.Unmarshal(use.Body(raw), &got); err != nil || strings.Contains(got[0], secret) || got[1] != "kept" {
			t.Fatalf("%s became %q, %v", raw, got, err)
		}
	})
}

func TestAddressHoldsNoCredential(t *testing.T) {
	t.Parallel()
	const secret = "Zm9vYmFyYmF6cXV4MTIzNDU2"
	s := conntest.Env(map[string]string{
		"BASE": "https://Bank.test/api/", "SERVER": "bank.test:8443", "TOKEN": secret, "ODD": "1/?#@ %" + secret, "HOOK_URL": "https://bank.test/in/" + secret,
		"HOOK": "T01/B02/" + secret,
	})
	for text, want := range map[string]string{
		"${BASE}":                        "https://bank.test/api",
		"https://me:${TOKEN}@${SERVER}":  "https://bank.test:8443",
		"https://bank.test/?k=${TOKEN}":  "https://bank.test",
		"https://bank.test/bot${TOKEN}/": "https://bank.test/sha256-",
		"https://bank.test/${HOOK}":      "https://bank.test/sha256-",
		"${HOOK_URL}":                    "https://bank.test/in/sha256-",
	} {
		use := s.Use()
		_, address, err := use.URL(text)
		if err != nil || address != want && (!strings.HasSuffix(want, "-") || !strings.HasPrefix(address, want)) {
			t.Errorf("%s has address %q, %v; want %q", text, address, err, want)
		}
		const public = "https://Bank.test/api/ bank.test:8443"
		if use.Redact(public) != public || text != "${BASE}" && use.Redact(secret) == secret {
			t.Errorf("%s: redacts to %s", text, use.Redact(public+" "+secret))
		}
	}
	for text, credential := range map[string]string{"https://bank.test/in/${SLASHED}": "k3J9xQm2Lp/Z7wTav8RrYc1", "${SIGNED_HOOK}": secret} {
		use := conntest.Env(map[string]string{"SLASHED": credential, "SIGNED_HOOK": "https://bank.test/in?sig=" + credential}).Use()
		_, address, err := use.URL(text)
		if err != nil || strings.Contains(address, credential[:8]) || strings.Contains(address, credential[16:]) || use.Redact(credential) != connector.Redacted {
			t.Errorf("%s has address %q, %v, and redacts to %s", text, address, err, use.Redact(credential))
		}
	}
	if u, address, err := s.Use().URL("https://me:${ODD}@bank.test/a"); err != nil || address != "https://bank.test/a" {
		t.Errorf("an odd password gives %s, %v", address, err)
	} else if password, _ := u.User.Password(); password != "1/?#@ %"+secret {
		t.Errorf("the password became %s", password)
	}
	if _, _, err := s.Use().URL("https://me:${TOKEN}/@bank.test"); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a malformed URL gives %v", err)
	}
}

func TestABlankLineInASecretFileIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	conntest.Must(t, os.WriteFile(dir+"/token", []byte("open-sesame\n\n"), 0o600))
	use := connector.Secrets{Dirs: []string{dir}}.Use()
	err := use.Present(t.Context(), connector.Outgoing{Header: map[string][]string{}}, connector.Headers{"Authorization": "${file:" + dir + "/token}"})
	if err == nil || !strings.Contains(err.Error(), "blank line") {
		t.Errorf("got %v", err)
	}
}
