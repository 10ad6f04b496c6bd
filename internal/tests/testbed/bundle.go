package testbed

import (
	"bytes"
	_ "embed" // the bundle
	"testing"

	"github.com/remit/remit/internal/bundle"
)

var (
	//go:embed bundle.yaml
	baseYAML []byte
	//go:embed bundle.rego
	baseRego []byte
)

// Edit changes the bundle that a test starts from.
type Edit func(testing.TB, bundle.Files)

// Bundle is the payments bundle with edits. Unedited, its action declares no guarantee.
func Bundle(t testing.TB, edits ...Edit) bundle.Files {
	t.Helper()
	return edited(t, bundle.Files{"remit.yaml": baseYAML, "payments.rego": baseRego}, edits)
}

// Replace changes text that stands exactly once in the bundle.
func Replace(old, replacement string) Edit {
	return func(t testing.TB, files bundle.Files) {
		t.Helper()
		found := 0
		for path, content := range files {
			found += bytes.Count(content, []byte(old))
			files[path] = bytes.ReplaceAll(content, []byte(old), []byte(replacement))
		}
		if found != 1 {
			t.Fatalf("%q stands %d times in the bundle, not once", old, found)
		}
	}
}

// File adds or replaces a file.
func File(path, content string) Edit {
	return func(_ testing.TB, files bundle.Files) { files[path] = []byte(content) }
}

// Recovery replaces the action's recovery with these keys.
func Recovery(keys string) Edit { return Replace("recovery: {attempts: 3}", "recovery: {"+keys+"}") }

// Fence is the key of Recovery that uses the bank's fence.
const Fence = `fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}`

// Timeout replaces the target's timeout, which is otherwise too long for a test to wait out.
func Timeout(d string) Edit { return Replace("timeout: 20s", "timeout: "+d) }

// Budgets replaces the payer's budgets.
func Budgets(list string) Edit { return Replace("[{unit: EUR, amount: 5000000, per: total}]", list) }
