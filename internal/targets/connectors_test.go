package targets

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/httpconn"
)

func TestATargetThatIsNoLongerDeclaredOrUsedIsClosed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	declaring := func(digest string, names ...string) *bundle.Bundle {
		b := &bundle.Bundle{Digest: digest, Targets: map[string]connector.Target{}}
		for _, name := range names {
			b.Targets[name] = connector.Target{Name: name, Kind: &httpconn.Target{URL: server.URL}}
		}
		return b
	}
	read := func(c connector.Connector) error {
		_, err := c.Read(t.Context(), connector.Envelope{}, &httpconn.Request{Method: http.MethodGet, Path: "/"})
		return err
	}
	old := declaring("old", "kept", "pinned", "gone")
	active := declaring("active", "kept")
	var all connectors
	defer all.close()
	kept := all.get(old, old, "kept")
	pinned := all.get(old, old, "pinned")
	gone := all.get(old, old, "gone")

	all.prune(active)
	if err := read(gone); err != nil {
		t.Errorf("one that was just asked for: %v", err)
	}
	all.get(old, old, "pinned")
	all.prune(active)
	if err := errors.Join(read(kept), read(pinned)); err != nil {
		t.Errorf("those that are declared or in use: %v", err)
	}
	if err := read(gone); !errors.Is(err, connector.ErrClosed) {
		t.Errorf("one that is neither: %v", err)
	}
	if err := read(all.get(old, old, "gone")); err != nil {
		t.Errorf("when an old intent needs it again: %v", err)
	}
}
