package receipts

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// Witness is the public key of a C2SP tlog-witness. A witness cosigns a checkpoint only if that extends
// every one that it has cosigned under the same origin.
type Witness struct{ verifier note.Verifier }

// ParseWitness reads a witness's verifier key.
func ParseWitness(text string) (Witness, error) {
	verifier, err := cosignature.NewVerifierForCosignatureV1(strings.TrimSpace(normalizeText(text)))
	if err != nil {
		return Witness{}, errors.New("it is not a witness's verifier key; one is a name, a key id and the key, with + between them")
	}
	return Witness{verifier}, nil
}

// Name is the name in the witness's key.
func (w Witness) Name() string { return w.verifier.Name() }

// Cosigned says when the witness cosigned a checkpoint, or returns an error if it did not.
func (w Witness) Cosigned(signed string) (time.Time, error) {
	n, err := note.Open([]byte(normalizeText(signed)), note.VerifierList(w.verifier))
	if err != nil {
		return time.Time{}, fmt.Errorf("it has no good cosignature by the witness %s", w.Name())
	}
	return cosignature.CoSigV1Timestamp(n.Sigs[0])
}
