package action

import "github.com/remit/remit/internal/intent"

// Inform writes the verdict, or the error that Decide gave with it, into a decision for the core.
func (v Verdict) Inform(d *intent.Decision, err error) {
	d.Seen = v.Seen
	switch {
	case err != nil:
		d.Unfinished = new(intent.Because(intent.PolicyError, "the policy could not be evaluated, so an operator must mend it: %v", err))
	case len(v.Deny) > 0:
		for _, message := range v.Deny {
			d.Denied = append(d.Denied, intent.Because(intent.PolicyDenied, "%s", message))
		}
	case !v.Allow:
		d.Denied = []intent.Reason{intent.Because(intent.PolicyNotAllowed, "no rule of the policy allows this; do not repeat it unchanged")}
	default:
		d.Approvals = v.Approvals
	}
}
