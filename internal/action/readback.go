package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

const (
	defaultPages = 100
	maxPages     = 10_000
)

type readback struct {
	request                            *request
	records, match, agrees, more, next *expr
	maxPages                           int
}

// The readbacks that the Postgres and gRPC connectors provide.
const (
	builtInRecords Source = "response.body.records"
	builtInToken   Source = `object.get(response.body, "next_page_token", "")`
)

func (c *compiler) readback(action Spec) {
	spec, req := action.Readback, &request{}
	switch {
	case c.target.Postgres != nil:
		if spec != nil {
			c.errorf("readback", "a Postgres target is read back through its marker; remove this key")
		}
		if action.ReadOnly {
			return
		}
		spec = &ReadbackSpec{Records: builtInRecords, Match: "true", Agrees: "true"}
	case spec == nil:
		return
	case c.target.GRPC != nil:
		c.refuse("readback.", "a gRPC target's records and paging are built in; give only match and agrees", map[string]bool{
			"records": spec.Records != "", "more": spec.More != "", "next": spec.Next != "",
		})
		spec.Records, spec.More, spec.Next = builtInRecords, builtInToken+` != ""`, builtInToken
		req = c.request("readback", spec.RequestSpec, c.scope, "")
	default:
		req = c.request("readback", spec.RequestSpec, c.scope, "GET")
		c.reads("readback", spec.RequestSpec)
	}
	switch {
	case spec.Records == "":
		c.errorf("readback", "records is required")
	case (spec.More == "") != (spec.Next == ""):
		c.errorf("readback", "more and next come together")
	case spec.Agrees == "":
		c.warnf("readback", "with no agrees, any record that matches counts as this intent's effect, whatever it says")
	}
	if strings.Contains(string(spec.Records), "|") {
		c.warnf("readback.records", "a comprehension skips what it cannot read, so a record could be missed; give the list as it comes, and look inside each record in match")
	}
	page := c.scope.with(nameResponse, responseShape)
	record := page.with(nameRecord, nil)
	c.action.readback = &readback{
		request:  req,
		records:  c.expr("readback.records", spec.Records, page, policy.KindArray),
		match:    c.expr("readback.match", spec.Match, record, policy.KindBoolean),
		agrees:   c.expr("readback.agrees", spec.Agrees, record, policy.KindBoolean),
		more:     c.expr("readback.more", spec.More, page, policy.KindBoolean),
		next:     c.expr("readback.next", spec.Next, page, policy.KindString),
		maxPages: c.bounded("readback.max_pages", spec.MaxPages, defaultPages, maxPages),
	}
}

// ReadBack looks for the intent's effect on every page of the target's records. The error is
// connector.ErrMoved or nil; every other failure is a finding.
func (i *Instance) ReadBack(ctx context.Context, c connector.Connector, env connector.Envelope) (intent.Finding, error) {
	if i.action.readback == nil {
		return intent.Finding{Found: intent.FoundError, Message: i.action.Name + " declares no readback"}, nil
	}
	s := &search{readback: i.action.readback}
	err := i.walk(ctx, c, env, s)
	if errors.Is(err, connector.ErrMoved) {
		return intent.Finding{Found: intent.FoundError, Message: connector.ErrMoved.Error()}, err
	}
	s.doubt = cmp.Or(s.doubt, err)
	return s.finding(ctx, i.action), nil
}

// walk shows the search each page. It returns nil only after the last, or once the search needs no more.
func (i *Instance) walk(ctx context.Context, c connector.Connector, env connector.Envelope, s *search) error {
	req, err := s.request.render(ctx, i.values, i.scope)
	if err != nil {
		return err
	}
	seen := map[string]bool{cursor(req): true}
	for page := 1; page <= s.maxPages; page++ {
		reply, scope, err := i.read(ctx, c, env, req)
		if err != nil {
			return fmt.Errorf("reading page %d: %w", page, err)
		}
		if err := s.scan(ctx, reply, scope, page); err != nil || len(s.matches) > 1 {
			return err
		}
		if more, err := s.hasMore(ctx, scope, reply); err != nil || !more {
			return err
		}
		if req, err = s.following(ctx, scope, req); err != nil {
			return err
		}
		if seen[cursor(req)] {
			return fmt.Errorf("page %d leads back to a page that was already read", page)
		}
		seen[cursor(req)] = true
	}
	return fmt.Errorf("the list goes on past %d pages; narrow readback.path, or raise readback.max_pages", s.maxPages)
}

func (r *readback) hasMore(ctx context.Context, scope policy.Value, reply connector.Reply) (bool, error) {
	if r.more != nil {
		return r.more.holds(ctx, scope)
	}
	if reply.Links["next"] != "" {
		return false, errors.New("the target links to a next page, but the readback has no more and next")
	}
	return false, nil
}

// following is the request for the page after the one in scope.
func (r *readback) following(ctx context.Context, scope policy.Value, req connector.Request) (connector.Request, error) {
	next, err := evalAs[string](ctx, r.next, scope, "a string")
	if err != nil {
		return req, err
	}
	if req.GRPC != nil {
		return connector.Request{GRPC: &connector.GRPCRequest{Payload: req.GRPC.Payload, PageToken: next}}, nil
	}
	page := *req.HTTP
	switch path, _, _ := strings.Cut(page.Path, "?"); {
	case strings.HasPrefix(next, "?"):
		page.Path = path + next
	case strings.HasPrefix(next, "/") && !strings.HasPrefix(next, "//"), strings.HasPrefix(next, "http://"), strings.HasPrefix(next, "https://"):
		page.Path = next
	default:
		return req, &exprError{r.next.key, wrongKind(`a URL, a "/path" or a "?query"`)}
	}
	if err := checkPath(page.Path); err != nil {
		return req, fmt.Errorf("%s: %w", r.next.key, err)
	}
	return connector.Request{HTTP: &page}, nil
}

func cursor(req connector.Request) string {
	switch {
	case req.HTTP != nil:
		return req.HTTP.Path
	case req.GRPC != nil:
		return req.GRPC.PageToken
	}
	return ""
}
