// Package rowmac lets a replica tell the rows that replicas wrote from those that somebody wrote in SQL.
//
// The MACs are made with a row key, not with the key file's own. The database holds the row key, sealed
// under the key file. So while that file is rotated, replicas with the old and the new one can still read
// each other's rows. Retiring a key then replaces the row key too, since the old file could unseal it.
//
// A MAC has three parts:
//
//	generation (4 bytes) | digest of the row's fields (16) | HMAC of those two (16)
//
// It carries its digest so that it can be renewed without understanding the row, and without vouching
// for any change that was made to it.
package rowmac

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"
)

// The ways in which a MAC can fail.
var (
	ErrForged = errors.New("no replica made this MAC of these fields")
	// ErrLater says that the MAC names a later row key. It may be good, once the replica has read that.
	ErrLater = errors.New("the MAC is of a later row key")
)

// Keys is the state of an installation's row key. It never changes: each method returns the next.
type Keys struct {
	// Version rises with every change, and Generation with every new row key.
	Version    int64  `json:"version"`
	Generation uint32 `json:"generation"`
	Current    []byte `json:"current"`
	// Previous is set while rows are being renewed.
	Previous []byte `json:"previous,omitempty"`
	// Required is false while the database may still hold rows from release 1.
	Required bool `json:"required"`
}

// New makes an installation's first row key.
func New(required bool) *Keys {
	return &Keys{Version: 1, Generation: 1, Current: newSecret(), Required: required}
}

func newSecret() []byte {
	secret := make([]byte, sha256.Size)
	rand.Read(secret)
	return secret
}

// Requiring gives keys under which a row without a MAC is forged.
func (k Keys) Requiring() *Keys {
	k.Version++
	k.Required = true
	return &k
}

// Renewing gives keys that make MACs with a new secret, and still accept the present one.
func (k Keys) Renewing() *Keys {
	k.Version++
	k.Generation++
	k.Previous = k.Current
	k.Current = newSecret()
	return &k
}

// Renewed gives keys that no longer accept the previous secret.
func (k Keys) Renewed() *Keys {
	k.Version++
	k.Previous = nil
	return &k
}

const (
	generationSize = 4
	digestSize     = 16
	tagSize        = 16
	signedSize     = generationSize + digestSize
)

// Digest stands for the fields of one row.
type Digest [digestSize]byte

// MAC vouches for a row.
func (k *Keys) MAC(d Digest) []byte {
	signed := append(binary.BigEndian.AppendUint32(make([]byte, 0, signedSize+tagSize), k.Generation), d[:]...)
	return append(signed, tag(k.Current, signed)...)
}

func tag(secret, signed []byte) []byte {
	h := hmac.New(sha256.New, secret)
	h.Write(signed)
	return h.Sum(nil)[:tagSize]
}

// Check returns nil if a replica made the MAC of these very fields.
func (k *Keys) Check(mac []byte, d Digest) error {
	vouched, err := k.open(mac)
	if err == nil && vouched != d {
		return ErrForged
	}
	return err
}

// Renew makes a MAC again with the current secret.
func (k *Keys) Renew(mac []byte) ([]byte, error) {
	vouched, err := k.open(mac)
	if err != nil {
		return nil, err
	}
	return k.MAC(vouched), nil
}

func (k *Keys) open(mac []byte) (Digest, error) {
	if len(mac) != signedSize+tagSize {
		return Digest{}, ErrForged
	}
	var secret []byte
	switch generation := binary.BigEndian.Uint32(mac); generation {
	case k.Generation:
		secret = k.Current
	case k.Generation - 1:
		secret = k.Previous
	case k.Generation + 1:
		return Digest{}, ErrLater
	}
	if secret == nil || !hmac.Equal(tag(secret, mac[:signedSize]), mac[signedSize:]) {
		return Digest{}, ErrForged
	}
	return Digest(mac[generationSize:]), nil
}

// IsCurrent reports whether a MAC claims to be of the current secret.
func (k *Keys) IsCurrent(mac []byte) bool {
	return bytes.HasPrefix(mac, binary.BigEndian.AppendUint32(nil, k.Generation))
}

// Seal hides a message from whoever reads the database, and vouches for it.
func (k *Keys) Seal(message []byte) []byte { return box(k.Current).Seal(nil, nil, message, nil) }

// Unseal reads what Seal gave.
func (k *Keys) Unseal(sealed []byte) ([]byte, error) {
	for _, secret := range [][]byte{k.Current, k.Previous} {
		if secret == nil {
			continue
		}
		if message, err := box(secret).Open(nil, nil, sealed, nil); err == nil {
			return message, nil
		}
	}
	return nil, ErrForged
}

// box can fail only on a wrong length, and the lengths are fixed.
func box(secret []byte) cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, secret, nil, "remit row seal", 32)
	block, _ := aes.NewCipher(key)
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// Fields gathers the columns of a row. Each carries its length, so moving a boundary changes the digest.
// The digests are stored, so what a table adds, and in which order, may never change.
type Fields []byte

// Of begins a row of a table.
func Of(table string) Fields { return make(Fields, 0, 768).Text(table) }

// Int adds a number.
func (f Fields) Int(n int64) Fields { return binary.AppendVarint(f, n) }

// Text adds strings.
func (f Fields) Text(texts ...string) Fields {
	for _, text := range texts {
		f = append(f.Int(int64(len(text))), text...)
	}
	return f
}

// Bytes adds a value. It does not tell NULL from an empty one.
func (f Fields) Bytes(value []byte) Fields { return append(f.Int(int64(len(value))), value...) }

// List adds an array.
func (f Fields) List(texts []string) Fields { return f.Int(int64(len(texts))).Text(texts...) }

// Time adds a time, to Postgres's precision.
func (f Fields) Time(t time.Time) Fields { return f.Int(t.UnixMicro()) }

// Flag adds a boolean.
func (f Fields) Flag(set bool) Fields {
	if set {
		return f.Int(1)
	}
	return f.Int(0)
}

// Digest ends the row.
func (f Fields) Digest() Digest {
	sum := sha256.Sum256(f)
	return Digest(sum[:])
}
