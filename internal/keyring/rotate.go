package keyring

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// maxKeys keeps a checkpoint, which every key signs, small.
const maxKeys = 8

// Rotate puts a new key first in a key file, writes the public keys of all, and returns the new one.
func Rotate(path, publicPath string) (public string, err error) {
	ring, err := Load(path)
	if err != nil {
		return "", err
	}
	lines := ring.lines()
	if len(lines) >= maxKeys {
		return "", fmt.Errorf("%s holds %d keys, which is the limit; retire the old ones first", path, len(lines))
	}
	secret, public, err := Generate()
	if err != nil {
		return "", err
	}
	return public, rewrite(path, publicPath, append([]string{secret}, lines...), ring.adopted)
}

// Retire drops all keys but the first from a key file, and says how many that was.
func Retire(path, publicPath string) (dropped int, err error) {
	ring, err := Load(path)
	if err != nil {
		return 0, err
	}
	return len(ring.keys) - 1, rewrite(path, publicPath, ring.lines()[:1], ring.adopted)
}

// MarkAdopted records in a key file that its database requires MACs.
func MarkAdopted(path string) error {
	ring, err := Load(path)
	if err != nil || ring.adopted {
		return err
	}
	if err := replace(path, append(ring.lines(), adoptedLine)); err != nil {
		return fmt.Errorf("%s could not be changed; add a line with the word %s to it, wherever it is kept: %w", path, adoptedLine, err)
	}
	return nil
}

func (r *Keyring) lines() []string {
	lines := make([]string, len(r.keys))
	for i, k := range r.keys {
		lines[i] = k.line
	}
	return lines
}

func rewrite(path, publicPath string, lines []string, adopted bool) error {
	var publics strings.Builder
	for _, line := range lines {
		public, err := publicOf(line)
		if err != nil {
			return err
		}
		publics.WriteString(public + "\n")
	}
	if adopted {
		lines = append(lines, adoptedLine)
	}
	if err := replace(path, lines); err != nil {
		return err
	}
	return os.WriteFile(publicPath, []byte(publics.String()), 0o644)
}

func replace(path string, lines []string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	draft, err := writeDraft(path, strings.Join(lines, "\n"))
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	return os.Rename(draft, path)
}

// writeDraft puts secrets in a durable file beside path, which only its owner may read.
func writeDraft(path, secrets string) (string, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return "", err
	}
	_, err = draft.WriteString(secrets + "\n")
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		os.Remove(draft.Name())
	}
	return draft.Name(), err
}

// publicOf reads a line that note.NewSigner accepts: PRIVATE+KEY+name+hash+base64(algorithm, seed).
func publicOf(line string) (string, error) {
	parts := strings.SplitN(line, "+", 5)
	data, err := base64.StdEncoding.DecodeString(parts[4])
	if err != nil {
		return "", err
	}
	return note.NewEd25519VerifierKey(parts[2], ed25519.PublicKey(ed25519.NewKeyFromSeed(data[1:])[ed25519.SeedSize:]))
}

// ForAdopting gives the same keys without their demand for an adopted database.
func (r *Keyring) ForAdopting() *Keyring { return &Keyring{keys: r.keys} }
