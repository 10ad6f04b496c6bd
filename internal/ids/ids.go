// Package ids derives Remit's ids and business keys from what they stand for, so that a repeated
// request finds what the first one made.
//
// They are stored. Any other result for the same input would let an effect be repeated.
package ids

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
)

var (
	encoding      = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
	intentPattern = regexp.MustCompile(`^in_[a-z2-7]{24}$`)
	batchPattern  = regexp.MustCompile(`^ba_[a-z2-7]{24}$`)
	runPattern    = regexp.MustCompile(`^run_[a-z2-7]{24}$`)
)

// Hash gives 120 bits over parts whose lengths count too, so that moving a boundary changes it.
func Hash(parts ...string) string {
	var message []byte
	for _, part := range parts {
		message = binary.BigEndian.AppendUint64(message, uint64(len(part)))
		message = append(message, part...)
	}
	sum := sha256.Sum256(message)
	return encoding.EncodeToString(sum[:15])
}

// Intent is the id of the intent that a principal's idempotency key makes.
func Intent(installation, principal, key string) string {
	return "in_" + Hash(installation, principal, key)
}

// IsIntent reports whether id has the form of an intent's.
func IsIntent(id string) bool { return intentPattern.MatchString(id) }

// Batch is the id of the batch that a principal's idempotency key makes.
func Batch(installation, principal, key string) string {
	return "ba_" + Hash("batch", installation, principal, key)
}

// IsBatch reports whether id has the form of a batch's.
func IsBatch(id string) bool { return batchPattern.MatchString(id) }

// Run is the id of the run that a principal's idempotency key opens.
func Run(installation, principal, key string) string {
	return "run_" + Hash("run", installation, principal, key)
}

// IsRun reports whether id has the form of a run's.
func IsRun(id string) bool { return runPattern.MatchString(id) }

// TokenPrefix begins the id of every token.
const TokenPrefix = "tk_"

// Token is the id of the token whose secret has this SHA-256 hash.
func Token(hash []byte) string { return TokenPrefix + encoding.EncodeToString(hash[:10]) }

// BusinessKeys lists the key for an action's once_per value, or none if that is nil.
func BusinessKeys(action string, oncePer []byte) []string {
	if oncePer == nil {
		return nil
	}
	return []string{Hash("once_per", action, string(oncePer))}
}

// UndoKey is the business key that lets an intent be undone only once.
func UndoKey(intent string) string { return Hash("undo", intent) }

// Passkey is the fingerprint of a principal's public key on a site.
func Passkey(principal, site string, publicKey []byte) string {
	return "pk_" + Hash("passkey", principal, site, string(publicKey))
}

// DelegatedPrefix begins the name of every delegated grant.
const DelegatedPrefix = "dg_"

// An effect's key is its run's id, effectInfix, and the first effectDigits of a hash in hex.
const (
	effectInfix  = "/effect/"
	effectDigits = 20
)

var effectKeyRest = regexp.MustCompile(`^[0-9a-f]{` + strconv.Itoa(effectDigits) + `}`)

// EffectKey is the idempotency key that a run gives for the effect with this hash, which is in hex.
func EffectKey(run, hash string) string { return run + effectInfix + hash[:effectDigits] }

// MatchEffectKey reports whether an idempotency key begins with an [EffectKey], and whether it is just that.
func MatchEffectKey(key string) (begins, exact bool) {
	run, rest, _ := strings.Cut(key, effectInfix)
	digits := effectKeyRest.FindString(rest)
	begins = IsRun(run) && digits != ""
	return begins, begins && digits == rest
}
