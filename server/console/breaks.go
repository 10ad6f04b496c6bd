package console

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type breaksData struct {
	Breaks []breakRow
	All    bool
	Team   string
	// Refused is the id of the break whose form was refused.
	Refused string
	// Closed is the break that this person has just closed.
	Closed *remitv1.Break
}

type breakRow struct {
	*remitv1.Break
	MayClose bool
}

// maxBreakPages bounds how far one page looks for a team's breaks.
const maxBreakPages = 20

func (c *console) breaks(v *visit) (page, error) {
	data := breaksData{All: v.URL.Query().Has("all"), Team: v.team(), Refused: v.PathValue("id"), Closed: c.closedByCaller(v)}
	next := v.pageToken()
	for range maxBreakPages {
		found, err := c.audit.ListBreaks(v.Context(), &remitv1.ListBreaksRequest{IncludeClosed: data.All, PageSize: pageSize, PageToken: next})
		if err != nil {
			return page{}, err
		}
		for _, b := range found.GetBreaks() {
			if belongsTo(data.Team, b.GetAction()) {
				data.Breaks = append(data.Breaks, breakRow{b, v.administersAll() || v.holdsOver(authority.Resolve, b.GetAction())})
			}
		}
		next = found.GetNextPageToken()
		if next == "" || len(data.Breaks) > 0 {
			break
		}
	}
	return page{
		template: "breaks", Title: "Breaks", Section: "Breaks", Source: v.here("/breaks"), Every: often,
		Next: v.nextPage("/breaks", next), Teams: v.teamChoices(v.overseenTeams()), Data: data,
	}, nil
}

func (c *console) closeBreak(v *visit) (string, error) {
	id, err := strconv.ParseInt(v.PathValue("id"), 10, 64)
	if err != nil {
		return "", invalid("a break is named by its number")
	}
	note, err := v.required("note", "in a note what you found and what was done")
	if err != nil {
		return "", err
	}
	answer, err := c.audit.CloseBreak(v.Context(), &remitv1.CloseBreakRequest{BreakId: id, Note: note})
	closed := answer.GetBreak()
	sentTwice := closed.GetClosedBy() == v.caller.GetPrincipal() && closed.GetNote() == note
	if answer.GetNotRecorded() && !sentTwice {
		return "", conflict("%s had closed break no. %d already, with the note “%s”", closed.GetClosedBy(), id, closed.GetNote())
	}
	return "/breaks?closed=" + strconv.FormatInt(id, 10), err
}

// closedByCaller reads the break that the address says was just closed, if this person did close it.
func (c *console) closedByCaller(v *visit) *remitv1.Break {
	id, err := strconv.ParseInt(v.URL.Query().Get("closed"), 10, 64)
	if err != nil || id == 0 {
		return nil
	}
	found, _ := c.audit.ListBreaks(v.Context(), &remitv1.ListBreaksRequest{IncludeClosed: true, BreakId: id}) // the list below shows the truth either way
	for _, b := range found.GetBreaks() {
		if b.GetClosedBy() == v.caller.GetPrincipal() {
			return b
		}
	}
	return nil
}

// indented lays JSON out for reading, and leaves every value as it is. What is not JSON stays as it is.
func indented(text string) string {
	var out bytes.Buffer
	// Deep nesting would make it far longer.
	if json.Indent(&out, []byte(text), "", "  ") != nil || out.Len() > 4*len(text) {
		return text
	}
	return out.String()
}
