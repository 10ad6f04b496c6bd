package audit_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/receipts"
)

// Release 1 wrote this log. It paid for a proposer whose groups had lapsed, for a sub-agent whose maker's
// token was days old, for a workflow whose name it put in lower case, and for a renamed principal's sub-agent.
func TestWhatRelease1DecidedAboutIdentityStillVerifies(t *testing.T) {
	t.Parallel()
	const folder = "testdata/release-1-identity/"
	keys := must(receipts.ParseKeys(string(must(os.ReadFile(folder + "verifier.key")))))
	f, err := audit.Verify(t.Context(), bytes.NewReader(must(os.ReadFile(folder+"log.jsonl"))), audit.Check{Keys: keys, Decisions: true})
	if err != nil || f.Attempts != 4 || f.AfterLapse != 1 {
		t.Fatalf("%+v, %v", f, err)
	}
}
