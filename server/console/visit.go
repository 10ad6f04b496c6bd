package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// visit is one request of a signed-in person. Its context carries their credential to the API.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	caller *remitv1.GetCallerResponse
	// rights are those of the caller's grants. They only decide what is offered; the API decides the rest.
	rights  []string
	freezes []*remitv1.Freeze
}

func (v *visit) holds(rights ...string) bool {
	return slices.ContainsFunc(rights, func(right string) bool { return slices.Contains(v.rights, right) })
}

type (
	// A reader makes a page.
	reader func(*visit) (page, error)
	// A writer carries out a form, and says where to go next.
	writer func(*visit) (next string, err error)
)

func withBearer(ctx context.Context, bearer string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+bearer)
}

func (c *console) signedIn(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		err := c.identify(v)
		if err == nil {
			err = serve(v)
		}
		switch {
		case status.Code(err) == codes.Unauthenticated:
			http.Redirect(w, r, signInURL(r), http.StatusSeeOther)
		case err != nil:
			code, message := explain(err)
			render(w, code, c.frame(v, failurePage(code, message)))
		}
	}
}

func (c *console) identify(v *visit) (err error) {
	s, ok := c.session(v.w, v.Request)
	if !ok {
		return status.Error(codes.Unauthenticated, "not signed in")
	}
	v.Request = v.WithContext(withBearer(v.Context(), s.Bearer))
	v.caller, err = c.identity.GetCaller(v.Context(), &remitv1.GetCallerRequest{})
	if err != nil {
		return err
	}
	held, err := c.authority.ListGrants(v.Context(), &remitv1.ListGrantsRequest{Principal: v.caller.GetPrincipal(), PageSize: maxAPIPage})
	for _, grant := range held.GetGrants() {
		v.rights = append(v.rights, grant.GetRights()...)
	}
	v.freezes = held.GetFreezes()
	return err
}

// signInURL leads back to the page that was asked for, or that held the form. It never sends a form again.
func signInURL(r *http.Request) string {
	next := r.URL
	if r.Method != http.MethodGet {
		next, _ = url.Parse(r.Referer())
		if next == nil {
			return "/signin"
		}
	}
	if next.RequestURI() == "/" {
		return "/signin"
	}
	return "/signin?next=" + url.QueryEscape(next.RequestURI())
}

func (c *console) show(read reader) http.Handler {
	return c.signedIn(func(v *visit) error {
		p, err := read(v)
		if err == nil {
			render(v.w, max(p.status, http.StatusOK), c.frame(v, p))
		}
		return err
	})
}

// submit shows a refusal on the form's own page, with what was typed.
func (c *console) submit(write writer, read reader) http.Handler {
	return c.signedIn(func(v *visit) error {
		if err := v.ParseForm(); err != nil {
			return invalid("the form could not be read: %v", err)
		}
		next, refusal := write(v)
		if refusal == nil {
			http.Redirect(v.w, v.Request, next, http.StatusSeeOther)
			return nil
		}
		p, err := read(v)
		if err != nil {
			return refusal
		}
		p.status, p.Problem = explain(refusal)
		render(v.w, p.status, c.frame(v, p))
		return nil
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
