package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
)

// Viewer can see at most the intents that it is a party to, and those that one of its sights shows. The
// caller still checks each intent. But a page that passed over hidden ones would tell of them by where it ends.
type Viewer struct {
	Party  string
	Sights []authority.Sight
}

func (v *Viewer) restrict(q *query, ids IDs) {
	ways := []string{q.bind(`i.parties && ?::text[]`, ids.of(v.Party))}
	for _, sight := range v.Sights {
		var all []string
		for _, cover := range sight {
			all = append(all, coverConditions(q, cover)...)
		}
		ways = append(ways, strings.Join(all, ` AND `))
	}
	q.conditions = append(q.conditions, `(`+strings.Join(ways, ` OR `)+`)`)
}

func likeAny(patterns []string) []string {
	return column(patterns, func(p *string) string { return like(*p) })
}

func coverConditions(q *query, c authority.Cover) []string {
	all := []string{q.bind(`i.action LIKE ANY(?::text[])`, likeAny(c.Actions))}
	if !slices.Contains(c.Resources, "*") {
		all = append(all, q.bind(`NOT EXISTS (SELECT FROM unnest(i.resources) r WHERE NOT r LIKE ANY(?::text[]))`, likeAny(c.Resources)))
	}
	if len(c.Purposes) > 0 {
		all = append(all, q.bind(`i.purpose LIKE ANY(?::text[])`, likeAny(c.Purposes)))
	}
	if c.MaxAmount != nil {
		units := slices.AppendSeq([]string{}, maps.Keys(c.MaxAmount))
		most := column(units, func(unit *string) int64 { return c.MaxAmount[*unit] })
		all = append(all, q.bind(`(i.amount IS NULL OR i.amount <= (?::bigint[])[array_position(?::text[], i.unit)])`, most, units))
	}
	return all
}
