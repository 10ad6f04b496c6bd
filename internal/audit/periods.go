package audit

import (
	"fmt"
	"math"
	"time"

	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// periods holds a whole log to what it has said of where the receipts of a period lie.
type periods struct{ tiles []*tileTimes }

// tileTimes are in Unix microseconds. That of a receipt which is missing is zero.
type tileTimes struct {
	earliest, latest int64
	times            [receipts.TileWidth]int64
}

func (p *periods) note(e *receipts.Entry) {
	for int64(len(p.tiles)) <= e.Position/receipts.TileWidth {
		p.tiles = append(p.tiles, nil)
	}
	tile := &p.tiles[e.Position/receipts.TileWidth]
	at := e.Time.UnixMicro()
	if *tile == nil {
		*tile = &tileTimes{earliest: at, latest: at}
	}
	(*tile).earliest = min((*tile).earliest, at)
	(*tile).latest = max((*tile).latest, at)
	(*tile).times[e.Position%receipts.TileWidth] = at
}

func (p *periods) check(claim *chronicle.Period) error {
	since := max(claim.Since.UnixMicro(), 1)
	until := int64(math.MaxInt64)
	if !claim.Until.IsZero() {
		until = claim.Until.UnixMicro()
	}
	for n, tile := range p.tiles {
		first := int64(n) * receipts.TileWidth
		if tile == nil || tile.latest < since || tile.earliest >= until || (first >= claim.From && first+receipts.TileWidth <= claim.To) {
			continue
		}
		for i, at := range tile.times {
			position := first + int64(i)
			if at >= since && at < until && position < claim.Size && (position < claim.From || position >= claim.To) {
				return fmt.Errorf("it says that its export held a whole period, and that left out receipt %d", position)
			}
		}
	}
	return nil
}

// exported reads the receipt of an export. If this export covers the same stretch, that proves its period whole.
func (r *reader) exported(e *receipts.Entry) error {
	terms, err := chronicle.Terms[chronicle.Export](&e.Receipt)
	claim := terms.Period
	f := &r.findings
	switch {
	case err != nil || claim == nil || r.periods == nil:
		return err
	case f.Complete:
		return r.periods.check(claim)
	case f.Intent != "" || terms.Visible || r.history.withheld || claim.From != f.From || claim.To > f.To:
		return nil
	}
	// A claim says nothing of what came after it. If the period went on, the export must hold all of that.
	if claim.EndedBy(e.Time) || f.To == f.Checkpoint.Size {
		f.Period = claim
	}
	return nil
}

// HasAllOf reports whether the export is proved to hold every intent that was proposed in a period, up
// to the time of the export. Either end may be zero.
func (f *Findings) HasAllOf(since, until time.Time) bool {
	if f.Complete || f.Period == nil || f.Lost > 0 {
		return f.Complete && f.Lost == 0
	}
	since = nextMicrosecond(since)
	return !since.Before(f.Period.Since) && (f.Period.Until.IsZero() || (!until.IsZero() && !until.After(f.Period.Until)))
}
