package console

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type intentData struct {
	*remitv1.ReviewIntentResponse
	Bars  []bar
	Steps []step
	Proof proof
	// View is the inbox's query, which the forms pass on.
	View string
	// Recorded is set just after a decision.
	Recorded *recorded
	// Change is set if the intent replaces one part of a bundle with teams.
	Change *partChange
	// BundleLink leads to the files that the intent was proposed under.
	BundleLink string
}

// Recounted reports whether a budget reads the intent's amount otherwise than the intent's own bundle did.
func (d intentData) Recounted() bool {
	in := d.GetIntent()
	return slices.ContainsFunc(d.Bars, func(b bar) bool {
		return b.GetBudget().GetUnit() != "" && b.Quantity(b.Added) != client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals)
	})
}

// Damaged reports whether nothing that the intent's row says of its progress can be believed.
func (d intentData) Damaged() bool { return isDamaged(d.GetIntent()) }

func isDamaged(in *remitv1.Intent) bool {
	return slices.ContainsFunc(in.GetReasons(), func(r *remitv1.Reason) bool { return r.GetCode() == "ROW_DAMAGED" })
}

// Path is the address of the intent's page, or of one of its forms.
func (d intentData) Path(form string) string {
	return "/intents/" + d.GetIntent().GetId() + form + d.View
}

func intentPath(v *visit) string { return "/intents/" + url.PathEscape(v.PathValue("id")) }

func (c *console) intent(v *visit) (page, error) {
	review, err := c.review.ReviewIntent(v.Context(), &remitv1.ReviewIntentRequest{IntentId: v.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	in := review.GetIntent()
	data := intentData{ReviewIntentResponse: review, Bars: impactBars(review.GetBudgets()), View: inboxView(v)}
	data.BundleLink = v.bundleOf(in.GetAction(), in.GetBundle())
	every := often
	data.Change = c.partChange(v, in)
	if data.Change != nil {
		data.BundleLink = bundlePath(data.Change.Team, in.GetBundle(), "")
		every = seldom // each refresh reads two bundles
	}
	data.Steps, data.Proof, err = c.story(v.Context(), review)
	if v.URL.Query().Has(decidedKey) && !hasVoidApproval(in, v.caller.GetPrincipal()) {
		data.Recorded = c.recorded(v, data.Steps)
	}
	title := words(stateName(in.GetState()))
	if in.GetUndoneBy() != "" {
		title = "Undone"
	}
	return page{template: "intent", Title: title, Source: data.Path(""), Every: every, Data: data}, err
}

// The params stand in for an action's fields only if all of them fit on a first screen.
const (
	maxGlanceParams = 5
	maxGlanceBytes  = 60
)

// glance is what a person knows an intent by: its declared fields, or else its params.
func glance(in *remitv1.Intent) []field {
	var list []field
	for _, name := range slices.Sorted(maps.Keys(in.GetFields())) {
		list = append(list, field{words(name), in.GetFields()[name]})
	}
	if list != nil {
		return list
	}
	list = fields(structpb.NewStructValue(in.GetParams()))
	if len(list) > maxGlanceParams || slices.ContainsFunc(list, func(f field) bool { return len(f.Name)+len(f.Value) > maxGlanceBytes }) {
		return nil
	}
	return list
}

// heading is glance for the top of a page, where a long value that the summary has already would push the decision out of sight.
func heading(in *remitv1.Intent) []field {
	return slices.DeleteFunc(glance(in), func(f field) bool {
		return len(f.Value) > maxGlanceBytes/2 && strings.Contains(in.GetSummary(), f.Value)
	})
}

// cutShort reports whether the summary or a field was too long to be kept whole.
func cutShort(in *remitv1.Intent) bool {
	texts := slices.AppendSeq([]string{in.GetSummary()}, maps.Values(in.GetFields()))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.HasSuffix(text, "…") })
}

func hasVoidApproval(in *remitv1.Intent, by string) bool {
	return slices.ContainsFunc(in.GetApprovals(), func(a *remitv1.Approval) bool { return a.GetApprover() == by && a.GetVoid() != nil })
}
