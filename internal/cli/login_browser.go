package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/pkg/browser"

	"github.com/remit/remit/internal/identity"
)

// byBrowser signs in by authorization code, which the provider sends to a port on loopback (RFC 8252).
func (f *loginFlags) byBrowser(ctx context.Context, provider *identity.OAuth, aside *printer) (identity.Credential, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", f.port))
	if err != nil {
		return identity.Credential{}, fmt.Errorf("%w; give another --port, or --device", err)
	}
	flow, page := provider.Begin("http://" + listener.Addr().String() + "/callback")
	answers := make(chan url.Values, 1)
	callback := &http.Server{Handler: takeAnswer(flow.State, answers), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = callback.Serve(listener) }()
	defer func() {
		// The browser gets its page, but the spare connections that it opens hold nothing up.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = callback.Shutdown(ctx)
	}()

	aside.linef("Sign in at this address, or use --device if this machine has no browser:")
	aside.linef("%s", page)
	if !f.noBrowser {
		browser.Stdout = io.Discard
		browser.Stderr = io.Discard
		go func() { _ = browser.OpenURL(page) }() // the address is printed either way
	}
	select {
	case answer := <-answers:
		return provider.Finish(ctx, flow, answer)
	case <-ctx.Done():
		return identity.Credential{}, ctx.Err()
	}
}

// takeAnswer passes on the provider's answer. Any page can call this port, so others end nothing.
func takeAnswer(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that remit is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page. The terminal says whether you are signed in.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	}
}
