package receipts

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// chainCheck follows every chain. Any of them may go on at any time, so it remembers a little of each.
type chainCheck struct {
	withheld []Part
	ends     map[chainKey]chainEnd
	// unexplained holds the first missing detail of each chain that has no erasure yet. The authority
	// chain's details are erased one by one, so unexplainedNotes holds each of those, by Seq.
	unexplained      map[chainKey]place
	unexplainedNotes map[int64]place
	// erased counts the receipts whose detail is missing.
	erased int64
}

func newChainCheck(withheld []Part) chainCheck {
	return chainCheck{withheld: withheld, ends: map[chainKey]chainEnd{}, unexplained: map[chainKey]place{}, unexplainedNotes: map[int64]place{}}
}

// chainKey is a hash of a chain's id. Two ids that collided would fail the export, never pass it.
type chainKey [16]byte

func keyOf(chain string) chainKey {
	hash := sha256.Sum256([]byte(chain))
	return chainKey(hash[:])
}

type chainEnd struct {
	hash   [sha256.Size]byte
	length int64
}

type place struct{ line, position int64 }

// follow makes the receipt the end of its chain even if it does not fit, so that one gap is one fault.
func (c *chainCheck) follow(e *Entry) error {
	key := keyOf(e.Chain)
	end := c.ends[key]
	c.ends[key] = chainEnd{hash: sha256.Sum256(e.Body), length: e.Seq + 1}
	prev := ""
	if end.length > 0 {
		prev = hex.EncodeToString(end.hash[:])
	}
	e.AfterGap = e.Seq != end.length || e.Prev != prev
	switch {
	case e.Seq != end.length:
		return fmt.Errorf("it is number %d of its chain, where number %d is due", e.Seq, end.length)
	case e.Prev != prev:
		return errors.New("it does not name the hash of the receipt before it in its chain")
	}
	return nil
}

func (c *chainCheck) checkDetail(e *Entry, line int64) error {
	// An erasure explains what came before it, and so not the loss of its own detail.
	if e.Outcome == OutcomeErased {
		delete(c.unexplained, keyOf(e.Chain))
	}
	if e.Outcome == OutcomeErased && e.Chain == AuthorityChain {
		for _, seq := range e.Erases {
			delete(c.unexplainedNotes, seq)
		}
	}
	switch {
	case e.Beside != nil && Hash(e.Beside) != e.Detail:
		e.Beside = nil
		return errors.New("its detail is not the one that it names: that was altered")
	case e.Beside != nil || e.Detail == "" || WithholdsDetails(c.withheld, e.Chain):
		return nil
	}
	c.erased++
	here := place{line: line, position: e.Position}
	if e.Chain == AuthorityChain {
		c.unexplainedNotes[e.Seq] = here
	} else if _, earlier := c.unexplained[keyOf(e.Chain)]; !earlier {
		c.unexplained[keyOf(e.Chain)] = here
	}
	return nil
}

// lostDetails lists, in order, the details that are gone with no erasure to say why.
func (c *chainCheck) lostDetails() (lost []*Failure) {
	places := slices.AppendSeq(slices.Collect(maps.Values(c.unexplained)), maps.Values(c.unexplainedNotes))
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.line, b.line) })
	for _, p := range places {
		lost = append(lost, &Failure{Line: p.line, Position: p.position, Err: errors.New("its detail is gone, and no later receipt of its chain records an erasure")})
	}
	return lost
}
