package console

import (
	"net/url"
	"slices"
	"strings"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Members are left out in two steps: a person ticks them, and then confirms what follows. The ticks travel
// in the forms alone. Every button of those two pages sends them all, neither page refreshes itself, and
// neither has a button that approves everything.

const (
	// tickField has the ids of ticked members. One value can hold many, with spaces between them.
	tickField = "except"
	// turnField is the button that asks for other members. Its value is their page token.
	turnField = "turn"

	tickPageSize = 100
)

var errNoTicks = invalid("no member is ticked; tick those to leave out, or go back to the batch to approve all")

func ticksIn(form url.Values) []string {
	ticks := strings.Fields(strings.ToValidUTF8(strings.Join(form[tickField], " "), "\uFFFD"))
	slices.Sort(ticks)
	return slices.Compact(ticks)
}

// turnOrConfirm changes nothing. It only refuses to go on with ticks that an approval would refuse.
func (c *console) turnOrConfirm(v *visit) (string, error) {
	if v.PostForm.Has(turnField) {
		return "", errAsk
	}
	except := ticksIn(v.PostForm)
	if len(except) == 0 {
		return "", errNoTicks
	}
	if _, err := c.reviewBatch(v, &remitv1.ReviewBatchRequest{Except: except, PageSize: 1}); err != nil {
		return "", err
	}
	return "", errAsk
}

// leavingOut is the confirming step if the form's ticks can be confirmed, and otherwise the page with the ticks.
func (c *console) leavingOut(v *visit) (page, error) {
	except := ticksIn(v.PostForm)
	if len(except) == 0 || v.PostForm.Has(turnField) {
		return c.ticking(v)
	}
	data, err := c.reviewBatch(v, &remitv1.ReviewBatchRequest{Except: except, PageSize: 1})
	if err != nil || !data.Awaits() || data.Sequence() {
		return c.ticking(v)
	}
	rejects, err := c.awaitingAmong(v, except)
	return page{
		template: "batch_confirm", Title: "Confirm", Source: data.Path("/leave-out"),
		Data: confirmData{batchData: data, Except: except, Rejects: rejects},
	}, err
}

// ticking is the page on which members are ticked. Where there is nothing to tick, it is the batch's page.
func (c *console) ticking(v *visit) (page, error) {
	data, err := c.reviewBatch(v, &remitv1.ReviewBatchRequest{PageSize: tickPageSize, PageToken: v.PostFormValue(turnField)})
	if err != nil {
		return page{}, err
	}
	if !data.MayLeaveOut() {
		return c.pastTicking(v)
	}
	return page{template: "batch_ticks", Title: "Leave members out", Source: data.Path("/leave-out"), Data: data}, nil
}

// pastTicking is the batch's page for someone who can leave no member out. It says so if they have ticked some.
func (c *console) pastTicking(v *visit) (page, error) {
	p, err := c.batch(v)
	if len(ticksIn(v.PostForm)) > 0 {
		p.Lead = "Nothing was recorded."
		p.Problem = "you can leave no member out now, so your ticks had no effect; look at what has become of those members"
	}
	return p, err
}

// awaitingAmong reads, in the batch's order, those of some members that await approval. The ids are sorted.
func (c *console) awaitingAmong(v *visit, ids []string) (list []*remitv1.Intent, err error) {
	request := &remitv1.GetBatchRequest{BatchId: v.PathValue("id"), PageSize: maxAPIPage, States: []remitv1.State{remitv1.State_STATE_AWAITING_APPROVAL}}
	for {
		found, err := c.intents.GetBatch(v.Context(), request)
		if err != nil {
			return nil, err
		}
		for _, m := range found.GetBatch().GetMembers() {
			if _, wanted := slices.BinarySearch(ids, m.GetId()); wanted {
				list = append(list, brief(m))
			}
		}
		request.PageToken = found.GetBatch().GetNextPageToken()
		if request.GetPageToken() == "" || len(list) == len(ids) {
			return list, nil
		}
	}
}

// brief keeps only what a line shows, since thousands of whole members could fill the memory.
func brief(m *remitv1.Intent) *remitv1.Intent {
	return &remitv1.Intent{
		BatchIndex: m.GetBatchIndex(), Action: m.GetAction(), Summary: m.GetSummary(), Amount: m.Amount, Unit: m.GetUnit(), Decimals: m.Decimals,
	}
}

type confirmData struct {
	batchData
	Except []string
	// Rejects are the ticked members that still await approval. The others have ended without effect.
	Rejects []*remitv1.Intent
}

// RejectCount is how many members would be rejected.
func (d confirmData) RejectCount() int32 { return int32(len(d.Rejects)) }

// EndedCount is how many ticked members need no rejection.
func (d confirmData) EndedCount() int32 { return int32(len(d.Except) - len(d.Rejects)) }

// tickSheet is one page of members to tick.
type tickSheet struct {
	Groups []tickGroup
	// Elsewhere are the ticked members that have no row on this page.
	Elsewhere []string
}

type tickGroup struct {
	Name string
	Rows []tickRow
}

type tickRow struct {
	*remitv1.Intent
	Why    []*remitv1.Reason
	Ticked bool
}

// HasBox is also true of a ticked member that no longer waits, so that its tick can be seen and taken off.
func (r tickRow) HasBox() bool {
	return r.Ticked || r.GetState() == remitv1.State_STATE_AWAITING_APPROVAL
}

// Sheet lays out the page's members with a form's ticks. No member has two boxes, which could disagree.
func (d batchData) Sheet(form url.Values) tickSheet {
	ticks := ticksIn(form)
	listed := map[string]bool{}
	add := func(group *tickGroup, m *remitv1.Intent, why []*remitv1.Reason) {
		if listed[m.GetId()] {
			return
		}
		listed[m.GetId()] = true
		_, ticked := slices.BinarySearch(ticks, m.GetId())
		group.Rows = append(group.Rows, tickRow{Intent: m, Why: why, Ticked: ticked})
	}
	unusual := tickGroup{Name: "Unusual"}
	largest := tickGroup{Name: "Largest"}
	rest := tickGroup{Name: "Members"}
	if !d.LaterPage {
		for _, u := range d.GetUnusual() {
			add(&unusual, u.GetIntent(), u.GetWhy())
		}
	}
	if !d.LaterPage && d.ShowsLargest() {
		for _, m := range d.GetLargest() {
			add(&largest, m, nil)
		}
	}
	if len(listed) > 0 {
		rest.Name = "Other members"
	}
	for _, m := range d.GetBatch().GetMembers() {
		add(&rest, m, nil)
	}
	return tickSheet{
		Groups:    slices.DeleteFunc([]tickGroup{unusual, largest, rest}, func(g tickGroup) bool { return g.Rows == nil }),
		Elsewhere: slices.DeleteFunc(ticks, func(id string) bool { return listed[id] }),
	}
}
