package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// These ask the page to confirm what this person did. madeKey has the freeze's version.
const (
	madeKey   = "made"
	thawedKey = "thawed"
)

const (
	eventsPerPage = 20
	// extrasPatience is how long the form to freeze may wait for previews and history.
	extrasPatience = 5 * time.Second
)

type freezeData struct {
	MayFreeze, SeesHistory bool
	Form                   freezeForm
	// Previews lack their counts if those could not be read.
	Previews   []*remitv1.ThawPreview
	Incomplete bool
	History    []*remitv1.FreezeEvent
	// NoHistory says that it could not be read.
	NoHistory bool
	// Made and Thawed are what this person has just done.
	Made   *remitv1.Freeze
	Thawed *remitv1.FreezeEvent
}

// freezes makes its page whatever else fails, since it is needed most when Remit is under strain.
func (c *console) freezes(v *visit) (page, error) {
	ctx, cancel := context.WithTimeout(v.Context(), extrasPatience)
	defer cancel()
	data := freezeData{MayFreeze: v.holds("freeze"), Form: v.freezeForm()}
	data.SeesHistory = data.MayFreeze || v.seesEverything() || v.overseenTeams() != nil
	listed, err := c.authority.ListFreezes(ctx, &remitv1.ListFreezesRequest{})
	data.Previews = listed.GetPreviews()
	data.Incomplete = listed.GetIncomplete()
	if err != nil {
		for _, f := range v.freezes {
			data.Previews = append(data.Previews, &remitv1.ThawPreview{Freeze: f, MayThaw: data.MayFreeze})
		}
	}
	history, err := c.authority.ListFreezeHistory(ctx, &remitv1.ListFreezeHistoryRequest{PageSize: eventsPerPage, PageToken: v.pageToken()})
	data.History = history.GetEvents()
	data.NoHistory = err != nil
	c.suggest(ctx, &data.Form)
	data.confirm(v)
	return page{
		template: "freeze", Title: "Freeze", Section: "Freeze", Source: v.here("/freeze"), Every: often,
		Next: v.nextPage("/freeze", history.GetNextPageToken()), Data: data,
	}, nil
}

// confirm goes by what is in force, so that no address can make the page say what is not so.
func (d *freezeData) confirm(v *visit) {
	query := v.URL.Query()
	for _, preview := range d.Previews {
		if preview.GetFreeze().GetVersion() == query.Get(madeKey) {
			d.Made = preview.GetFreeze()
		}
	}
	if query.Has(thawedKey) && len(d.History) > 0 && v.pageToken() == "" {
		if latest := d.History[0]; latest.GetThawed() && latest.GetActor() == v.caller.GetPrincipal() {
			d.Thawed = latest
		}
	}
}

func (c *console) freeze(v *visit) (string, error) {
	request, err := v.freezeForm().read(v)
	if err != nil {
		return "", err
	}
	answer, err := c.authority.Freeze(v.Context(), request)
	i := slices.IndexFunc(answer.GetFreezes(), func(f *remitv1.Freeze) bool {
		return f.GetPrincipal() == request.GetPrincipal() && f.GetAction() == request.GetAction() && f.GetTarget() == request.GetTarget()
	})
	if i < 0 {
		return "/freeze", err
	}
	return "/freeze?" + madeKey + "=" + answer.GetFreezes()[i].GetVersion(), nil
}

// thaw names the freeze that the page showed, never the one that is in force now.
func (c *console) thaw(v *visit) (string, error) {
	version := v.PostFormValue("thaw-version")
	if version == "" && v.fromPage() {
		return "", conflict("the page was out of date; look at it again")
	}
	reason, err := v.required("thaw-reason", "why it is safe again")
	if err != nil {
		return "", err
	}
	if err := c.checkRelease(v, version); err != nil {
		return "", err
	}
	_, err = c.authority.Thaw(v.Context(), &remitv1.ThawRequest{
		Principal: v.PostFormValue("thaw-principal"), Action: v.PostFormValue("thaw-action"), Target: v.PostFormValue("thaw-target"),
		IfVersion: version, Reason: reason,
	})
	switch status.Code(err) {
	case codes.NotFound:
		return "", conflict("that freeze had been lifted already, as the history shows")
	case codes.FailedPrecondition:
		return "", conflict("%s", status.Convert(err).Message())
	}
	return "/freeze?" + thawedKey, err
}

// checkRelease refuses a thaw that would send what the page did not show. If there is no preview now,
// the thaw goes ahead, since lifting a freeze must work under strain too.
func (c *console) checkRelease(v *visit, version string) error {
	ctx, cancel := context.WithTimeout(v.Context(), extrasPatience)
	defer cancel()
	listed, _ := c.authority.ListFreezes(ctx, &remitv1.ListFreezesRequest{})
	shown := v.PostFormValue("thaw-releases")
	countText, _, _ := strings.Cut(shown, " ")
	shownCount, _ := strconv.ParseInt(countText, 10, 64) // a page with no preview showed none
	for _, preview := range listed.GetPreviews() {
		now := preview.GetReleased()
		if count := int64(now.GetCount()); preview.GetFreeze().GetVersion() == version && count > 0 && count >= shownCount && releases(now) != shown {
			return conflict("this thaw would now send something that the page did not show; look at it again")
		}
	}
	return nil
}

// releases is what a preview showed, for its form to bring back: the count, and then the totals.
func releases(held *remitv1.HeldIntents) string {
	text := fmt.Sprint(held.GetCount())
	for _, total := range held.GetTotals() {
		text += " " + heldTotal(total)
	}
	return text
}

func heldTotal(t *remitv1.HeldTotal) string {
	return client.FormatAmount(&t.Amount, t.GetUnit(), t.Decimals)
}
