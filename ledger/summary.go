package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// The fields of a summary's terms.
const (
	termKind     = "kind="
	termActor    = "actor="
	termApprover = "approver="
	termAction   = "action="
	termResource = "resource="
	termState    = "state="
	termUnit     = "unit="
)

type term struct{ field, value string }

// summary is what some receipts of one tile hold.
type summary struct {
	earliest, latest time.Time
	amounts          []int64
	terms            map[term]bool
}

func (s *Sealing) summarize(ctx context.Context, leaves []Leaf) error {
	resources, err := s.resources(ctx, leaves)
	if err != nil {
		return err
	}
	for position := s.Head.Size; len(leaves) > 0; {
		n := min(len(leaves), int(receipts.TileWidth-position%receipts.TileWidth))
		sum := summary{earliest: leaves[0].Time, terms: map[term]bool{}}
		for i := range leaves[:n] {
			sum.add(&leaves[i].Receipt, resources[leaves[i].Chain])
		}
		sum.queue(s.writes, position/receipts.TileWidth)
		position, leaves = position+int64(n), leaves[n:]
	}
	return nil
}

// resources gives those of each leaf's intent. Only an intent's first receipt names them.
func (s *Sealing) resources(ctx context.Context, leaves []Leaf) (map[string][]string, error) {
	known := map[string][]string{}
	var earlier []string
	for i := range leaves {
		leaf := &leaves[i]
		if _, ok := known[leaf.Chain]; !ok {
			if known[leaf.Chain] = leaf.Resources; leaf.Seq > 0 {
				earlier = append(earlier, leaf.Chain)
			}
		}
	}
	rows, _ := s.db.Query(ctx, `SELECT id, resources FROM intents WHERE id = ANY($1)`, earlier)
	if err := intoMap(known)(rows); err != nil {
		return nil, unavailable("sealing receipts", err)
	}
	return known, nil
}

func (s *summary) add(r *receipts.Receipt, resources []string) {
	if r.Time.Before(s.earliest) {
		s.earliest = r.Time
	}
	if r.Time.After(s.latest) {
		s.latest = r.Time
	}
	if r.Amount != nil {
		s.amounts = append(s.amounts, *r.Amount)
	}
	for _, t := range [...]term{{termKind, string(r.Kind)}, {termActor, r.Actor}, {termAction, r.Action}, {termState, r.State}, {termUnit, r.Unit}} {
		if t.value != "" {
			s.terms[t] = true
		}
	}
	if r.Kind == receipts.KindApproval {
		s.terms[term{termApprover, r.Actor}] = true
	}
	for _, resource := range resources {
		s.terms[term{termResource, resource}] = true
	}
}

// queue merges the summary into that of its tile. Terms have a line break on both sides.
func (s *summary) queue(b *pgx.Batch, tile int64) {
	var low, high *int64
	if s.amounts != nil {
		low, high = new(slices.Min(s.amounts)), new(slices.Max(s.amounts))
	}
	terms := column(slices.Collect(maps.Keys(s.terms)), func(t *term) string { return t.field + t.value })
	b.Queue(`INSERT INTO log_summaries AS s (tile, earliest, latest, min_amount, max_amount, terms)
		VALUES ($1, $2, $3, $4, $5, E'\n' || array_to_string($6::text[], E'\n') || E'\n')
		ON CONFLICT (tile) DO UPDATE SET earliest = least(s.earliest, $2), latest = greatest(s.latest, $3),
			min_amount = least(s.min_amount, $4), max_amount = greatest(s.max_amount, $5),
			terms = s.terms || (SELECT coalesce(string_agg(t || E'\n', ''), '') FROM unnest($6) t WHERE strpos(s.terms, E'\n' || t || E'\n') = 0)`,
		tile, s.earliest, s.latest, low, high, terms)
}

// hasTerm keeps the summaries that may have a term which matches the pattern. An empty one keeps all.
func (q *query) hasTerm(field, pattern string) {
	if pattern != "" {
		q.and(`s.terms LIKE ?`, "%\n"+field+like(pattern)+"\n%")
	}
}

// hasAmount keeps the summaries that may have an amount in the range.
func (q *query) hasAmount(least, most *int64) {
	if least != nil {
		q.and(`s.max_amount >= ?`, *least)
	}
	if most != nil {
		q.and(`s.min_amount <= ?`, *most)
	}
}
