package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
)

// Seal hides a message from all but the holders of the first key, and binds it to a purpose.
func (r *Keyring) Seal(purpose string, message []byte) []byte {
	return r.keys[0].box(purpose).Seal(nil, nil, message, nil)
}

// Unseal reads what one of the keys sealed for this purpose.
func (r *Keyring) Unseal(purpose string, sealed []byte) (message []byte, ok bool) {
	for _, k := range r.keys {
		if message, err := k.box(purpose).Open(nil, nil, sealed, nil); err == nil {
			return message, true
		}
	}
	return nil, false
}

// box can fail only on a wrong length, and the lengths are fixed.
func (k key) box(purpose string) cipher.AEAD {
	secret, _ := hkdf.Key(sha256.New, k.secret, nil, "remit seal "+purpose, 32)
	block, _ := aes.NewCipher(secret)
	box, _ := cipher.NewGCMWithRandomNonce(block)
	return box
}
