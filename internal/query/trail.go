package query

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
)

// Trail helps a person to find an intent's record at its target.
type Trail struct {
	// CarriesID says that the intent's id is in the call itself.
	CarriesID bool
	// Lookalikes are other intents whose records could be taken for this one's. More says that there may be others.
	Lookalikes []intent.Intent
	More       bool
}

const (
	// lookalikeWindow is how much earlier or later a lookalike may have been proposed.
	lookalikeWindow = 72 * time.Hour
	maxLookalikes   = 5
	// Params longer than this are not compared.
	maxComparedBytes = 64 << 10
)

var (
	outcomeOpen    = []intent.State{intent.Processing, intent.Unknown, intent.Escalated}
	mayHaveRecords = append([]intent.State{intent.Executing, intent.Succeeded}, outcomeOpen...)
)

type lookalike struct {
	intent.Intent
	shared int
}

// trail is nil unless the intent's outcome is open.
func (q *Intents) trail(ctx context.Context, who access.Caller, in *intent.Intent) (*Trail, error) {
	if !slices.Contains(outcomeOpen, in.State) {
		return nil, nil
	}
	content, _ := pin.Open(in.Content, in.Digest) // one that a restore recovered has no call
	t := &Trail{}
	if content.Call != nil {
		operation, body := content.Call.Describe()
		t.CarriesID = strings.Contains(operation, in.ID) || strings.Contains(body, in.ID)
	}
	marks := slices.Collect(maps.Values(content.Fields))
	if marks == nil {
		marks = texts(content.Params)
	}
	var best []lookalike
	// No intent is "shown", so this only walks them, as far as a page may.
	_, stopped, err := q.pageOfIntents(ctx, sameAmountNearby(in), ledger.IntentCursor{}, chunkSize, func(other *intent.Intent) bool {
		if other.ID == in.ID || other.Target != in.Target {
			return false
		}
		switch shared, alike := resemblance(marks, other); {
		case !alike:
		case who.MaySee(other):
			best = append(best, lookalike{*other, shared})
			slices.SortStableFunc(best, func(a, b lookalike) int { return cmp.Compare(b.shared, a.shared) })
			t.More = t.More || len(best) > maxLookalikes
			best = best[:min(len(best), maxLookalikes)]
		default:
			t.More = true
		}
		return false
	})
	t.More = t.More || stopped.ID != ""
	for _, other := range best {
		err = cmp.Or(err, q.ledger.Complete(ctx, &other.Intent))
		t.Lookalikes = append(t.Lookalikes, other.Intent)
	}
	return t, err
}

// sameAmountNearby goes by the action only if there is no amount, since several actions can pay from one account.
func sameAmountNearby(in *intent.Intent) ledger.IntentFilter {
	f := ledger.IntentFilter{
		States: mayHaveRecords, MinAmount: in.Amount, MaxAmount: in.Amount, Unit: in.Unit,
		Since: in.ProposedAt.Add(-lookalikeWindow), Until: in.ProposedAt.Add(lookalikeWindow),
	}
	if in.Amount == nil {
		f.Action = in.Action
	}
	return f
}

// resemblance counts the marks that another intent has too. One is enough, since the target's records
// may show only that one. An intent that cannot be compared, as after an erasure, may be alike.
func resemblance(marks []string, other *intent.Intent) (shared int, alike bool) {
	content, err := pin.Open(other.Content, other.Digest)
	if err != nil || len(marks) == 0 || len(content.Params) > maxComparedBytes {
		return 0, true
	}
	own := slices.AppendSeq(texts(content.Params), maps.Values(content.Fields))
	for _, mark := range marks {
		if slices.ContainsFunc(own, func(text string) bool { return strings.EqualFold(text, mark) }) {
			shared++
		}
	}
	return shared, shared > 0
}

// maxTexts bounds the params of one intent that are compared.
const maxTexts = 50

// texts gives the params that are strings.
func texts(params json.RawMessage) (list []string) {
	var members map[string]json.RawMessage
	if len(params) > maxComparedBytes || json.Unmarshal(params, &members) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if json.Unmarshal(members[name], &text) == nil && text != "" && len(list) < maxTexts {
			list = append(list, text)
		}
	}
	return list
}
