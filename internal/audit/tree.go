package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Damaged says that the database no longer holds the log that was signed.
type Damaged struct{ what string }

func (d *Damaged) Error() string { return "the log is damaged: " + d.what }

func damaged(format string, args ...any) error { return &Damaged{fmt.Sprintf(format, args...)} }

// tree reads the hashes of the stored tree for one job, and keeps the tiles that it has read.
type tree struct {
	ctx   context.Context
	store ledger.LogReader
	tiles map[ledger.TileID][]byte
	// nodes spares hashing a tile again for each proof that passes through it.
	nodes map[int64]tlog.Hash
}

// maxKeptNodes keeps the memory of a long job flat.
const maxKeptNodes = 1024

func newTree(ctx context.Context, store ledger.LogReader) *tree {
	return &tree{ctx: ctx, store: store, tiles: map[ledger.TileID][]byte{}, nodes: map[int64]tlog.Hash{}}
}

func tileID(t tlog.Tile) ledger.TileID { return ledger.TileID{Level: t.L, Number: t.N} }

// ReadHashes makes a tree a tlog.HashReader.
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	if err := t.load(indexes); err != nil {
		return nil, err
	}
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if _, ok := t.nodes[index]; !ok {
			tile := tlog.TileForIndex(receipts.TileHeight, index)
			hash, err := tlog.HashFromTile(tile, t.tiles[tileID(tile)], index)
			if err != nil {
				return nil, damaged("tile %d of level %d is missing or cut short", tile.N, tile.L)
			}
			t.nodes[index] = hash
		}
		hashes[i] = t.nodes[index]
	}
	return hashes, nil
}

func (t *tree) load(indexes []int64) error {
	var missing []ledger.TileID
	for _, index := range indexes {
		if id := tileID(tlog.TileForIndex(receipts.TileHeight, index)); t.tiles[id] == nil && !slices.Contains(missing, id) {
			missing = append(missing, id)
		}
	}
	if missing == nil {
		return nil
	}
	found, err := t.store.Tiles(t.ctx, missing)
	maps.Copy(t.tiles, found)
	return err
}

// forget frees what has been read, once it is much.
func (t *tree) forget() {
	if len(t.nodes) > maxKeptNodes {
		clear(t.nodes)
		clear(t.tiles)
	}
}

// holds returns an error unless the first c.Size stored leaves have c's root.
func (t *tree) holds(c receipts.Checkpoint) error {
	root, err := tlog.TreeHash(c.Size, t)
	if err == nil && root != c.Root {
		return damaged("its first %d receipts no longer have the root %s", c.Size, c.Root)
	}
	return err
}

// grow adds leaves after head, for which holds must have succeeded: that has read and checked the last
// tile of each level. It returns the tiles that changed and the new head.
func (t *tree) grow(head receipts.Checkpoint, leaves []tlog.Hash) (map[ledger.TileID][]byte, receipts.Checkpoint, error) {
	changed := map[ledger.TileID][]byte{}
	for _, hash := range leaves {
		for level, n := 0, head.Size; ; level, n = level+1, n/receipts.TileWidth {
			id := ledger.TileID{Level: level, Number: n / receipts.TileWidth}
			have := n % receipts.TileWidth
			tile := append(t.tiles[id][:have*tlog.HashSize], hash[:]...)
			t.tiles[id] = tile
			changed[id] = tile
			if have+1 < receipts.TileWidth {
				break
			}
			hash = receipts.Root(splitHashes(tile))
		}
		head.Size++
	}
	var err error
	head.Root, err = tlog.TreeHash(head.Size, t)
	return changed, head, err
}

func splitHashes(tile []byte) []tlog.Hash {
	hashes := make([]tlog.Hash, len(tile)/tlog.HashSize)
	for i := range hashes {
		copy(hashes[i][:], tile[i*tlog.HashSize:])
	}
	return hashes
}

// leaves reads n hashes of receipts, which must lie in one tile.
func (t *tree) leaves(from, n int64) ([]tlog.Hash, error) {
	if _, err := t.ReadHashes([]int64{tlog.StoredHashIndex(0, from+n-1)}); err != nil {
		return nil, err
	}
	return splitHashes(t.tiles[ledger.TileID{Number: from / receipts.TileWidth}])[from%receipts.TileWidth:][:n], nil
}
