package stored

import (
	"encoding/hex"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

func storeProgress(p *intent.Progress) (*progress, error) {
	s := &progress{
		Proposer:          storeActor(p.Proposer),
		BusinessKeys:      p.BusinessKeys,
		Compensates:       p.Compensates,
		DuplicateOf:       p.DuplicateOf,
		Reasons:           each(p.Reasons, storeReason),
		Deadline:          p.Deadline,
		Quorum:            p.Quorum,
		Terms:             eachValue(p.Terms, storeTerms),
		Approvals:         each(p.Approvals, storeApproval),
		HoldReason:        (*reason)(p.HoldReason),
		BudgetApprovals:   each(p.BudgetApprovals, storeRequirement),
		ChargedGrants:     (*grantPair)(p.ChargedGrants),
		Charges:           each(p.Charges, storeCharge),
		Attempts:          each(p.Attempts, storeAttempt),
		RetryAt:           p.RetryAt,
		NoRetryReasons:    each(p.NoRetryReasons, storeReason),
		TargetAccepted:    p.TargetAccepted,
		FencedThrough:     p.FencedThrough,
		LastReadback:      p.LastReadback,
		LastReadbackEmpty: p.LastReadbackEmpty,
		Polls:             p.Polls,
		RestoredAt:        p.RestoredAt,
		ResumeState:       p.ResumeState,
		Poll:              p.Poll,
		Recovered:         p.Recovered,
		OtherActions:      p.OtherActions,
		ReceiptsAtErasure: p.ReceiptsAtErasure,
		ReceiptCount:      p.ReceiptCount,
		Units:             p.Units,
		TargetSaid:        p.TargetSaid,
		AsideBytes:        p.AsideBytes,
		PassesThrough:     p.PassesThrough,
		LostSession:       p.LostSession,
		Releases:          p.Releases,
		Batch:             storeMembership(p.Batch),
		HasTurn:           p.HasTurn,
		Undo:              (*undo)(p.Undo),
		ExpectedUndos:     each(p.ExpectedUndos, func(u intent.ExpectedUndo) expectedUndo { return expectedUndo(u) }),
		ParamsHash:        p.ParamsHash,
		RestsOn:           p.RestsOn,
		FreedKeys:         p.FreedKeys,
	}
	for i, text := range hashes(p) {
		hash, err := hex.DecodeString(*text)
		if err != nil {
			return nil, err
		}
		s.Hashes[i] = hash
	}
	switch {
	case p.Executor == nil:
	case *p.Executor == p.Proposer:
		s.ProposerExecutes = true
	default:
		s.OtherExecutor = new(storeActor(*p.Executor))
	}
	return s, nil
}

func loadProgress(s *progress) intent.Progress {
	p := intent.Progress{
		Proposer:          loadActor(s.Proposer),
		BusinessKeys:      s.BusinessKeys,
		Compensates:       s.Compensates,
		DuplicateOf:       s.DuplicateOf,
		Reasons:           each(s.Reasons, loadReason),
		Deadline:          s.Deadline,
		Quorum:            s.Quorum,
		Terms:             eachValue(s.Terms, loadTerms),
		Approvals:         each(s.Approvals, loadApproval),
		HoldReason:        (*intent.Reason)(s.HoldReason),
		BudgetApprovals:   each(s.BudgetApprovals, loadRequirement),
		ChargedGrants:     (*authority.GrantPair)(s.ChargedGrants),
		Charges:           each(s.Charges, loadCharge),
		Attempts:          each(s.Attempts, loadAttempt),
		RetryAt:           s.RetryAt,
		NoRetryReasons:    each(s.NoRetryReasons, loadReason),
		TargetAccepted:    s.TargetAccepted,
		FencedThrough:     s.FencedThrough,
		LastReadback:      s.LastReadback,
		LastReadbackEmpty: s.LastReadbackEmpty,
		Polls:             s.Polls,
		RestoredAt:        s.RestoredAt,
		ResumeState:       s.ResumeState,
		Poll:              s.Poll,
		Recovered:         s.Recovered,
		OtherActions:      s.OtherActions,
		ReceiptsAtErasure: s.ReceiptsAtErasure,
		ReceiptCount:      s.ReceiptCount,
		Units:             s.Units,
		TargetSaid:        s.TargetSaid,
		AsideBytes:        s.AsideBytes,
		PassesThrough:     s.PassesThrough,
		LostSession:       s.LostSession,
		Releases:          s.Releases,
		Batch:             loadMembership(s.Batch),
		HasTurn:           s.HasTurn,
		Undo:              (*intent.Undo)(s.Undo),
		ExpectedUndos:     each(s.ExpectedUndos, func(u expectedUndo) intent.ExpectedUndo { return intent.ExpectedUndo(u) }),
		ParamsHash:        s.ParamsHash,
		RestsOn:           s.RestsOn,
		FreedKeys:         s.FreedKeys,
	}
	for i, text := range hashes(&p) {
		*text = hex.EncodeToString(s.Hashes[i])
	}
	switch {
	case s.ProposerExecutes:
		p.Executor = new(p.Proposer)
	case s.OtherExecutor != nil:
		p.Executor = new(loadActor(*s.OtherExecutor))
	}
	return p
}

func hashes(p *intent.Progress) [3]*string {
	return [3]*string{&p.Digest, &p.Bundle, &p.LastReceiptHash}
}

func storeActor(a authority.Actor) actor {
	return actor{ID: a.ID, Token: a.Token, Alias: a.Alias, Claim: (*claim)(a.Claim), Passkey: a.Passkey}
}

func loadActor(a actor) authority.Actor {
	return authority.Actor{ID: a.ID, Token: a.Token, Alias: a.Alias, Claim: (*authority.Claim)(a.Claim), Passkey: a.Passkey}
}

func storeApproval(a intent.Approval) approval {
	return approval{By: storeActor(a.By), At: a.At, Uncounted: a.Uncounted}
}

func loadApproval(a approval) intent.Approval {
	return intent.Approval{By: loadActor(a.By), At: a.At, Uncounted: a.Uncounted}
}

func storeCharge(c authority.Charge) charge {
	return charge{Grant: c.Grant, Budget: c.Budget, Subject: c.Subject, Bucket: c.Bucket, Amount: c.Amount}
}

func loadCharge(c charge) authority.Charge {
	return authority.Charge{
		Meter:  authority.Meter{Grant: c.Grant, Budget: c.Budget, Subject: c.Subject},
		Window: authority.Window{Bucket: c.Bucket},
		Amount: c.Amount,
	}
}

func storeReason(r intent.Reason) reason { return reason(r) }
func loadReason(r reason) intent.Reason  { return intent.Reason(r) }

func storeRequirement(r authority.Requirement) requirement {
	return requirement{Group: r.Group, Count: r.Count, Terms: storeTerms(r.Terms)}
}

func loadRequirement(r requirement) authority.Requirement {
	return authority.Requirement{Group: r.Group, Count: r.Count, Terms: loadTerms(r.Terms)}
}

func storeTerms(t authority.Terms) terms {
	return terms{Reason: t.Reason, FallbackGroup: t.Fallback.Group, FallbackAfter: t.Fallback.After, Signed: t.Signed}
}

func loadTerms(t terms) authority.Terms {
	return authority.Terms{Reason: t.Reason, Fallback: authority.Fallback{Group: t.FallbackGroup, After: t.FallbackAfter}, Signed: t.Signed}
}

func storeAttempt(a intent.Attempt) attempt { return attempt(a) }
func loadAttempt(a attempt) intent.Attempt  { return intent.Attempt(a) }

func storeMembership(m *intent.Membership) *membership {
	if m == nil {
		return nil
	}
	promised := eachValue(m.Promised, func(p receipts.Prerequisite) prerequisite { return prerequisite(p) })
	return &membership{ID: m.ID, Index: m.Index, Size: m.Size, Totals: m.Totals, Sequence: m.Sequence, Promised: promised}
}

func loadMembership(m *membership) *intent.Membership {
	if m == nil {
		return nil
	}
	promised := eachValue(m.Promised, func(p prerequisite) receipts.Prerequisite { return receipts.Prerequisite(p) })
	return &intent.Membership{ID: m.ID, Member: receipts.Member{Index: m.Index, Size: m.Size, Totals: m.Totals}, Sequence: m.Sequence, Promised: promised}
}

// each converts a list. An empty one becomes nil, which is how the core tests for none.
func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// eachValue is each for a map.
func eachValue[From, To any](byName map[string]From, convert func(From) To) map[string]To {
	if len(byName) == 0 {
		return nil
	}
	converted := make(map[string]To, len(byName))
	for name, value := range byName {
		converted[name] = convert(value)
	}
	return converted
}
