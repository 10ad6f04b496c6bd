package bundle

import (
	"sync"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/policy"
)

// guardrails are the root's package remit, as it binds the teams' actions.
type guardrails struct {
	program *policy.Program
	// policy is nil if the package neither denies nor asks for approvals.
	policy *policy.Policy
	// digest covers the Rego and the data that they read.
	digest func() string
}

func (l *loader) prepareGuardrails(program *policy.Program) {
	prepared, err := program.Guardrails()
	if err != nil {
		l.fileError("", 0, "%v", err)
	}
	root := l.bundle
	root.guardrails = guardrails{program: program, policy: prepared, digest: sync.OnceValue(func() string {
		files, err := root.exposeRego()
		if err != nil {
			return root.Digest
		}
		return files.Digest()
	})}
}

// teamsUses stand for the teams' actions when the root's package remit is checked.
func (l *loader) teamsUses() (uses []policy.Use) {
	if l.inTeam() || len(l.bundle.Teams) == 0 {
		return nil
	}
	input := anyInput()
	for _, team := range l.bundle.TeamNames() {
		uses = append(uses, policy.Unseen(team+".", input))
	}
	return uses
}

// reviewGuardrails warns of an approval that the root's package remit asks of a team's action, and nobody could give.
func (r *reviewer) reviewGuardrails(root *policy.Program) {
	var uses []policy.Use
	for _, use := range r.uses() {
		uses = append(uses, policy.Unseen(use.Action, use.Input))
	}
	for _, asked := range root.Requirements(uses) {
		if asked.Actions == nil {
			continue
		}
		if why := r.unmet(authority.Requirement{Group: asked.Group, Count: asked.Count}, asked.Actions, asked.Some); why != "" {
			r.fileWarning("", "under the root's %s:%d, %s", asked.File, asked.Line, why)
		}
	}
}
