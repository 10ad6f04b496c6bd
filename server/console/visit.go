package console

import (
	"context"
	"net/http"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// visit is one request of a signed-in person. Its context carries their credential to the API.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	caller *remitv1.GetCallerResponse
	// grants are the caller's own. They only decide what is offered; the API decides the rest.
	grants  []*remitv1.Grant
	freezes []*remitv1.Freeze
}

func gives(g *remitv1.Grant, right authority.Right) bool {
	return slices.Contains(g.GetRights(), string(right))
}

func (v *visit) holds(rights ...authority.Right) bool {
	return slices.ContainsFunc(v.grants, func(g *remitv1.Grant) bool {
		return slices.ContainsFunc(rights, func(right authority.Right) bool { return gives(g, right) })
	})
}

// holdsOver reports whether one grant gives a right over an action, or over all that a pattern matches.
func (v *visit) holdsOver(right authority.Right, action string) bool {
	return slices.ContainsFunc(v.grants, func(g *remitv1.Grant) bool {
		return gives(g, right) && (len(g.GetActions()) == 0 || authority.MatchAny(g.GetActions(), action))
	})
}

// A reader makes a page.
type reader func(*visit) (page, error)

func withBearer(ctx context.Context, bearer string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+bearer)
}

func (c *console) signedIn(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		err := v.ParseForm()
		if err != nil {
			err = invalid("the request could not be read: %v", err)
		} else {
			err = c.identify(v)
		}
		if err == nil {
			err = serve(v)
		}
		switch {
		case status.Code(err) == codes.Unauthenticated:
			c.sendToSignIn(v)
		case err != nil:
			c.respond(v, failurePage(explain(err)).refusing(v, err))
		}
	}
}

func (c *console) identify(v *visit) (err error) {
	s, err := c.session(v.w, v.Request)
	if err != nil {
		return err
	}
	v.Request = v.WithContext(withBearer(v.Context(), s.Bearer))
	v.caller, err = c.identity.GetCaller(v.Context(), &remitv1.GetCallerRequest{})
	if err != nil {
		return err
	}
	held, err := c.authority.ListGrants(v.Context(), &remitv1.ListGrantsRequest{Principal: v.caller.GetPrincipal(), PageSize: maxAPIPage})
	v.grants = held.GetGrants()
	v.freezes = held.GetFreezes()
	return err
}

func (c *console) show(read reader) http.Handler {
	return c.signedIn(func(v *visit) error {
		p, err := read(v)
		if err == nil {
			c.respond(v, c.withDraft(v, p))
		}
		return err
	})
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func explain(err error) (httpStatus int, message string) {
	s := status.Convert(err)
	return runtime.HTTPStatusFromCode(s.Code()), s.Message()
}

const (
	pageSize   = 50
	maxAPIPage = 1000
)

// here is the address of the page at path, with the visit's query.
func (v *visit) here(path string) string {
	if v.Method != http.MethodGet {
		return path
	}
	return v.URL.RequestURI()
}

func (v *visit) pageToken() string { return v.URL.Query().Get("page") }

// nextPage is empty after the last.
func (v *visit) nextPage(path, token string) string {
	if token == "" {
		return ""
	}
	query := v.URL.Query()
	query.Set("page", token)
	return path + "?" + query.Encode()
}
