package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/audit"
)

// answer gathers the intents that an auditor asked about. They wait in a file that has no name, since
// none may be shown before the whole export has verified.
type answer struct {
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
	Summary    string          `json:"summary,omitempty"`
	Params     json.RawMessage `json:"params,omitempty"`
}

var answerHeader = strings.Fields("intent proposed_at ended_at state action resources amount unit proposer executor approvers attempts caveat summary amount_decimal")

func newAnswer() (*answer, error) {
	spool, err := os.CreateTemp("", "remit-answer")
	if err != nil {
		return nil, err
	}
	a := &answer{spool: spool, buffer: bufio.NewWriter(spool)}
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

func (a *answer) add(s *audit.Story) {
	content := s.Content()
	row := answerRow{
		Intent: s.ID, ProposedAt: s.ProposedAt, EndedAt: s.EndedAt, State: string(s.State), Action: s.Action, Resources: s.Resources,
		Amount: s.Amount, Unit: s.Unit, Proposer: s.Proposer.ID, Executor: s.Executor, Approvers: approverIDs(s), Attempts: s.Attempts,
		Summary: content.Summary, Params: content.Params, Decimals: s.Units.Stated(s.Unit),
	}
	var caveats []string
	if s.Recovered {
		caveats = append(caveats, "recovered")
	}
	if s.RestsOn != "" {
		caveats = append(caveats, "rests on "+s.RestsOn)
	}
	if content.Action == "" && s.Digest != "" {
		caveats = append(caveats, "erased")
	}
	row.Caveat = commas(caveats)
	a.err = cmp.Or(a.err, a.rows.Encode(row))
}

// print writes the rows that are wanted, as JSON Lines or CSV, and counts them.
func (a *answer) print(w io.Writer, asJSON bool, wanted func(answerRow) bool) (count int64, err error) {
	flushErr := a.buffer.Flush()
	_, seekErr := a.spool.Seek(0, io.SeekStart)
	if err := errors.Join(cmp.Or(a.err, flushErr), seekErr); err != nil {
		return 0, err
	}
	buffer := bufio.NewWriter(w)
	out := printer{w: buffer, json: asJSON}
	if !asJSON {
		out.csv(answerHeader...)
	}
	for rows := json.NewDecoder(a.spool); out.err == nil; {
		var row answerRow
		err := rows.Decode(&row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return count, err
		}
		if !wanted(row) {
			continue
		}
		count++
		out.show(row, func() {
			out.csv(row.Intent, second(row.ProposedAt), second(row.EndedAt), row.State, row.Action, commas(row.Resources), number(row.Amount),
				row.Unit, row.Proposer, row.Executor, commas(row.Approvers), strconv.Itoa(row.Attempts), row.Caveat, row.Summary,
				client.DecimalAmount(row.Amount, row.Unit, row.Decimals))
		})
	}
	return count, cmp.Or(out.err, buffer.Flush())
}

func approverIDs(s *audit.Story) []string {
	ids := make([]string, len(s.Approvers))
	for i, approver := range s.Approvers {
		ids[i] = approver.ID
	}
	return ids
}
