package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// timeline is one intent's receipts as rows, timed from the first.
func timeline(story []*client.Receipt) [][]string {
	rows := [][]string{{"AFTER", "KIND", "BY", "STATE", "WHAT"}}
	for _, r := range story {
		after := r.GetTime().AsTime().Sub(story[0].GetTime().AsTime()).Round(time.Millisecond)
		rows = append(rows, append([]string{after.String()}, receiptCells(r)...))
	}
	return rows
}

func receiptCells(r *client.Receipt) []string {
	state := ""
	if r.GetState() != remitv1.State_STATE_UNSPECIFIED {
		state = stateName(r.GetState())
	}
	if r.GetKind() == string(receipts.KindBatch) {
		parsed, _ := receipts.Parse([]byte(r.GetBody())) // describe reports a body that does not parse
		state = strings.ToUpper(parsed.BatchState)
	}
	return []string{r.GetKind(), cmp.Or(r.GetActor(), "-"), state, describe(r)}
}

// describe says in one line what a receipt records.
func describe(receipt *client.Receipt) string {
	r, err := receipts.Parse([]byte(receipt.GetBody()))
	if err != nil {
		return err.Error()
	}
	parts := []string{r.Outcome + optional(r.Subject, " %s")}
	add := func(text, format string) {
		if text != "" {
			parts = append(parts, fmt.Sprintf(format, text))
		}
	}
	if r.Kind == receipts.KindIntent {
		add(client.FormatAmount(r.Amount, r.Unit, receipt.Decimals), "%s")
		add(commas(r.Resources), "on %s")
	}
	if r.Member != nil {
		add(fmt.Sprintf("member %d of %s", r.Member.Index+1, r.Batch), "%s")
	}
	if terms, ok := batchTerms(r); ok {
		add(fmt.Sprintf("%s, %s, on failure %s", counted(terms.Size, "member"), terms.Order, terms.OnFailure), "%s")
	}
	if r.Attempt > 0 {
		add(strconv.Itoa(r.Attempt), "attempt %s")
	}
	if r.Status > 0 {
		add(strconv.Itoa(r.Status), "status %s")
	}
	add(commas(r.Grants), "under %s")
	add(joined(slices.Sorted(maps.Keys(r.Requires)), func(group string) string {
		return fmt.Sprintf("%d of %s", r.Requires[group], group)
	}), "needs %s")
	if r.Assertion != nil {
		add(r.Assertion.Passkey, "signed with %s")
	}
	if r.Chain == receipts.AuthorityChain && receipt.GetDetail() != "" {
		add(strconv.FormatInt(r.Seq, 10), "note authority/%s")
	}
	add(joined(r.Closes, strconv.Itoa), "closes attempt %s")
	add(r.RestsOn, "rests on %s")
	add(joined(slices.Sorted(maps.Keys(r.Prerequisites)), func(name string) string {
		return fmt.Sprintf("%s (%s)", name, r.Prerequisites[name].Intent)
	}), "requires %s")
	if r.Outcome == receipts.OutcomeUndone {
		add(r.Link, "by %s")
	} else {
		add(r.Link, "see %s")
	}
	return strings.Join(parts, ", ") + optional(cmp.Or(remarks(receipt.GetDetail()), commas(r.Reasons)), ": %s")
}

// batchTerms are on a batch's first receipt.
func batchTerms(r receipts.Receipt) (terms receipts.BatchTerms, ok bool) {
	ok = r.Kind == receipts.KindBatch && json.Unmarshal(r.Terms, &terms) == nil
	return terms, ok
}

// remarks is what a receipt's detail says in words.
func remarks(detail string) string {
	var d struct {
		Data struct {
			Note, Message string
			Reasons       []struct{ Message string }
		}
	}
	if json.Unmarshal([]byte(detail), &d) != nil {
		return ""
	}
	var reasons []string
	for _, reason := range d.Data.Reasons {
		reasons = append(reasons, reason.Message)
	}
	return cmp.Or(optional(d.Data.Note, "%q"), d.Data.Message, strings.Join(reasons, "; "))
}
