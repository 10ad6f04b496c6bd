package action

import (
	"cmp"
	"context"
	"errors"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

type readback struct {
	pager
	match, agrees *expr.Expr
}

// markerRecords is where the readback of a marker lists the effect.
const markerRecords Source = "response.body.records"

func (c *compiler) readback(action Spec) {
	spec := action.Readback
	var pages pager
	switch {
	case c.traits.Marker:
		if spec != nil {
			c.Errorf("readback", "%s is read back through its marker; remove this key", c.traits.Noun)
		}
		if action.ReadOnly {
			return
		}
		spec = &ReadbackSpec{Match: "true", Agrees: "true"}
		pages = c.pagerOver("readback", &request{}, ReadbackSpec{Records: markerRecords}, c.scope)
	case spec == nil:
		return
	case spec.Gone != "" && spec.Records == "" && spec.Match == "":
		c.goneOnly(spec)
		return
	default:
		pages = c.pager("readback", *spec, c.scope, connector.Readback)
		pages.absent = c.absence("readback.absent", spec.Absent)
		pages.gone = c.absence("readback.gone", spec.Gone)
	}
	if spec.Match == "" {
		c.Errorf("readback", "match is required")
	}
	if spec.Agrees == "" {
		c.Warnf("readback", "with no agrees, any record that matches counts as this intent's effect, whatever it says")
	}
	record := c.scope.with(nameResponse, responseShape).with(nameRecord, nil)
	c.action.readback = &readback{
		pager:  pages,
		match:  c.expr("readback.match", spec.Match, record, policy.KindBoolean),
		agrees: c.expr("readback.agrees", spec.Agrees, record, policy.KindBoolean),
	}
	c.compared(spec)
	c.reviewMatch(action)
}

// goneOnly compiles the readback of a deletion that leaves no record. Any other whole success shows that
// the thing is still there.
func (c *compiler) goneOnly(spec *ReadbackSpec) {
	c.refuse("readback.", "this works only with records and match", map[string]bool{
		"agrees": spec.Agrees != "", "ignores": spec.Ignores != nil, "more": spec.More != "", "next": spec.Next != "", "absent": spec.Absent != "",
	})
	pages := c.pagerOver("readback", c.request("readback", spec.Request, c.scope, connector.Readback), ReadbackSpec{Records: "[]"}, c.scope)
	pages.gone = c.absence("readback.gone", spec.Gone)
	c.action.readback = &readback{pager: pages}
}

// FindsByID reports whether the action's readback looks for the intent's id. If not, it finds what any
// intent with the same params has left.
func (a *Action) FindsByID() bool { return a.traits.Marker || a.readback.usesIntentID() }

func (r *readback) usesIntentID() bool {
	return r != nil && (r.request.carriesID() || r.match != nil && r.match.Uses(nameIntentID))
}

// ReadBack looks for the intent's effect on every page of the target's records. The error is
// connector.ErrMoved or nil; every other failure is a finding.
func (i *Instance) ReadBack(ctx context.Context, c connector.Connector, env connector.Envelope) (intent.Finding, error) {
	if i.action.readback == nil {
		return intent.Finding{Found: intent.FoundError, Message: i.action.Name + " declares no readback"}, nil
	}
	s := &search{readback: i.action.readback, action: i.action}
	err := i.walk(ctx, c, env, &s.pager, func(reply connector.Reply, page *policy.Scope, number int) (bool, error) {
		err := s.scan(ctx, reply, page, number)
		return len(s.matches) < 2, err
	})
	switch {
	case errors.Is(err, connector.ErrMoved):
		return intent.Finding{Found: intent.FoundError, Message: connector.ErrMoved.Error()}, err
	case errors.Is(err, errAbsent):
		return intent.Finding{Found: intent.FoundNothing, Message: errAbsent.Error()}, nil
	case errors.Is(err, errGone):
		return intent.Finding{Found: intent.FoundGone, Message: errGone.Error()}, nil
	}
	s.doubt = cmp.Or(s.doubt, err)
	return s.finding(), nil
}
