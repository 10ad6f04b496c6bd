package connector

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Credential is one way in which a request shows who sent it.
type Credential interface {
	// Present adds the credential to a request that is about to leave. It is asked at every call. It must
	// read each secret through use, or pass it to use.Hide.
	Present(ctx context.Context, use *Use, request Outgoing) error
}

// Outgoing is a request as a credential sees it.
type Outgoing struct {
	// Header is the HTTP headers or the gRPC metadata, which a credential adds to.
	Header http.Header
	// IntentID and Body are for a signature. They are set only where one can be declared.
	IntentID, Body string
}

// Present adds credentials to a request, in order. A connector calls it before it writes anything, so
// an error means that the request was never sent. The error holds no credential.
func (u *Use) Present(ctx context.Context, request Outgoing, credentials ...Credential) error {
	for _, credential := range credentials {
		if err := credential.Present(ctx, u, request); err != nil {
			return u.Error(err)
		}
	}
	return nil
}

// Headers are the headers or the metadata that a target declares.
type Headers map[string]string

// Present adds each header that the request lacks.
func (h Headers) Present(_ context.Context, use *Use, request Outgoing) error {
	for name, text := range h {
		value, err := use.Header(name, text)
		if err != nil {
			return err
		}
		// Only gRPC's binary metadata may hold one.
		if strings.ContainsAny(value, "\r\n") && !strings.HasSuffix(strings.ToLower(name), "-bin") {
			return fmt.Errorf("header %s: its value holds a line break; if it comes from a file, save that as one line, with no blank line after it", name)
		}
		DefaultHeader(request.Header, name, value)
	}
	return nil
}

// BasicAuth is the user and password in a target's URL. With no user it adds nothing.
type BasicAuth struct{ User *url.Userinfo }

// Present adds an Authorization header if the request lacks one.
func (b BasicAuth) Present(_ context.Context, use *Use, request Outgoing) error {
	if b.User == nil {
		return nil
	}
	pair := basicPair(b.User)
	use.Hide(pair)
	DefaultHeader(request.Header, "Authorization", "Basic "+pair)
	return nil
}

// DefaultHeader sets a header unless it is set already.
func DefaultHeader(header http.Header, name, value string) {
	if header.Get(name) == "" {
		header.Set(name, value)
	}
}
