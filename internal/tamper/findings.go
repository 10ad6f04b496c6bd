package tamper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/ledger"
)

// Finding is a row that is not as replicas left it.
type Finding struct {
	// Key names the row, unless the finding is about the whole table. It may be an intruder's text.
	Table, Key, What string

	// variant tells apart findings that read alike. once marks one that will not be found again.
	variant string
	once    bool
}

func findingf(table, key, format string, args ...any) Finding {
	return Finding{Table: table, Key: key, What: fmt.Sprintf(format, args...)}
}

func (f Finding) always() Finding {
	f.once = true
	return f
}

func (f Finding) String() string { return f.Table + ": " + f.row() }

func (f Finding) row() string {
	if f.Key == "" {
		return plaintext.Printable(f.What, 300)
	}
	return plaintext.Printable(f.Key, 100) + ": " + plaintext.Printable(f.What, 300)
}

// maxFindings bounds the findings that are held, and those that are remembered.
const maxFindings = 20_000

func (s *search) note(f Finding) {
	// Past the limit there is still room for a table's first, so that a flood in one cannot hide another.
	if len(s.found) < maxFindings || (len(s.found) < 2*maxFindings && s.found[len(s.found)-1].Table != f.Table) {
		s.found = append(s.found, f)
	}
}

func distinct(findings []Finding) []Finding {
	seen := map[Finding]bool{}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		repeat := seen[f]
		seen[f] = true
		return repeat
	})
}

// news takes the findings that have not been reported before. A row that stays wrong is found on every
// lap, and opens one break.
func (s *search) news() (news []Finding) {
	for _, f := range distinct(s.found) {
		mark := ids.Hash(f.Table, f.Key, f.What, f.variant)[:12]
		if len(s.Seen) >= maxFindings && !s.Seen[mark] && !s.SeenBefore[mark] {
			mark = f.Table + s.ledger.Now().Format(time.DateOnly)
		}
		if f.once || (!s.Seen[mark] && !s.SeenBefore[mark]) {
			news = append(news, f)
		}
		s.Seen[mark] = true
	}
	s.found = nil
	if s.lapEnded {
		s.SeenBefore = s.Seen
		s.Seen = map[string]bool{}
		s.lapEnded = false
	}
	return news
}

// raise opens a break for each table that has findings. Its receipt keeps the break from being deleted unseen.
func (s *Service) raise(ctx context.Context, findings []Finding) error {
	if findings == nil {
		return nil
	}
	breaks := breaksOf(findings)
	for _, b := range breaks {
		s.Jobs.Log.Error("a break was opened", "kind", b.Kind, "message", b.Message)
	}
	err := s.Authority.Amend(ctx, nil, func(a *access.Amendment) error {
		for _, b := range breaks {
			b.OpenedAt = a.Now
			a.Breaks = append(a.Breaks, b)
			if err := access.RecordTerms(a, chronicle.BreakOpened, b.Fingerprint, "", chronicle.Break{Kind: b.Kind, Record: b.Record}); err != nil {
				return err
			}
		}
		if s.Freeze {
			return freezeEverything(a, "the database has been tampered with; see the breaks")
		}
		return nil
	})
	if err == nil || errors.Is(err, ledger.ErrUnavailable) || ctx.Err() != nil {
		return err
	}
	// What was tampered with keeps authority from changing, so these breaks get no receipt.
	s.Jobs.Log.Error("the break has no receipt, and nothing was frozen", "error", err)
	for _, b := range breaks {
		if err := s.Ledger.AlarmAgain(ctx, b.Kind, b.Message); err != nil {
			return err
		}
	}
	return nil
}

func breaksOf(findings []Finding) (breaks []ledger.Break) {
	const mostNamed = 10
	byTable := map[string][]string{}
	for _, f := range findings {
		byTable[f.Table] = append(byTable[f.Table], f.row())
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		rows := byTable[table]
		if more := len(rows) - mostNamed; more > 0 {
			rows = append(rows[:mostNamed], fmt.Sprintf("and %d more", more))
		}
		breaks = append(breaks, ledger.Break{
			Kind: ledger.BreakTampered, Record: table, Fingerprint: ids.Hash(rand.Text()),
			Message: fmt.Sprintf("the table %s disagrees with the log, so someone may write to the database directly: %s", table, strings.Join(rows, "; ")),
		})
	}
	return breaks
}
