package receipts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/tlog"
)

// The log is stored and exported in tiles of TileWidth hashes.
const (
	TileHeight = 8
	TileWidth  = 1 << TileHeight
)

// Checkpoint is the head of the log at one size. Signed, it commits to every receipt before that size.
type Checkpoint struct {
	// Origin names the log. It changes when an operator declares a restore.
	Origin string
	Size   int64
	Root   tlog.Hash
}

// EmptyLog is the checkpoint of a log with no receipt.
func EmptyLog(origin string) Checkpoint { return Checkpoint{Origin: origin, Root: sha256.Sum256(nil)} }

// Text is what is signed: the three lines of a C2SP checkpoint.
func (c Checkpoint) Text() string {
	return string(log.Checkpoint{Origin: c.Origin, Size: uint64(c.Size), Hash: c.Root[:]}.Marshal())
}

// ParseCheckpoint reads the start of a checkpoint. It checks no signature; Keys.Open does.
func ParseCheckpoint(text string) (Checkpoint, error) {
	var c log.Checkpoint
	if _, err := c.Unmarshal([]byte(normalizeText(text))); err != nil {
		return Checkpoint{}, fmt.Errorf("it is not a checkpoint: %w", err)
	}
	if len(c.Hash) != tlog.HashSize || c.Size > math.MaxInt64/4 {
		return Checkpoint{}, errors.New("it is not a checkpoint: its size or its root hash is out of range")
	}
	return Checkpoint{Origin: c.Origin, Size: int64(c.Size), Root: tlog.Hash(c.Hash)}, nil
}

// Root is the RFC 6962 root of one or more leaf hashes.
func Root(leaves []tlog.Hash) tlog.Hash {
	if len(leaves) == 1 {
		return leaves[0]
	}
	left := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	return tlog.NodeHash(Root(leaves[:left]), Root(leaves[left:]))
}

// Installation is the id of the installation whose log this is. It stays the same across restores.
func (c Checkpoint) Installation() string {
	_, rest, _ := strings.Cut(c.Origin, "/")
	id, _, _ := strings.Cut(rest, "/")
	return id
}
