package console

import (
	"strings"
	"time"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// verdictKind is what a person asked for, in the words that confirm it.
type verdictKind string

const (
	verdictApproval   verdictKind = "approval"
	verdictRejection  verdictKind = "rejection"
	verdictRevision   verdictKind = "request for changes"
	verdictResumption verdictKind = "choice"
)

// batchVerdict is what the API answered to one person's decision. No single receipt says as much, so it
// goes to the next page in the address. It is sealed, so that a link alone can confirm nothing.
type batchVerdict struct {
	Batch, By          string
	Kind               verdictKind
	Approved, Rejected int32
	Left               []leftCount
	WithNote           bool
}

// leftCount is some members that a decision did not reach.
type leftCount struct {
	Count int32
	Why   string
}

var verdicts = sealed[batchVerdict]{"remit-verdict"}

const verdictLife = time.Hour

func leftCounts(left []*remitv1.LeftMembers) (list []leftCount) {
	for _, l := range left {
		list = append(list, leftCount{Count: l.GetCount(), Why: l.GetReason().GetMessage()})
	}
	return list
}

// recordedPath is the address at which the batch's page confirms a verdict.
func (c *console) recordedPath(v *visit, verdict batchVerdict) string {
	verdict.Batch = v.PathValue("id")
	verdict.By = v.caller.GetPrincipal()
	text := verdicts.seal(c.keys, verdict, time.Now().Add(verdictLife))
	return batchPath(v) + "?" + decidedKey + "=" + text + strings.Replace(inboxView(v), "?", "&", 1)
}

// batchRecorded confirms a decision on a batch, and offers the next.
type batchRecorded struct {
	batchVerdict
	upNext
}

// batchRecorded is nil unless the address has this person's verdict on this batch.
func (c *console) batchRecorded(v *visit) *batchRecorded {
	e, ok := verdicts.open(c.keys, v.URL.Query().Get(decidedKey))
	if !ok || e.Value.Batch != v.PathValue("id") || e.Value.By != v.caller.GetPrincipal() {
		return nil
	}
	return &batchRecorded{batchVerdict: e.Value, upNext: c.upNext(v)}
}

// Idle reports whether an approval changed nothing, as when its form was sent twice.
func (b batchVerdict) Idle() bool { return b.Kind == verdictApproval && b.Approved+b.Rejected == 0 }
