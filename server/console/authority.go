package console

import (
	"strings"

	"github.com/remit/remit/internal/topology/draw"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type grantsData struct {
	Grants            []*remitv1.Grant
	Picture           draw.Picture
	Principal, Action string
}

func (c *console) grants(v *visit) (page, error) {
	f := filter{query: v.URL.Query()}
	data := grantsData{Principal: f.text("principal"), Action: f.text("action")}
	found, err := c.authority.ListGrants(v.Context(), &remitv1.ListGrantsRequest{
		Principal: data.Principal, Action: data.Action, PageSize: pageSize, PageToken: v.pageToken(),
	})
	var edges []draw.Grant
	for _, g := range found.GetGrants() {
		edges = append(edges, draw.Grant{Holder: g.GetTo(), DelegatedBy: g.GetDelegatedBy(), Rights: g.GetRights(), Actions: g.GetActions()})
	}
	data.Grants = found.GetGrants()
	if edges != nil {
		data.Picture = draw.Grants(edges)
	}
	return page{
		template: "authority", Title: "Authority", Section: "Authority", Source: v.here("/authority"), Every: seldom,
		Next: v.nextPage("/authority", found.GetNextPageToken()), Data: data,
	}, err
}

func (c *console) freezes(v *visit) (page, error) {
	return page{template: "freeze", Title: "Freeze", Section: "Freeze", Source: "/freeze", Every: often, Data: v.holds("freeze")}, nil
}

func (c *console) freeze(v *visit) (string, error) {
	f := filter{query: v.PostForm}
	request := &remitv1.FreezeRequest{Principal: f.text("principal"), Action: f.text("action"), Target: f.text("target"), Reason: f.text("reason")}
	// A form that was left empty by mistake must not stop everything, nor a filled one stop less than was ticked.
	if narrowed := request.GetPrincipal()+request.GetAction()+request.GetTarget() != ""; narrowed == v.PostForm.Has("everything") {
		return "", invalid("either tick Everything, or name a principal, an action or a target")
	}
	_, err := c.authority.Freeze(v.Context(), request)
	return "/freeze", err
}

func (c *console) thaw(v *visit) (string, error) {
	_, err := c.authority.Thaw(v.Context(), &remitv1.ThawRequest{
		Principal: v.PostFormValue("thaw-principal"), Action: v.PostFormValue("thaw-action"), Target: v.PostFormValue("thaw-target"),
		Reason: strings.TrimSpace(v.PostFormValue("thaw-reason")),
	})
	return "/freeze", err
}
