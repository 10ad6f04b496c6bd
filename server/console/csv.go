package console

import (
	"io"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/intentcsv"
)

// csv sends every match of the search form. If the form is at fault, it shows the form again.
func (c *console) csv(v *visit) error {
	form, err := readSearchForm(v.URL.Query())
	read := func(pageToken string) (*remitv1.ListIntentsResponse, error) {
		return c.find(v, form, pageToken, maxAPIPage, remitv1.Counting_COUNTING_UNSPECIFIED)
	}
	var found *remitv1.ListIntentsResponse
	if err == nil {
		found, err = read("")
	}
	if status.Code(err) == codes.InvalidArgument {
		p, err := c.search(v)
		c.respond(v, p)
		return err
	}
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="intents.csv"`)
	rows := intentcsv.NewWriter(v.w, form.Zone)
	// Excel reads the file as UTF-8 only after a byte order mark.
	_, err = io.WriteString(v.w, "\uFEFF")
	for err == nil && rows.Write(found) == nil {
		if found.GetNextPageToken() == "" {
			return nil
		}
		found, err = read(found.GetNextPageToken())
	}
	// A broken connection makes the browser report a failure. A clean end would pass for the whole.
	panic(http.ErrAbortHandler)
}
