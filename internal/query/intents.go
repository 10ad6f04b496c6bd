package query

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/ledger"
)

// A page is read in chunks. It ends early after maxChunks, when the caller may see little of what it
// passes, or at memory.MaxPage.
const (
	chunkSize = 100
	maxChunks = 50
)

// Get reads an intent that the caller may see.
func (q *Intents) Get(ctx context.Context, caller authority.Actor, id string) (intent.Intent, error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return intent.Intent{}, err
	}
	return who.IntentToAnswer(ctx, id)
}

func (q *Intents) pageOfIntents(ctx context.Context, f ledger.IntentFilter, after ledger.IntentCursor, limit int, shown func(*intent.Intent) bool) ([]intent.Intent, ledger.IntentCursor, error) {
	var page []intent.Intent
	// Most callers may see all that they ask for, so the first chunk is no longer than the page.
	size := 0
	length := min(limit, chunkSize)
	for range maxChunks {
		chunk, err := q.ledger.Intents(ctx, f, after, length+1)
		if err != nil {
			return nil, after, err
		}
		for _, in := range chunk {
			if shown(&in) {
				if len(page) == limit || size > memory.MaxPage {
					return page, after, nil
				}
				if err := q.ledger.Complete(ctx, &in); err != nil {
					return nil, after, err
				}
				page = append(page, in)
				size += in.Size()
			}
			after = f.CursorAt(&in)
		}
		if len(chunk) <= length {
			return page, ledger.IntentCursor{}, nil
		}
		length = chunkSize
	}
	return page, after, nil
}
