package batch_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/stored"
	"github.com/remit/remit/receipts"
)

var rewrite = flag.Bool("rewrite", false, "replace the output in testdata with what the core does now")

// In a transcript, a line that begins with ">" is a command (see script.apply), the indented lines are its
// output, and the rest is comment. Members count from 1. After each command the batch advances as far as it can.
func TestTranscripts(t *testing.T) {
	reached := map[batch.State]bool{}
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		want := string(must(os.ReadFile(path)))
		var got strings.Builder
		s := &script{}
		for line := range strings.Lines(want) {
			if strings.HasPrefix(line, " ") {
				continue
			}
			got.WriteString(line)
			if command, is := strings.CutPrefix(line, ">"); is {
				for _, result := range s.do(strings.Fields(command)) {
					got.WriteString("    " + result + "\n")
				}
				reached[s.b.State] = true
			}
		}
		if *rewrite {
			must(0, os.WriteFile(path, []byte(got.String()), 0o644))
		} else if diff := cmp.Diff(want, got.String()); diff != "" {
			t.Errorf("%s differs; run with -rewrite and read the diff:\n%s", path, diff)
		}
	}
	if len(reached) != 8 {
		t.Errorf("the transcripts must reach every state, and reach %v", reached)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// script is one batch. Its members and their undos are only as the commands say.
type script struct {
	b       batch.Batch
	members []intent.Intent
	undos   map[int]*intent.Intent
	refused *batch.UndoRefusal
	now     time.Time
	said    []string
}

var agent = authority.Actor{ID: "agent"}

func (s *script) do(words []string) []string {
	s.said = nil
	s.refused = nil
	c := batch.Begin(s.b, s.now)
	if words[0] == "batch" {
		c = s.propose(words[1:])
	} else if err := s.apply(c, words[0], words[1:]); err != nil {
		return []string{"refused: " + err.Error()}
	}
	s.commit(c)
	work := s.advance()
	var lines []string
	if s.said != nil {
		lines = append(lines, "receipts: "+strings.Join(s.said, "; "))
	}
	return append(lines, s.standing()+work)
}

// propose reads: batch ORDER ON_FAILURE [unexecuted] STATE...
func (s *script) propose(args []string) *batch.Change {
	*s = script{undos: map[int]*intent.Intent{}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	b := batch.Batch{ID: "b", ProposedAt: s.now, Proposer: agent, Executor: &agent, BatchTerms: receipts.BatchTerms{Order: args[0], OnFailure: args[1]}}
	states := args[2:]
	if states[0] == "unexecuted" {
		b.Executor = nil
		states = states[1:]
	}
	s.members = make([]intent.Intent, len(states))
	var drafts []batch.Draft
	var members []*intent.Intent
	for i, state := range states {
		s.members[i] = intent.Intent{ID: fmt.Sprint("m", i+1), State: intent.State(state), Request: authority.Request{Action: "step"}}
		drafts = append(drafts, batch.Draft{Intent: &s.members[i]})
		members = append(members, &s.members[i])
	}
	must(0, batch.Enlist(&b, drafts))
	return batch.Propose(b, members)
}

func (s *script) apply(c *batch.Change, command string, args []string) error {
	member := func() *intent.Intent { return &s.members[must(strconv.Atoi(args[0]))-1] }
	switch command {
	case "member":
		member().State = intent.State(args[1])
		member().DuplicateOf = map[bool]string{true: "other"}[member().State == intent.Duplicate]
	case "undo": // the batch's own
		s.undos[member().Batch.Index] = &intent.Intent{ID: "u" + args[0], State: intent.State(args[1]), Progress: intent.Progress{Compensates: member().ID, Executor: &agent}}
	case "another": // somebody else's undo: open, done, unclear or none
		member().Undo = &intent.Undo{By: "other", Outcome: intent.UndoOutcome(args[1])}
		if args[1] == "none" {
			member().Undo = nil
		}
	case "refuse":
		s.refused = &batch.UndoRefusal{Code: args[0], ForGood: slices.Contains(args, "for_good")}
	case "damage":
		member().MarkUnreadable(intent.ErrForged)
	case "wait":
		s.now = s.now.Add(must(time.ParseDuration(args[0])))
	case "execute":
		c.Execute(agent)
	case "cancel":
		return c.Cancel(agent, "")
	case "restore":
		c.Pause(&s.members[0])
	case "resume":
		undone := slices.IndexFunc(s.members, func(m intent.Intent) bool { return m.Undo != nil })
		if undone >= 0 {
			return c.Resume(agent, batch.Choice(args[0]), "", &s.members[undone])
		}
		return c.Resume(agent, batch.Choice(args[0]), "", nil)
	case "erase":
		return c.Erase(agent, "")
	default:
		panic("no such command: " + command)
	}
	return nil
}

// commit keeps only what the ledger would.
func (s *script) commit(c *batch.Change) {
	if !c.Changed() {
		return
	}
	for _, step := range c.Steps {
		text := strings.TrimSpace(step.Receipt.Outcome + " " + step.Receipt.Subject)
		if state := step.Receipt.BatchState; state != "" {
			text += " -> " + state
		}
		s.said = append(s.said, text)
	}
	if c.Break != nil {
		s.said = append(s.said, "break "+c.Break.Kind+": "+c.Break.Message)
	}
	s.b = must(stored.DecodeBatch(must(stored.EncodeBatch(&c.Batch))))
	s.b.ID, s.b.State = c.Batch.ID, c.Batch.State
	s.b.ReceiptCount = c.Batch.ReceiptCount + int64(len(c.Steps))
}

func (s *script) advance() (work string) {
	var census *batch.Census
	for {
		view := batch.NewView(&s.b, s.members)
		view.OwnUndo, view.UndoRefused, view.Census = s.undos[s.b.Current()], s.refused, census
		c := batch.Begin(s.b, s.now)
		next := c.Advance(view)
		s.commit(c)
		census = nil
		switch next {
		case batch.NoWork:
			return work
		case batch.TakeCensus:
			census = &batch.Census{}
			for i := range s.members {
				census.Add(&s.b, &s.members[i])
			}
		case batch.RunUndo:
			return fmt.Sprint("; undo ", s.b.Current()+1)
		case batch.StartMembers:
			return s.list("; start ", s.b.WouldStart)
		case batch.CancelMembers:
			work = s.list("; cancelled ", s.withdraw)
		case batch.LookAgain:
		}
	}
}

func (s *script) withdraw(m *intent.Intent) bool {
	if !m.State.Waiting() {
		return false
	}
	m.State = intent.Cancelled
	return true
}

func (s *script) list(verb string, picks func(*intent.Intent) bool) string {
	var numbers []string
	for i := range s.members {
		if picks(&s.members[i]) {
			numbers = append(numbers, strconv.Itoa(i+1))
		}
	}
	if numbers == nil {
		return ""
	}
	return verb + strings.Join(numbers, " ")
}

func (s *script) standing() string {
	text := string(s.b.State)
	for _, r := range s.b.Reasons {
		text += " (" + string(r.Code) + ")"
	}
	if s.b.Resting && !s.b.State.Final() {
		text += ", resting"
	}
	return text
}
