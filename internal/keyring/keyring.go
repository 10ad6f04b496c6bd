// Package keyring holds the secrets that all replicas share and the database never sees.
//
// A key file has one Ed25519 signing key on each line, in the form of golang.org/x/mod/sumdb/note.
// The first marks receipts; the others are kept so that what they marked can still be checked. A line
// with the word ADOPTED says that the database must have MACs on its rows.
package keyring

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/note"
)

const macSize = 16

// Keyring is the content of a key file.
type Keyring struct {
	keys    []key
	adopted bool
}

const adoptedLine = "ADOPTED"

// Adopted reports whether the file is for a database that requires MACs. The database says so too, but
// whoever can write to it could take that away, and pass it off as one from release 1.
func (r *Keyring) Adopted() bool { return r.adopted }

type key struct {
	line   string
	signer note.Signer
	secret []byte
	// macs holds hashes keyed with secret, since keying one costs as much as using it.
	macs *sync.Pool
}

// Generate returns a new line for a key file, and the public key that goes with it.
func Generate() (secret, public string, err error) {
	return note.GenerateKey(rand.Reader, "remit")
}

// Parse reads the text of a key file.
func Parse(text string) (*Keyring, error) {
	var ring Keyring
	for i, line := range strings.Fields(strings.TrimPrefix(text, "\uFEFF")) {
		if line == adoptedLine {
			ring.adopted = true
			continue
		}
		signer, err := note.NewSigner(line)
		if err != nil {
			return nil, fmt.Errorf("key %d is not a signing key made by `remit key new`", i+1)
		}
		secret := sum(hmac.New(sha256.New, []byte(line)), []byte("remit receipt mac"))
		ring.keys = append(ring.keys, key{line: line, signer: signer, secret: secret, macs: &sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}})
	}
	if ring.keys == nil {
		return nil, errors.New("it holds no key; make one with `remit key new`")
	}
	return &ring, nil
}

// Load reads a key file.
func Load(path string) (*Keyring, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the key file: %w", err)
	}
	ring, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("reading the key file %s: %w", path, err)
	}
	return ring, nil
}

// Create writes a new key file and its public key. If the key file exists, it changes nothing and
// returns an error that is fs.ErrExist.
func Create(path, publicPath string) error {
	secret, public, err := Generate()
	if err != nil {
		return err
	}
	draft, err := writeDraft(path, secret+"\n"+adoptedLine)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	// A link appears whole or not at all, and fails if another process was first.
	if err := os.Link(draft, path); errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	} else if err != nil {
		return err
	}
	return os.WriteFile(publicPath, []byte(public+"\n"), 0o644)
}

// MAC marks a receipt as written by a replica. It costs far less than a signature.
func (r *Keyring) MAC(body []byte) []byte { return r.keys[0].mac(body) }

// Sign makes a signed note of text. Every key signs, so an auditor's old public key works for as long
// as its secret stays in the file.
func (r *Keyring) Sign(text string) (string, error) {
	signers := make([]note.Signer, len(r.keys))
	for i, k := range r.keys {
		signers[i] = k.signer
	}
	signed, err := note.Sign(&note.Note{Text: text}, signers...)
	return string(signed), err
}

// VerifyMAC reports whether one of the keys made this MAC of body.
func (r *Keyring) VerifyMAC(body, mac []byte) bool {
	return slices.ContainsFunc(r.keys, func(k key) bool { return hmac.Equal(k.mac(body), mac) })
}

func (k key) mac(body []byte) []byte {
	h := k.macs.Get().(hash.Hash)
	defer k.macs.Put(h)
	return sum(h, body)[:macSize]
}

func sum(h hash.Hash, message []byte) []byte {
	h.Reset()
	h.Write(message)
	return h.Sum(nil)
}
