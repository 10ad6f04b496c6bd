package bundle

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
)

// disclaimer passes a line that only looks as if it held a credential.
const disclaimer = "# not a secret"

const inTheClear = "this looks like a credential, and a bundle is stored whole and shown to auditors; " +
	"put ${NAME} or ${file:PATH} in the target instead, or add the comment `" + disclaimer + "` to the line"

var (
	// secretName is the name of a header, of metadata or of a variable whose value is a credential.
	secretName    = regexp.MustCompile(`(?i)(authorization|auth|token|secret|passw(or)?d|credentials?|cookie|(api|access|secret|private|subscription|auth)[-_]?key)$`)
	signInSecrets = map[string]bool{"oauth2.client_secret": true, "aws.secret_access_key": true, "aws.session_token": true, "smtp.password": true}
	// secretInAddress is a password in a URL or in a Postgres connection string, or a key in a query or a flag.
	secretInAddress = regexp.MustCompile(`(?i)://[^/:@\s]*:[^/@\s]+@|(^|^--|[?&\s])(password|secret|(access[-_])?token|api[-_]?key)=[^&\s{]`)
	// secretForm is what a private key or a well-known service's token looks like, wherever it stands.
	secretForm = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|/services/T[A-Z0-9]{8,}/B[A-Z0-9]{8,}/\w{20}|` +
		`\b([sr]k_(live|test)_\w{16}|whsec_[\w+/]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|xox[abp]-[\w-]{20}|AKIA[A-Z0-9]{16}|remit_[A-Z2-7]{26})`)
)

// findCredentials objects to each without repeating it, since problems end up in logs.
func (l *loader) findCredentials(declared map[string][]*node) {
	suspects := map[string]map[int]Problem{}
	for file := range l.files {
		suspects[file] = map[int]Problem{}
	}
	for _, declaration := range slices.Concat(declared["targets"], declared["actions"], declared["notify"]) {
		declaration.walk(func(n *node) {
			if !n.unread && holdsCredential(n) {
				suspects[n.file][n.line] = n.problem(inTheClear)
			}
		})
	}
	// Comments, data and tests are stored too.
	for file, content := range l.files {
		text, _ := asUTF8(content) // whoever reads the file reports that
		text = loneCR.ReplaceAll(text, []byte("\n$1"))
		number := 0
		for line := range bytes.Lines(text) {
			number++
			if _, known := suspects[file][number]; bytes.Contains(line, []byte(disclaimer)) {
				delete(suspects[file], number)
			} else if !known && secretForm.Match(line) {
				suspects[file][number] = Problem{file, number, inTheClear}
			}
		}
		for _, problem := range suspects[file] {
			l.object(problem)
		}
	}
}

func holdsCredential(n *node) bool {
	// A $NAME in a target has been reported as that.
	if n.text == "" || n.name != "path" && shellVariable.MatchString(connector.Substitution.ReplaceAllString(n.text, "x")) {
		return false
	}
	within := n.parent.name
	if within == "headers" && n.parent.parent.name != "http" && n.parent.parent.name != "mcp" && !strings.HasPrefix(n.text, `"`) {
		return false // a request's header is an expression, and only a quoted one is a literal
	}
	named := n.name == "webhook_secret" || signInSecrets[within+"."+n.name] || slices.Contains([]string{"headers", "metadata", "env"}, within) && secretName.MatchString(n.name)
	if named && !strings.Contains(n.text, "${") && n.text != "true" && n.text != "false" {
		return true
	}
	// What the server fills in must not leave its neighbours looking like a literal.
	return (slices.Contains([]string{"url", "path", "proxy", "token_url"}, n.name) || within == "env" || within == "command") &&
		secretInAddress.MatchString(connector.Substitution.ReplaceAllString(n.text, " {}"))
}

// WithoutCredentials cuts from a text whatever has the form of a well-known credential.
func WithoutCredentials(text string) string { return secretForm.ReplaceAllString(text, "...") }
