package isolation

import (
	"fmt"
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "") }

// mostly keeps to what a team may write, often enough that many folders load.
func mostly[T any](t *rapid.T, allowed []T, forbidden ...T) T {
	if rapid.Uint8().Draw(t, "")%16 == 13 {
		return oneOf(t, forbidden...)
	}
	return oneOf(t, allowed...)
}

func ownName(t *rapid.T) string {
	name := rapid.StringMatching(`[a-zA-Z0-9][a-z._+-]{0,6}`).Draw(t, "")
	return mostly(t, []string{"billing." + name, "billing.payroll." + name, "billing.remit.apply_bundle"},
		name, "payroll."+name, "payroll.pay", "payroll.agent", "payroll.pays", "payroll.bank", "core.pay", "operator", "guard", "remit.apply_bundle", "BILLING."+name)
}

func grant(t *rapid.T) mapping {
	rights := slices.DeleteFunc(slices.Clone(authority.Rights), func(r authority.Right) bool { return r == authority.Administer })
	g := mapping{
		"to": mostly(t, []string{"billing.agent", "stranger", "payroll-admin", "payroll-approver", "core.agent", "guard", "group:security", "group:payroll-approvers", "group:any"},
			"payroll.agent", "group:payroll.xclerks"),
		"rights":    append(rapid.SliceOfN(rapid.SampledFrom(rights), 0, 4).Draw(t, ""), mostly(t, rights, authority.Administer)),
		"actions":   mostly(t, []string{"*", "billing.*", "billing.*pay"}, "payroll.pay", "payroll.*", "*.pay", "**", "remit.*", "core.*", "billing*"),
		"resources": oneOf(t, "*", "*", "account/payroll", "bundle/*"),
	}
	if oneOf(t, false, false, true) {
		g["budgets"] = mapping{"count": oneOf(t, 0, 1), "per": "total"}
	}
	return g
}

var regos = []string{
	"package remit\n\ndeny contains \"billing says no\" if true\n",
	"package remit\n\napprovals contains {\"group\": \"billing.clerks\", \"count\": 1} if true\n",
	"package remit\n\nallow := true\n",
	"package payments\n\ndeny contains \"billing says no\" if true\n",
	"package wages\n\nallow := false\n",
	"package changes\n\ndeny contains \"never\" if true\n",
	"package sanctioned\n\nall := []\n",
}

// folder draws the full folder with up to four changes, each of which would matter to others in one shared bundle.
func folder(t *rapid.T) bundle.Files {
	declared := full()
	more := bundle.Files{}
	for i := range rapid.IntRange(1, 4).Draw(t, "changes") {
		switch oneOf(t, "grant", "grant", "grant", "principal", "copy", "target", "rego", "rego", "data", "key", "file") {
		case "grant":
			// Its topologies would otherwise have to claim each right.
			delete(declared, "topologies")
			delete(declared["actions"].(mapping), "billing.cite")
			set(declared, "grants/"+ownName(t), grant(t))
		case "principal":
			set(declared, "principals/"+ownName(t), mapping{"kind": "human", "groups": mostly(t, []string{"billing.clerks", "billing.security"}, "security", "payroll-approvers")})
		case "copy":
			section := oneOf(t, "actions", "notify", "artefacts", "targets")
			originals := full()[section].(mapping)
			set(declared, section+"/"+ownName(t), originals[slices.Max(slices.Collect(maps.Keys(originals)))])
		case "target":
			set(declared, "targets/billing.bank/rate", "1/h")
			set(declared, "targets/billing.bank/http/headers/X-Key", mostly(t, []string{"${BILLING_KEY}"}, "${PAYROLL_TOKEN}", "${CORE_TOKEN}"))
		case "rego":
			more[fmt.Sprint(oneOf(t, "guardrails", "teams/payroll/payments", "rules"), i, ".rego")] = []byte(oneOf(t, regos...))
		case "data":
			more[oneOf(t, "data/sanctioned.json", "data/salaries.json", "teams/payroll/data/salaries.json", "sanctioned/data.json")] = []byte(oneOf(t, `[]`, `["acme"]`))
		case "key":
			n := namings[oneOf(t, slices.Sorted(maps.Keys(namings))...)]
			set(declared, n.at, oneOf(t, n.taken...))
		case "file":
			more[mostly(t, []string{".manifest", "tests/notes.json"}, "../payroll/more.rego", "/remit.yaml")] = []byte(`{"rego_version": 1, "roots": ["payments"]}`)
		}
	}
	files := filesOf(declared)
	maps.Copy(files, more)
	return files
}
