package ledger

import (
	"context"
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

// leafTerms are the values that a receipt gives those fields. Few receipts differ in them.
type leafTerms struct{ kind, actor, action, state, unit string }

// summary is what some receipts of one tile hold.
type summary struct {
	earliest, latest time.Time
	amounts          []int64
	terms            map[leafTerms]bool
	resources        map[string]bool
}

func (s *Sealing) summarize(ctx context.Context, leaves []Leaf) error {
	resources, err := s.resources(ctx, leaves)
	if err != nil {
		return err
	}
	for position := s.Head.Size; len(leaves) > 0; {
		n := min(len(leaves), int(receipts.TileWidth-position%receipts.TileWidth))
		summarize(leaves[:n], resources).queue(s.writes, position/receipts.TileWidth)
		position = position + int64(n)
		leaves = leaves[n:]
	}
	return nil
}

func summarize(leaves []Leaf, resources map[string][]string) *summary {
	sum := &summary{earliest: leaves[0].time, terms: map[leafTerms]bool{}, resources: map[string]bool{}}
	for i := range leaves {
		sum.add(&leaves[i], resources[leaves[i].chain])
	}
	return sum
}

// Summarizes reports whether a tile's summary would let every search find these leaves of it.
func (r LogReader) Summarizes(ctx context.Context, tile int64, leaves []Leaf) (bool, error) {
	resources, err := r.resources(ctx, leaves)
	if err != nil {
		return false, err
	}
	sum := summarize(leaves, resources)
	found, err := collect(ctx, r.db, pgx.RowTo[bool], `SELECT true FROM log_summaries WHERE tile = $1 AND earliest <= $2 AND latest >= $3
		AND min_amount <= ALL($4::bigint[]) AND max_amount >= ALL($4) AND starts_with(terms, E'\n') AND right(terms, 1) = E'\n'
		AND string_to_array(terms, E'\n') @> $5::text[] COLLATE "C"`, tile, sum.earliest, sum.latest, append([]int64{}, sum.amounts...), sum.lines())
	return len(found) == 1, err
}

// resources gives the resources of each leaf's intent. Only an intent's first receipt names them.
func (r LogReader) resources(ctx context.Context, leaves []Leaf) (map[string][]string, error) {
	known := make(map[string][]string, len(leaves)/2)
	var earlier []string
	for i := range leaves {
		leaf := &leaves[i]
		if _, ok := known[leaf.chain]; !ok {
			known[leaf.chain] = leaf.resources
			if leaf.seq > 0 {
				earlier = append(earlier, leaf.chain)
			}
		}
	}
	if err := r.db.query(ctx, intoMap(known), `SELECT id, resources FROM intents WHERE id = ANY($1)`, earlier); err != nil {
		return nil, while("sealing receipts", err)
	}
	return known, nil
}

func (s *summary) add(leaf *Leaf, resources []string) {
	if leaf.time.Before(s.earliest) {
		s.earliest = leaf.time
	}
	if leaf.time.After(s.latest) {
		s.latest = leaf.time
	}
	if leaf.amount != nil {
		s.amounts = append(s.amounts, *leaf.amount)
	}
	s.terms[leaf.terms] = true
	for _, resource := range resources {
		s.resources[resource] = true
	}
}

// lines gives each term once.
func (s *summary) lines() []string {
	var all []string
	add := func(field, value string) {
		if value != "" {
			all = append(all, field+value)
		}
	}
	for t := range s.terms {
		add(termKind, t.kind)
		add(termActor, t.actor)
		add(termAction, t.action)
		add(termState, t.state)
		add(termUnit, t.unit)
		if t.kind == string(receipts.KindApproval) {
			add(termApprover, t.actor)
		}
	}
	for resource := range s.resources {
		add(termResource, resource)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// queue merges the summary into that of its tile. Terms have a line break on both sides.
func (s *summary) queue(b *pgx.Batch, tile int64) {
	var low, high *int64
	if s.amounts != nil {
		low = new(slices.Min(s.amounts))
		high = new(slices.Max(s.amounts))
	}
	b.Queue(`INSERT INTO log_summaries AS s (tile, earliest, latest, min_amount, max_amount, terms)
		VALUES ($1, $2, $3, $4, $5, E'\n' || array_to_string($6::text[], E'\n') || E'\n')
		ON CONFLICT (tile) DO UPDATE SET earliest = least(s.earliest, $2), latest = greatest(s.latest, $3),
			min_amount = least(s.min_amount, $4), max_amount = greatest(s.max_amount, $5),
			terms = s.terms || (SELECT coalesce(string_agg(t || E'\n', ''), '') FROM unnest($6) t WHERE strpos(s.terms, E'\n' || t || E'\n') = 0)`,
		tile, s.earliest, s.latest, low, high, s.lines())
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
