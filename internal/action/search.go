package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// maxMatches bounds the records kept to show a person that there are several.
const maxMatches = 10

// search gathers what the pages of one readback show.
type search struct {
	*readback
	matches []match
	// doubt is the first reason why a record of the intent may have been missed.
	doubt error
}

type match struct {
	// record is as the target sent it, and shown the same without credentials.
	record, shown json.RawMessage
	// id is the record's own "id" field, if it has one.
	id    json.RawMessage
	page  int
	scope *policy.Scope
}

func (s *search) scan(ctx context.Context, reply connector.Reply, page *policy.Scope, number int) error {
	records, err := evalAs[[]any](ctx, s.records, page, "a list")
	if err != nil {
		return err
	}
	for _, record := range records {
		scope := page.With(nameRecord, record)
		ours, err := s.match.holds(ctx, scope)
		// One odd record does not hide ours further on, but nothing can then be called absent.
		if s.doubt = cmp.Or(s.doubt, err); err != nil && (ctx.Err() != nil || effort.TooLarge(err)) {
			return err
		}
		if ours && len(s.matches) < maxMatches {
			found := match{record: encode(record), page: number, scope: scope}
			found.shown = reply.Redact(found.record)
			if fields, _ := record.(map[string]any); fields["id"] != nil {
				found.id = encode(fields["id"])
			}
			s.add(found)
		}
	}
	return nil
}

// add keeps a match, unless an earlier page showed the same record: a list shifts while it is read.
func (s *search) add(found match) {
	for i, earlier := range s.matches {
		if earlier.page == found.page {
			continue
		}
		if same := bytes.Equal(earlier.record, found.record); same || found.id != nil && bytes.Equal(earlier.id, found.id) {
			if s.matches[i] = found; !same {
				s.doubt = cmp.Or(s.doubt, errors.New("the record changed while the list was read"))
			}
			return
		}
	}
	s.matches = append(s.matches, found)
}

func (s *search) finding(ctx context.Context, a *Action) intent.Finding {
	switch {
	case len(s.matches) > 1:
		records := make([]any, len(s.matches))
		for i, found := range s.matches {
			records[i] = found.shown
		}
		return intent.Finding{Found: intent.FoundSeveral, Message: fmt.Sprintf("at least %d records match", len(records)), Record: encode(records)}
	case len(s.matches) == 1:
		// The record is here, and what it means does not depend on how much of the readback's time is left.
		found, message := s.judge(context.WithoutCancel(ctx), a, s.matches[0].scope)
		return intent.Finding{Found: found, Message: message, Record: s.matches[0].shown}
	case s.doubt != nil:
		return intent.Finding{Found: intent.FoundError, Message: discreet(s.doubt)}
	}
	return intent.Finding{Found: intent.FoundNothing, Message: "no record matches"}
}

var foundByOutcome = map[intent.Outcome]intent.Found{
	intent.OutcomeSucceeded: intent.FoundSucceeded, intent.OutcomeProcessing: intent.FoundProcessing, intent.OutcomeFailed: intent.FoundFailed,
}

// judge says what the one matching record, which is in scope, means.
func (s *search) judge(ctx context.Context, a *Action, scope *policy.Scope) (intent.Found, string) {
	doubt := s.doubt
	if s.agrees != nil {
		agrees, err := s.agrees.holds(ctx, scope)
		if err == nil && !agrees {
			return intent.FoundDisagrees, "a record matches, but disagrees with the intent"
		}
		doubt = cmp.Or(doubt, err)
	}
	const agreed = "one record matches and agrees"
	if doubt == nil && a.status == nil {
		return intent.FoundSucceeded, agreed
	}
	if doubt == nil {
		var chosen *choice
		if chosen, doubt = a.statusOf(ctx, scope); doubt == nil {
			return foundByOutcome[chosen.outcome], note(agreed, chosen.when.key+" holds")
		}
	}
	return intent.FoundUnclear, note("a record matches", discreet(doubt))
}
