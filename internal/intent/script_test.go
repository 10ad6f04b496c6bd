package intent_test

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// script is one intent, and the clock that the commands of a transcript move.
type script struct {
	rules intent.Rules
	in    intent.Intent
	now   time.Time
	// begun is the readback that "look" began and "found" will end.
	begun intent.Readback
	edges map[string][]string
	// broken is the first invariant that a change broke.
	broken error
}

// args are the words after a command: flags, and name=value.
type args []string

func (a args) has(word string) bool { return slices.Contains(a, word) }

func (a args) value(name, otherwise string) string {
	for _, word := range a {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return otherwise
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *script) do(words []string) []string {
	command, a := words[0], args(words[1:])
	switch command {
	case "action":
		s.rules = rules(a)
		s.in = intent.Intent{}
		s.now = start
		return nil
	case "at":
		s.now = start.Add(must(time.ParseDuration(a[0])))
		return nil
	case "look":
		s.look(a)
		return nil
	}
	c := intent.Begin(s.in, s.rules, s.now)
	if s.in.ID == "" {
		c = intent.Propose(intent.Intent{ID: "i", ProposedAt: s.now, Content: []byte("{}")}, s.rules)
	}
	if refusal, ok := errors.AsType[*intent.Refusal](s.apply(c, command, a)); ok {
		return []string{"refused: " + string(refusal.Code)}
	}
	return s.commit(c)
}

func (s *script) apply(c *intent.Change, command string, a args) error {
	switch command {
	case "propose", "decide":
		c.Decide(decision(c, a))
	case "execute":
		if c.RequestExecution(authority.Actor{ID: "agent"}) {
			c.Decide(decision(c, a))
		}
	case "approve":
		added, err := c.Approve(authority.Actor{ID: a[0]}, a.value("digest", s.in.Digest), "")
		if added {
			d := decision(c, a)
			d.Token = ""
			c.Decide(d)
		}
		return err
	case "reject":
		return c.Reject(intent.Rejection{By: a[0], Note: a.value("revise", ""), Revise: a.value("revise", "") != ""}, a.value("digest", ""))
	case "cancel":
		return c.Cancel("agent", "")
	case "resolve":
		return c.Resolve("person", must(strconv.Atoi(a.value("attempts", "1"))), a[0] == "applied", "")
	case "tick":
		c.Tick()
	case "reply":
		c.Replied("token"+a[0], intent.Reply{
			Outcome: intent.Outcome(a[1]), ServerError: a.has("5xx"), Busy: a.has("429"), RetryAfter: must(time.ParseDuration(a.value("after", "0s"))),
			TokenLapsed: a.has("lapsed"), Poll: a.value("poll", ""),
		})
	case "readback":
		s.look(a)
		fallthrough
	case "found":
		s.begun.Found = intent.Found(a[0])
		c.ReadBack(s.begun)
	case "moved":
		c.TargetHasMoved()
	default:
		panic("no such command: " + command)
	}
	return nil
}

func (s *script) look(a args) {
	s.begun = intent.Readback{Began: s.now, Attempt: s.in.LatestAttempt(), Fenced: a.has("fenced")}
}

func rules(a args) intent.Rules {
	duration := func(name, otherwise string) time.Duration { return must(time.ParseDuration(a.value(name, otherwise))) }
	return intent.Rules{
		ApproveWithin: 24 * time.Hour, ExecuteWithin: duration("execute", "2h"), Timeout: 10 * time.Second,
		Attempts: must(strconv.Atoi(a.value("attempts", "3"))),
		Readback: !a.has("no_readback") && !a.has("read_only"), Fence: a.has("fence"),
		Dedupe: duration("dedupe", "0s"), Settle: duration("settle", "0s"), SettleServerErrors: a.has("settle_server_errors"),
		GiveUp: time.Hour, GiveUpProcessing: 72 * time.Hour, Confirm: a.has("confirm"), ReadOnly: a.has("read_only"),
	}
}

// decision allows, unless a word says what stands in the way.
func decision(c *intent.Change, a args) intent.Decision {
	d := intent.Decision{Token: "token" + strconv.Itoa(c.Intent.LatestAttempt()+1), KeyHolder: a.value("holder", "")}
	if code := a.value("grant", ""); code != "" {
		d.Ruling.Denied = []intent.Reason{{Code: authority.Code(code)}}
	}
	if a.has("policy_denies") {
		d.Denied = []intent.Reason{{Code: intent.PolicyDenied}}
	}
	if a.has("policy_fails") {
		d.Unfinished = &intent.Reason{Code: intent.PolicyError}
	}
	if a.has("frozen") {
		d.Ruling.Frozen = &intent.Reason{Code: authority.Frozen}
	}
	if n := cmp.Or(must(strconv.Atoi(a.value("needs", "0"))), c.Intent.Quorum["finance"]); n > 0 {
		d.Approvals = []authority.Requirement{{Group: "finance", Count: n}}
	}
	for _, approver := range c.Intent.Approvers() {
		if approver.ID != a.value("lapsed", "") {
			d.Ruling.Approvers = append(d.Ruling.Approvers, authority.Principal{ID: approver.ID, Groups: []string{"finance"}})
		}
	}
	return d
}
