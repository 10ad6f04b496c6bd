package bundle

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const inTheClear = "this looks like a credential, and a bundle is stored whole and shown to auditors; " +
	"put ${NAME} or ${file:PATH} in the target instead, and replace the credential"

var (
	// secretName is the name of a header, of metadata or of a variable whose value is a credential.
	secretName = regexp.MustCompile(`(?i)(authorization|auth|token|secret|passw(or)?d|credentials?|cookie|(api|access|secret|private|subscription|auth)[-_]?key)$`)
	// secretInAddress is a password in a URL or in a Postgres connection string, or a key in a query.
	secretInAddress = regexp.MustCompile(`(?i)://[^/:@\s]*:[^/@\s]+@|(^|[?&\s])(password|secret|(access_)?token|api[-_]?key)=[^&\s{]`)
	// secretForm is what a private key or a well-known service's token looks like, wherever it stands.
	secretForm = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|\b([sr]k_(live|test)_\w{16}|gh[pousr]_\w{30}|github_pat_\w{30}|xox[abp]-[\w-]{20}|AKIA[A-Z0-9]{16})`)
)

// findCredentials warns of each without repeating it, since warnings end up in logs.
func (l *loader) findCredentials(declared map[string][]*node) {
	type place struct {
		file string
		line int
	}
	reported := map[place]bool{}
	for _, declaration := range slices.Concat(declared["targets"], declared["actions"]) {
		declaration.walk(func(n *node) {
			if holdsCredential(n) {
				l.warnf(n, inTheClear)
				reported[place{n.file, n.line}] = true
			}
		})
	}
	// Comments, data and tests are stored too.
	for file, content := range l.files {
		line, counted := 1, 0
		for _, found := range secretForm.FindAllIndex(content, -1) {
			line, counted = line+bytes.Count(content[counted:found[0]], []byte("\n")), found[0]
			if !reported[place{file, line}] {
				l.warnings = append(l.warnings, Problem{file, line, inTheClear})
			}
		}
	}
}

func holdsCredential(n *node) bool {
	switch {
	case n.text == "":
		return false
	case n.name == "url" || n.name == "path":
		// What the server fills in must not leave its neighbours looking like a literal.
		return secretInAddress.MatchString(substitution.ReplaceAllString(n.text, " {}"))
	}
	return slices.Contains([]string{"headers", "metadata", "env"}, n.parent.name) && secretName.MatchString(n.name) && !strings.Contains(n.text, "${")
}
