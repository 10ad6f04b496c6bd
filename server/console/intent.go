package console

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type intentData struct {
	*remitv1.ReviewIntentResponse
	Bars  []bar
	Steps []step
	Proof proof
}

// Recounted reports whether a budget reads the intent's amount otherwise than the intent's own bundle did.
func (d intentData) Recounted() bool {
	in := d.GetIntent()
	return slices.ContainsFunc(d.Bars, func(b bar) bool {
		return b.GetBudget().GetUnit() != "" && b.Quantity(b.Added) != client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals)
	})
}

func intentPath(v *visit) string { return "/intents/" + url.PathEscape(v.PathValue("id")) }

func (c *console) intent(v *visit) (page, error) {
	review, err := c.review.ReviewIntent(v.Context(), &remitv1.ReviewIntentRequest{IntentId: v.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	data := intentData{ReviewIntentResponse: review}
	for _, impact := range review.GetBudgets() {
		data.Bars = append(data.Bars, bar{impact.GetUse(), impact.GetAmount()})
	}
	data.Steps, data.Proof, err = c.story(v.Context(), review.GetIntent())
	title := words(stateName(review.GetIntent().GetState()))
	return page{template: "intent", Title: title, Source: intentPath(v), Every: often, Data: data}, err
}

// approve names the digest that the page showed, never the one that is stored now.
func (c *console) approve(v *visit) (string, error) {
	_, err := c.intents.Approve(v.Context(), &remitv1.ApproveRequest{
		IntentId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Note: v.PostFormValue("note"),
	})
	return intentPath(v), err
}

func (c *console) reject(v *visit) (string, error) {
	_, err := c.intents.Reject(v.Context(), &remitv1.RejectRequest{
		IntentId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Note: v.PostFormValue("note"),
	})
	return intentPath(v), err
}

func (c *console) resolve(v *visit) (string, error) {
	attempts, err := strconv.ParseInt(v.PostFormValue("attempts"), 10, 32)
	if err != nil {
		return "", invalid("the form lacks the number of attempts; load the page again")
	}
	_, err = c.intents.Resolve(v.Context(), &remitv1.ResolveRequest{
		IntentId: v.PathValue("id"), Attempts: int32(attempts), Note: v.PostFormValue("note"),
		Outcome: remitv1.Outcome(remitv1.Outcome_value[v.PostFormValue("outcome")]),
	})
	return intentPath(v), err
}
