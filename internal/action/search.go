package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// maxMatches bounds the records kept to show a person that there are several.
const maxMatches = 10

// search gathers what the pages of one readback show.
type search struct {
	*readback
	action  *Action
	matches []match
	// doubt is the first reason why a record of the intent may have been missed.
	doubt error
}

// match holds nothing of its page, which is let go before the next is read.
type match struct {
	// record is the hash of what the target sent, and shown the same without credentials.
	record [sha256.Size]byte
	shown  json.RawMessage
	// id is the hash of the record's own "id" field, if it has one.
	id   [sha256.Size]byte
	page int

	disagrees bool
	status    *choice
	// unclear is why agrees or status has no answer.
	unclear error
}

func (s *search) scan(ctx context.Context, reply connector.Reply, page *policy.Scope, number int) error {
	records, err := expr.As[[]any](ctx, s.records, page, "a list")
	if err != nil {
		return err
	}
	for _, record := range records {
		scope := page.With(nameRecord, record)
		ours, err := s.match.Holds(ctx, scope)
		if !ours && err == nil && scope.Arithmetic() == policy.Binary {
			// Rounding can hide an older intent's record, and a record that is missed permits a resend.
			scope = scope.Under(policy.Decimal)
			ours, err = s.match.Holds(ctx, scope)
		}
		// One odd record does not hide ours further on, but nothing can then be called absent.
		s.doubt = cmp.Or(s.doubt, err)
		if err != nil && (ctx.Err() != nil || effort.TooLarge(err)) {
			return err
		}
		if ours && len(s.matches) < maxMatches {
			s.add(s.examine(ctx, reply, scope, record, number))
		}
	}
	return nil
}

// examine asks of a matching record all that there is to ask, while its page is in scope.
func (s *search) examine(ctx context.Context, reply connector.Reply, scope *policy.Scope, record any, page int) match {
	// The record is here, and what it means does not depend on how much of the readback's time is left.
	ctx = context.WithoutCancel(ctx)
	encoded := canonical.Encode(record)
	found := match{record: sha256.Sum256(encoded), shown: Keepable(reply.Redact(encoded)), page: page}
	if fields, _ := record.(map[string]any); fields["id"] != nil {
		found.id = sha256.Sum256(canonical.Encode(fields["id"]))
	}
	if s.agrees != nil {
		agrees, err := s.agrees.Holds(ctx, scope)
		found.disagrees = err == nil && !agrees
		found.unclear = err
	}
	if s.action.status != nil && found.unclear == nil && !found.disagrees {
		found.status, found.unclear = s.action.statusOf(ctx, scope)
	}
	return found
}

// maxKept bounds a reply or a record in the ledger. All of a larger one is still read and judged.
const maxKept = 256 << 10

// Keepable is what the ledger keeps of a reply or a record.
func Keepable(body json.RawMessage) json.RawMessage {
	if len(body) <= maxKept {
		return body
	}
	return fmt.Appendf(nil, `"%d bytes, of which none are kept, since the limit is %d"`, len(body), maxKept)
}

// add keeps a match, unless an earlier page showed the same record: a list shifts while it is read.
func (s *search) add(found match) {
	for i, earlier := range s.matches {
		if earlier.page == found.page {
			continue
		}
		same := earlier.record == found.record
		if same || found.id != [sha256.Size]byte{} && earlier.id == found.id {
			s.matches[i] = found
			if !same {
				s.doubt = cmp.Or(s.doubt, errors.New("the record changed while the list was read"))
			}
			return
		}
	}
	s.matches = append(s.matches, found)
}

func (s *search) finding() intent.Finding {
	switch {
	case len(s.matches) > 1:
		records := make([]any, len(s.matches))
		for i, found := range s.matches {
			records[i] = found.shown
		}
		return intent.Finding{Found: intent.FoundSeveral, Message: fmt.Sprintf("at least %d records match", len(records)), Record: canonical.Encode(records)}
	case len(s.matches) == 1:
		found, message := s.judge(s.matches[0])
		return intent.Finding{Found: found, Message: message, Record: s.matches[0].shown}
	case s.doubt != nil:
		return intent.Finding{Found: intent.FoundError, Message: expr.Discreet(s.doubt)}
	}
	return intent.Finding{Found: intent.FoundNothing, Message: "no record matches"}
}

var foundByOutcome = map[intent.Outcome]intent.Found{
	intent.OutcomeSucceeded: intent.FoundSucceeded, intent.OutcomeProcessing: intent.FoundProcessing, intent.OutcomeFailed: intent.FoundFailed,
}

// judge says what the one matching record means.
func (s *search) judge(found match) (intent.Found, string) {
	const agreed = "one record matches and agrees"
	switch doubt := cmp.Or(s.doubt, found.unclear); {
	case found.disagrees:
		return intent.FoundDisagrees, "a record matches, but disagrees with the intent"
	case doubt != nil:
		return intent.FoundUnclear, note("a record matches", expr.Discreet(doubt))
	case found.status == nil:
		return intent.FoundSucceeded, agreed
	}
	return foundByOutcome[found.status.outcome], note(agreed, found.status.when.Key+" holds")
}
