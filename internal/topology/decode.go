package topology

import (
	"fmt"
	"strings"
	"time"
)

// Shorthand reads a need that is written as only a task's name.
func (n *Need) Shorthand(text string) error {
	n.Task = text
	return nil
}

// Shorthand reads the one policy that is written as a word.
func (p *Partial) Shorthand(text string) error {
	p.Fail = text == "fail"
	if !p.Fail {
		return fmt.Errorf("%q is not a policy; write %s", text, policies)
	}
	return nil
}

const policies = "fail, {retry: N} or {disclose: MIN}"

func (p Partial) String() string {
	switch {
	case p.Retry > 0:
		return fmt.Sprintf("retry %d", p.Retry)
	case p.Disclose > 0:
		return fmt.Sprintf("disclose %d", p.Disclose)
	default:
		return "fail"
	}
}

// Duration is written as 90s, 5m or 72h.
type Duration time.Duration

// MarshalText writes the duration as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())
}

var kindAliases = map[Kind]Kind{
	"":                   Precedence,
	"hard_predecessor":   Precedence,
	"producer_consumer":  Precedence,
	"soft_predecessor":   Precedence,
	"epistemic_conflict": Contest,
	"mutual_constraint":  Revision,
	"shared_resource":    Contention,
}

// canonical replaces another name for a kind with Remit's own.
func (n Need) canonical() Need {
	n.Optional = n.Optional || n.Rival || n.Kind == "soft_predecessor"
	if kind, ok := kindAliases[n.Kind]; ok {
		n.Kind = kind
	}
	return n
}
