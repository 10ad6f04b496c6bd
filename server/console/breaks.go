package console

import (
	"strconv"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type breaksData struct {
	Breaks        []*remitv1.Break
	All, MayClose bool
	// Refused is the id of the break whose form was refused.
	Refused string
}

func (c *console) breaks(v *visit) (page, error) {
	all := v.URL.Query().Has("all")
	found, err := c.audit.ListBreaks(v.Context(), &remitv1.ListBreaksRequest{IncludeClosed: all, PageSize: pageSize, PageToken: v.pageToken()})
	return page{
		template: "breaks", Title: "Breaks", Section: "Breaks", Source: v.here("/breaks"), Every: often,
		Next: v.nextPage("/breaks", found.GetNextPageToken()),
		Data: breaksData{found.GetBreaks(), all, v.holds("resolve", "administer"), v.PathValue("id")},
	}, err
}

func (c *console) closeBreak(v *visit) (string, error) {
	id, err := strconv.ParseInt(v.PathValue("id"), 10, 64)
	if err != nil {
		return "", invalid("a break is named by its number")
	}
	_, err = c.audit.CloseBreak(v.Context(), &remitv1.CloseBreakRequest{BreakId: id, Note: v.PostFormValue("note")})
	return "/breaks", err
}
