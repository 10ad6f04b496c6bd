package receipts

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

const byteOrderMark = "\uFEFF"

// normalizeText undoes what an editor or a mail program does to a few lines of text.
func normalizeText(text string) string {
	text = strings.ReplaceAll(text, byteOrderMark, "")
	return strings.TrimSpace(lineEnd.ReplaceAllString(text, "\n")) + "\n"
}

var lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)

// Keys are the public keys that an auditor trusts.
type Keys struct{ verifiers []note.Verifier }

// ParseKeys reads one public key from each line. After a rotation an auditor has several.
func ParseKeys(text string) (Keys, error) {
	var keys Keys
	seen := map[string]bool{}
	for i, line := range strings.Fields(normalizeText(text)) {
		if strings.HasPrefix(line, "PRIVATE+") {
			return Keys{}, errors.New("it holds a secret key, which no auditor should have; use the public key that was written with it")
		}
		verifier, err := note.NewVerifier(line)
		if err != nil {
			return Keys{}, fmt.Errorf("key %d is not a public key; one looks like remit+1a2b3c4d+AQ..., in plain UTF-8", i+1)
		}
		if !seen[line] {
			keys.verifiers = append(keys.verifiers, verifier)
			seen[line] = true
		}
	}
	if keys.verifiers == nil {
		return Keys{}, errors.New("it holds no key")
	}
	return keys, nil
}

// Open reads a checkpoint, if one of the keys signed it.
func (k Keys) Open(signed string) (Checkpoint, error) {
	n, err := note.Open([]byte(normalizeText(signed)), note.VerifierList(k.verifiers...))
	if unknown, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		sig := unknown.Note.UnverifiedSigs[0]
		return Checkpoint{}, fmt.Errorf("it is signed by key %s+%08x, which is not among the keys given", sig.Name, sig.Hash)
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("it is not a checkpoint with a good signature: %w", err)
	}
	for _, sig := range n.Sigs {
		if _, err := base64.StdEncoding.Strict().DecodeString(sig.Base64); err != nil {
			return Checkpoint{}, errors.New("the text of its signature has been altered")
		}
	}
	return ParseCheckpoint(n.Text)
}
