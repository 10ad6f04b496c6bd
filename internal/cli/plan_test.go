package cli

import (
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// Whoever can sign in as a principal has its rights, so this changes who may do what with no grant touched.
func TestPlanFailsCIForAnEditOfWhoSignsIn(t *testing.T) {
	issuer := testbed.File("issuers.yaml", "issuers:\n  corp: {url: 'https://id.example.com', audience: remit, kind: human, domains: [example.com]}\n")
	sh := devShell(t, issuer)
	sh.writeCandidate(issuer, testbed.Replace("Pay one invoice.", "Pays an invoice."))
	sh.run(exitOK, "plan next --exit-code --as operator")

	sh.writeCandidate(issuer, testbed.Replace("[example.com]", "[example.com, example.org]"))
	sh.run(exitChanges, "plan next --exit-code --as operator").says("issuer corp", "example.org")
	sh.run(exitOK, "plan next --as operator")

	sh.writeCandidate(issuer, testbed.Replace("operator: {kind: human}", "operator: {kind: human, aliases: [eve@example.com]}"))
	sh.run(exitChanges, "plan next --exit-code --as operator").says("eve@example.com")
}
