package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/receipts"
)

// A question is something that `remit verify` answers from an export.
type question interface {
	// listen has the verification gather what the answer needs.
	listen(check *audit.Check)
	// lacks says what the export is not proved to hold of that, or returns nil.
	lacks(f audit.Findings) error
	// print writes the answer, with the caveats on each row, and says in a sentence what it has written.
	print(out *sheet, f audit.Findings, caveats []string) (summary string, err error)
	close()
}

// question is nil if the flags ask none.
func (v *verifying) question() (question, error) {
	changed := v.cmd.Flags().Changed
	switch {
	case changed("by") && !v.totals:
		return nil, usagef("--by needs --totals")
	case changed("authority-at"):
		return v.whoCould()
	case v.totals:
		return v.addUp()
	case v.csv || v.rows:
		return newAnswer(&v.filters)
	case filtered(v.cmd) || v.partial || v.despite:
		return nil, usagef("filters, --partial and --despite-findings are for a question, so add --csv, --jsonl or --totals; the whole export is verified either way")
	}
	return nil, nil
}

// answer prints no row that could be taken for more than it is.
func (v *verifying) answer(ctx context.Context, out *printer, path string, check audit.Check, q question) error {
	q.listen(&check)
	findings, failure := v.verify(ctx, path, check)
	aside := asideOf(v.cmd)
	var caveats []string
	if failure == nil {
		aside.verified(findings, check)
	} else {
		aside.faults(findings.Faults)
		if !v.despite || findings.Stopped || !errors.As(failure, new(*receipts.Failure)) {
			return failure
		}
		caveats = append(caveats, "NOT VERIFIED")
	}
	if lack := q.lacks(findings); lack != nil && !v.partial && failure == nil {
		return fmt.Errorf("%s cannot answer that: %w; %s", path, lack, v.remedy(findings))
	} else if lack != nil {
		caveats = append(caveats, "from a part of the log")
	}
	if len(findings.Acknowledged) > 0 {
		caveats = append(caveats, "the log has acknowledged faults")
	}
	summary, err := q.print(&sheet{printer: out, asCSV: v.csv, asJSON: v.rows || out.json}, findings, caveats)
	if err != nil {
		return err
	}
	aside.linef("%s%s.", summary, optional(commas(caveats), " (%s)"))
	return failure
}

// remedy says what to do about an export that lacks something. A team's auditor cannot export more.
func (v *verifying) remedy(found audit.Findings) string {
	if v.cmd.Flags().Changed("team") && found.Period == nil && found.Lost == 0 {
		return "a team's export cannot prove that it is complete, so add --partial to see what it has, or ask an auditor of the whole installation"
	}
	return "export more, or add --partial to see what it has"
}

// lacksIntents is question.lacks for one about the intents that pass the filters.
func (f *filters) lacksIntents(found audit.Findings) error {
	var since, until time.Time
	if f.since.at != nil {
		since = f.since.at.AsTime()
	}
	if f.until.at != nil {
		until = f.until.at.AsTime()
	}
	switch {
	case found.HasAllOf(since, until):
		return nil
	case found.Lost > 0:
		return fmt.Errorf("it has lost %s, and intents that match may be among those", counted(found.Lost, "receipt"))
	case found.Period != nil:
		return fmt.Errorf("it is proved whole only for %s, so ask with %s", periodText(found), periodFlags(found))
	}
	return errors.New("it is a part of the log, and intents that match may be missing from it")
}

func periodFlags(f audit.Findings) string {
	var flags []string
	for name, at := range map[string]time.Time{"--since ": f.Period.Since, "--until ": f.Period.Until} {
		if !at.IsZero() {
			flags = append(flags, name+at.Format(time.RFC3339Nano))
		}
	}
	slices.Sort(flags)
	return strings.Join(flags, " ")
}

// sheet prints rows as JSON Lines, as CSV, or else as a table.
type sheet struct {
	*printer
	asCSV, asJSON bool
	lines         [][]string
}

func (s *sheet) header(names ...string) {
	if !s.asJSON {
		s.row(nil, names...)
	}
}

func (s *sheet) row(value any, cells ...string) {
	s.json = s.asJSON
	s.show(value, func() {
		if s.asCSV {
			s.csv(cells...)
		} else {
			s.lines = append(s.lines, cells)
		}
	})
}

func (s *sheet) end() error {
	s.table(s.lines)
	return s.err
}
