package console

import (
	"net/url"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// runsPerPage is small, because each run is loaded whole.
const runsPerPage = 20

func (c *console) runs(v *visit) (page, error) {
	found, err := c.review.ListRuns(v.Context(), &remitv1.ListRunsRequest{PageSize: runsPerPage, PageToken: v.pageToken()})
	return page{
		template: "runs", Title: "Runs", Section: "Runs", Source: v.here("/runs"), Every: seldom,
		Next: v.nextPage("/runs", found.GetNextPageToken()), Data: found.GetRuns(),
	}, err
}

type runData struct {
	*remitv1.GetRunResponse
	Pictures []*remitv1.Picture
}

func (c *console) run(v *visit) (page, error) {
	run, err := c.exchange.GetRun(v.Context(), &remitv1.GetRunRequest{Run: v.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	drawn, err := c.review.DrawRun(v.Context(), &remitv1.DrawRunRequest{Run: run.GetRun()})
	return page{
		template: "run", Title: "Run", Section: "Runs", Source: "/runs/" + url.PathEscape(run.GetRun()), Every: often,
		Data: runData{run, drawn.GetPictures()},
	}, err
}
