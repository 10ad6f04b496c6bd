package receipts

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// chainCheck follows every chain. Any of them may go on at any time, so it remembers a little of each.
type chainCheck struct {
	ends map[chainKey]chainEnd
	// unexplained holds the first missing detail of each chain that has no erasure yet.
	unexplained map[chainKey]place
	// erased counts the receipts whose detail is missing.
	erased int64
}

// chainKey is a hash of a chain's id. Two ids that collided would fail the export, never pass it.
type chainKey [16]byte

type chainEnd struct {
	hash   [sha256.Size]byte
	length int64
}

type place struct{ line, position int64 }

func (c *chainCheck) follow(e *Entry, line int64) error {
	if c.ends == nil {
		c.ends = map[chainKey]chainEnd{}
		c.unexplained = map[chainKey]place{}
	}
	id := sha256.Sum256([]byte(e.Chain))
	key := chainKey(id[:])
	end := c.ends[key]
	prev := ""
	if end.length > 0 {
		prev = hex.EncodeToString(end.hash[:])
	}
	switch {
	case e.Seq != end.length:
		return fmt.Errorf("it is number %d of its chain, where number %d is due", e.Seq, end.length)
	case e.Prev != prev:
		return errors.New("it does not name the hash of the receipt before it in its chain")
	case e.Beside != nil && Hash(e.Beside) != e.Detail:
		return errors.New("its detail is not the one that it names: that was altered")
	}
	c.ends[key] = chainEnd{hash: sha256.Sum256(e.Body), length: end.length + 1}
	if e.Beside == nil && e.Detail != "" {
		c.erased++
		if _, earlier := c.unexplained[key]; !earlier {
			c.unexplained[key] = place{line: line, position: e.Position}
		}
	}
	if e.Outcome == OutcomeErased {
		// An erasure explains what came before it, and so not the loss of its own detail.
		delete(c.unexplained, key)
		if e.Beside == nil && e.Detail != "" {
			c.unexplained[key] = place{line: line, position: e.Position}
		}
	}
	return nil
}

func (c *chainCheck) end() error {
	var first place
	for _, p := range c.unexplained {
		if first.line == 0 || p.line < first.line {
			first = p
		}
	}
	if first.line == 0 {
		return nil
	}
	return &Failure{Line: first.line, Position: first.position, Err: errors.New("its detail is gone, and no later receipt of its chain records an erasure")}
}
