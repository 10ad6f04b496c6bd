package console

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/plaintext"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var csvHeader = strings.Fields("intent proposed_at updated_at state action resources amount unit proposer executor approvers purpose summary reasons amount_decimal")

// csv sends every match, a page at a time, so that any number of them fits in memory.
func (c *console) csv(v *visit) error {
	found, err := c.find(v, "", maxAPIPage)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="intents.csv"`)
	// Excel reads the file as UTF-8 only after a byte order mark.
	_, err = io.WriteString(v.w, "\uFEFF"+plaintext.CSV(csvHeader...))
	for err == nil {
		for _, in := range found.GetIntents() {
			_, err = io.WriteString(v.w, csvRow(in))
		}
		if found.GetNextPageToken() == "" {
			return nil
		} else if err == nil {
			found, err = c.find(v, found.GetNextPageToken(), maxAPIPage)
		}
	}
	// A broken connection makes the browser report a failure. A clean end would pass for the whole.
	panic(http.ErrAbortHandler)
}

func csvRow(in *remitv1.Intent) string {
	var amount string
	if in.Amount != nil {
		amount = strconv.FormatInt(in.GetAmount(), 10)
	}
	var approvers, reasons []string
	for _, a := range in.GetApprovals() {
		approvers = append(approvers, a.GetApprover())
	}
	for _, r := range in.GetReasons() {
		reasons = append(reasons, r.GetCode())
	}
	return plaintext.CSV(in.GetId(), instant(in.GetProposedAt()), instant(in.GetUpdatedAt()), stateName(in.GetState()), in.GetAction(),
		strings.Join(in.GetResources(), ", "), amount, in.GetUnit(), in.GetProposer(), in.GetExecutor(), strings.Join(approvers, ", "),
		in.GetPurpose(), in.GetSummary(), strings.Join(reasons, ", "), client.DecimalAmount(in.Amount, in.GetUnit(), in.Decimals))
}
