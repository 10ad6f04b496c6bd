package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/receipts"
)

// answer gathers the intents that an auditor asked about. They wait in a file that has no name, since
// none may be shown before the whole export has verified.
type answer struct {
	*filters
	// last is authority as the export leaves it.
	last *authority.Graph
	// named holds, by filter, the values that some intent has.
	named map[string]map[string]bool

	spool  *os.File
	buffer *bufio.Writer
	rows   *json.Encoder
	err    error
}

// answerRow is one intent. In JSON it has the params too.
type answerRow struct {
	Intent     string          `json:"intent"`
	ProposedAt time.Time       `json:"proposed_at"`
	EndedAt    time.Time       `json:"ended_at,omitzero"`
	State      string          `json:"state"`
	Action     string          `json:"action"`
	Resources  []string        `json:"resources"`
	Amount     *int64          `json:"amount,omitempty"`
	Unit       string          `json:"unit,omitempty"`
	Decimals   *int32          `json:"decimals,omitempty"`
	Proposer   string          `json:"proposer"`
	Executor   string          `json:"executor,omitempty"`
	Approvers  []string        `json:"approvers"`
	Attempts   int             `json:"attempts"`
	Caveat     string          `json:"caveat,omitempty"`
	Batch      string          `json:"batch,omitempty"`
	Summary    string          `json:"summary,omitempty"`
	Params     json.RawMessage `json:"params,omitempty"`
}

var answerHeader = strings.Fields("intent proposed_at ended_at state action resources amount unit proposer executor approvers attempts caveat summary amount_decimal")

func newAnswer(f *filters) (*answer, error) {
	spool, err := os.CreateTemp("", "remit-answer")
	if err != nil {
		return nil, err
	}
	a := &answer{filters: f, last: authority.NewGraph(), spool: spool, buffer: bufio.NewWriter(spool)}
	a.named = map[string]map[string]bool{"unit": {}, "action": {}, "principal": {}, "approver": {}}
	a.rows = json.NewEncoder(a.buffer)
	a.rows.SetEscapeHTML(false)
	// Where an open file cannot be removed, close does it.
	_ = os.Remove(spool.Name())
	return a, nil
}

func (a *answer) close() {
	a.spool.Close()
	os.Remove(a.spool.Name())
}

func (a *answer) listen(check *audit.Check) {
	check.Each = a.add
	check.AtEnd = func(g *authority.Graph, _ *bundle.Bundle) { a.last = g }
}

func (a *answer) lacks(f audit.Findings) error { return a.lacksIntents(f) }

func (a *answer) noteNames(s *audit.Story) {
	a.named["unit"][s.Unit] = true
	a.named["action"][s.Action] = true
	if a.principal != "" {
		for _, id := range append(authority.Lineage(s.Proposer.ID), authority.Lineage(s.Executor)...) {
			a.named["principal"][id] = true
		}
	}
	for _, approver := range s.Approvers {
		a.named["approver"][approver.ID] = true
	}
}

// misspelt warns of a filter that no intent passes, since a slip would look like a proof that there is none.
func (a *answer) misspelt() (warning string) {
	sameName := func(wanted, id string) bool { return a.last.Canonical(wanted) == a.last.Canonical(id) }
	for _, f := range []struct {
		flag, wanted string
		matches      func(wanted, value string) bool
	}{
		{"unit", a.unit, func(wanted, unit string) bool { return wanted == unit }}, {"action", a.action, authority.Match},
		{"principal", a.principal, sameName}, {"approver", a.approver, sameName},
	} {
		if f.wanted != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(a.named[f.flag])), func(value string) bool { return f.matches(f.wanted, value) }) {
			warning += fmt.Sprintf("; no intent at all has --%s %s, so check its spelling", f.flag, f.wanted)
		}
	}
	return warning
}

func (a *answer) add(s *audit.Story) {
	a.noteNames(s)
	if !a.pickByRequest(s) || (s.State.Final() && !s.AfterGap && !a.pickByState(string(s.State))) {
		return
	}
	content := s.Content()
	row := answerRow{
		Intent: s.ID, ProposedAt: s.ProposedAt, EndedAt: s.EndedAt, State: string(s.State), Action: s.Action, Resources: s.Resources,
		Amount: s.Amount, Unit: s.Unit, Proposer: s.Proposer.ID, Executor: s.Executor, Approvers: approverIDs(s), Attempts: s.Attempts,
		Summary: content.Summary, Params: content.Params, Decimals: s.Units.Stated(s.Unit), Batch: s.Batch,
	}
	var caveats []string
	if s.Recovered {
		caveats = append(caveats, "recovered")
	}
	if s.RestsOn != "" {
		caveats = append(caveats, "rests on "+s.RestsOn)
	}
	if s.Faulty {
		caveats = append(caveats, "has a faulty receipt")
	}
	spooled := spooledRow{answerRow: row, Caveats: caveats, NoContent: content.Action == "" && s.Digest != "", AfterGap: s.AfterGap}
	a.err = cmp.Or(a.err, a.rows.Encode(spooled))
}

// spooledRow has what can be judged only at the export's end.
type spooledRow struct {
	answerRow
	Caveats             []string
	NoContent, AfterGap bool
}

// each calls do with the rows that pass the filters. A part of the log may have cut an open intent short,
// and so may a gap, so such a row is never left out for what it lacks.
func (a *answer) each(f audit.Findings, caveats []string, do func(answerRow) error) error {
	flushErr := a.buffer.Flush()
	_, seekErr := a.spool.Seek(0, io.SeekStart)
	err := errors.Join(cmp.Or(a.err, flushErr), seekErr)
	for rows := json.NewDecoder(a.spool); err == nil && rows.More(); {
		var row spooledRow
		if err := rows.Decode(&row); err != nil {
			return err
		}
		unsure := row.AfterGap || (!f.Complete && row.EndedAt.IsZero())
		if !unsure && (!a.pickByState(row.State) || !a.pickByName(a.last, row.answerRow)) {
			continue
		}
		if unsure {
			row.Caveats = append(row.Caveats, unsureCaveat)
		}
		if row.NoContent && slices.Contains(f.Withheld, receipts.PartDetails) {
			row.Caveats = append(row.Caveats, "withheld")
		} else if row.NoContent {
			row.Caveats = append(row.Caveats, "erased")
		}
		row.Caveat = commas(slices.Concat(caveats, row.Caveats))
		err = do(row.answerRow)
	}
	return err
}

const unsureCaveat = "its story may go on"

func (a *answer) print(to *sheet, f audit.Findings, caveats []string) (string, error) {
	buffer := bufio.NewWriter(to.w)
	out := &sheet{printer: &printer{w: buffer}, asCSV: to.asCSV, asJSON: to.asJSON}
	out.header(answerHeader...)
	var count int64
	err := a.each(f, caveats, func(row answerRow) error {
		count++
		out.row(row, row.Intent, second(row.ProposedAt), second(row.EndedAt), row.State, row.Action, commas(row.Resources), number(row.Amount),
			row.Unit, row.Proposer, row.Executor, commas(row.Approvers), strconv.Itoa(row.Attempts), row.Caveat, row.Summary,
			client.DecimalAmount(row.Amount, row.Unit, row.Decimals))
		return out.err
	})
	return fmt.Sprintf("Listed %d of %s%s", count, counted(f.Intents, "intent"), a.misspelt()), cmp.Or(err, out.end(), buffer.Flush())
}

func approverIDs(s *audit.Story) []string {
	ids := make([]string, len(s.Approvers))
	for i, approver := range s.Approvers {
		ids[i] = approver.ID
	}
	return ids
}
