package testbed

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit/remit/internal/openapi"
	"github.com/remit/remit/internal/tests/conntest"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Draft drafts operations from the document at a URL, and writes them into a new folder.
func Draft(t *testing.T, address string, operations ...string) (dir string, draft *openapi.Draft) {
	t.Helper()
	response, err := http.Get(address)
	conntest.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	conntest.Must(t, err)
	document, err := openapi.Parse(content, *response.Request.URL)
	conntest.Must(t, err)
	draft, err = document.Draft(openapi.Options{Operations: operations})
	conntest.Must(t, err)
	dir = t.TempDir()
	for name, content := range draft.Files {
		path := filepath.Join(dir, name)
		conntest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		conntest.Must(t, os.WriteFile(path, content, 0o644))
	}
	return dir, draft
}

// Approved has a draft's agent ask for an action, which must wait, and its approver approve it. It gives the intent's id.
func (b Example) Approved(action, params string) string {
	b.t.Helper()
	waiting := Is(b.t, b.As("agent").Propose(Asking(action, action, params)), remitv1.State_STATE_AWAITING_APPROVAL)
	return b.As("approver").Approve(waiting).GetId()
}
