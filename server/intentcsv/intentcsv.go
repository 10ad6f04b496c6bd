// Package intentcsv writes the matches of a search as CSV, for the console and the command line alike.
package intentcsv

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/plaintext"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// fixedColumns keep their places for good. One column for each field follows them.
var fixedColumns = strings.Fields(`intent proposed_at updated_at state action resources amount unit proposer executor approvers purpose summary reasons
	amount_decimal effect_at proposed_local effect_local time_zone grant execute_grant bundle erased other_fields void_approvers`)

// lastColumns follow those of the fields, which were released first and must not move.
var lastColumns = []string{"undone_by", "batch"}

// Writer writes pages of one search, so that any number of matches fits in memory.
type Writer struct {
	w    io.Writer
	zone *time.Location
	// fields have a column each. They are settled by the first page.
	fields []string
	begun  bool
}

// NewWriter returns a writer whose local times are those of zone.
func NewWriter(w io.Writer, zone *time.Location) *Writer { return &Writer{w: w, zone: zone} }

// Write writes a page, and before the first one the header.
func (w *Writer) Write(page *remitv1.ListIntentsResponse) error {
	var text strings.Builder
	if !w.begun {
		w.begun = true
		w.fields = fieldsOf(page)
		header := slices.Clone(fixedColumns)
		for _, name := range w.fields {
			header = append(header, "field_"+name)
		}
		header = append(header, lastColumns...)
		text.WriteString(plaintext.CSV(header...))
	}
	for _, in := range page.GetIntents() {
		text.WriteString(plaintext.CSV(w.row(in)...))
	}
	_, err := io.WriteString(w.w, text.String())
	return err
}

// fieldsOf lists the fields that are declared now, and those that the page's intents have from earlier bundles.
func fieldsOf(page *remitv1.ListIntentsResponse) []string {
	names := slices.Clone(page.GetFieldNames())
	for _, in := range page.GetIntents() {
		names = slices.AppendSeq(names, maps.Keys(in.GetFields()))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (w *Writer) row(in *remitv1.Intent) []string {
	var amount string
	if in.Amount != nil {
		amount = strconv.FormatInt(in.GetAmount(), 10)
	}
	var approvers, voidApprovers, reasons, otherFields []string
	for _, a := range in.GetApprovals() {
		if a.GetVoid() == nil {
			approvers = append(approvers, a.GetApprover())
		} else {
			voidApprovers = append(voidApprovers, a.GetApprover())
		}
	}
	for _, r := range in.GetReasons() {
		reasons = append(reasons, r.GetCode())
	}
	for _, name := range slices.Sorted(maps.Keys(in.GetFields())) {
		if !slices.Contains(w.fields, name) {
			otherFields = append(otherFields, name+": "+in.GetFields()[name])
		}
	}
	cells := []string{
		in.GetId(), utc(in.GetProposedAt()), utc(in.GetUpdatedAt()), strings.TrimPrefix(in.GetState().String(), "STATE_"), in.GetAction(),
		strings.Join(in.GetResources(), ", "), amount, in.GetUnit(), in.GetProposer(), in.GetExecutor(), strings.Join(approvers, ", "),
		in.GetPurpose(), in.GetSummary(), strings.Join(reasons, ", "), client.DecimalAmount(in.Amount, in.GetUnit(), in.Decimals),
		utc(in.GetEffectAt()), w.local(in.GetProposedAt()), w.local(in.GetEffectAt()), w.zone.String(),
		in.GetGrant(), in.GetExecuteGrant(), in.GetBundle(), strconv.FormatBool(in.GetErased()), strings.Join(otherFields, "; "),
		strings.Join(voidApprovers, ", "),
	}
	for _, name := range w.fields {
		cells = append(cells, in.GetFields()[name])
	}
	return append(cells, in.GetUndoneBy(), in.GetBatchId())
}

func utc(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.RFC3339)
}

// local is in the form that spreadsheets read as a time.
func (w *Writer) local(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().In(w.zone).Format(time.DateTime)
}
