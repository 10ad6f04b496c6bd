package identity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"
)

// maxVerified bounds the tokens that a replica remembers.
const maxVerified = 10_000

// ErrUnavailable means that a token may be good, but its issuer's keys could not be had.
var ErrUnavailable = errors.New("the issuer cannot be reached")

// Verifier checks the tokens of issuers and remembers the good ones. It is safe for concurrent use.
type Verifier struct {
	log  *slog.Logger
	pace pace

	mu    sync.Mutex
	trust *trust
}

// NewVerifier returns a verifier that has contacted nobody.
func NewVerifier(log *slog.Logger) *Verifier {
	return &Verifier{log: cmp.Or(log, slog.New(slog.DiscardHandler)), pace: defaultPace, trust: &trust{}}
}

// trust is all that was learnt under one list of issuers. Another list starts with no tokens.
type trust struct {
	issuers []Issuer
	sources map[string]*keySource // by URL

	mu       sync.Mutex
	verified map[digest]verified
}

type digest = [sha256.Size]byte

// verified holds while its source still has the same keys.
type verified struct {
	Proof
	source *keySource
	under  *keySet
}

// Verify says whom a token from one of the issuers names. Any error but ErrUnavailable says what is
// wrong with the token, in words for its bearer. The caller must not change issuers, or the proof.
func (v *Verifier) Verify(ctx context.Context, issuers []Issuer, bearer string, now time.Time) (Proof, error) {
	t := v.trusting(issuers)
	key := sha256.Sum256([]byte(bearer))
	if known, ok := t.recall(key); ok && now.Before(known.Expires) && known.source.current() == known.under {
		return known.Proof, nil
	}
	checked, err := t.verify(ctx, bearer, now)
	if err != nil {
		return Proof{}, err
	}
	t.remember(key, checked)
	return checked.Proof, nil
}

func (v *Verifier) trusting(issuers []Issuer) *trust {
	v.mu.Lock()
	defer v.mu.Unlock()
	old := v.trust
	if reflect.DeepEqual(old.issuers, issuers) {
		return old
	}
	v.trust = &trust{issuers: issuers, sources: map[string]*keySource{}, verified: map[digest]verified{}}
	for _, i := range issuers {
		v.trust.sources[i.URL] = cmp.Or(old.sources[i.URL], &keySource{url: i.URL, pace: v.pace, log: v.log})
	}
	return v.trust
}

// verify makes the checks that cost nothing first, so that most bad tokens never reach the provider.
func (t *trust) verify(ctx context.Context, bearer string, now time.Time) (v verified, err error) {
	token, err := parseToken(bearer)
	if err != nil {
		return v, err
	}
	issuer, err := token.issuer(t.issuers)
	err = cmp.Or(err, token.checkTime(now))
	if err != nil {
		return v, err
	}
	v.source = t.sources[issuer.URL]
	v.under = v.source.current()
	signed := v.under.signed(token.signature)
	if id := token.signature.Signatures[0].Header.KeyID; !signed && (id == "" || !v.under.has(id)) {
		v.under, err = v.source.next(ctx)
		if err != nil {
			return v, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		signed = v.under.signed(token.signature)
	}
	if !signed {
		return v, fmt.Errorf("no key of issuer %s signed it", issuer.Name)
	}
	v.Proof, err = token.proof(issuer)
	return v, err
}

func (t *trust) recall(key digest) (verified, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v, ok := t.verified[key]
	return v, ok
}

// remember makes room by forgetting any one token, which costs its bearer one more signature check.
func (t *trust) remember(key digest, v verified) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for other := range t.verified {
		if len(t.verified) < maxVerified {
			break
		}
		delete(t.verified, other)
	}
	t.verified[key] = v
}
