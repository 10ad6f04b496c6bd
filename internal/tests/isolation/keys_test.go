package isolation

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
)

// naming is a key that names a declaration: where the full folder has it, and others' names that it must not take.
type naming struct {
	at    string
	taken []any
}

var (
	targets    = []any{"payroll.bank", "core.bank"}
	actions    = []any{"payroll.xpay", "core.pay"}
	topologies = []any{"payroll.xreading", "core.reading"}
	artefacts  = []any{"payroll.xnote", "core.note"}
	// A team may name the root's principals and groups.
	principals = []any{"payroll.agent", "group:payroll.xclerks"}
)

const review = "topologies/billing.review/"

var namings = map[string]naming{
	"actions.*.target":                   {"actions/billing.pay/target", targets},
	"actions.*.policy":                   {"actions/billing.pay/policy", []any{"wages", "roots", "remit"}},
	"actions.*.facts.*.target":           {"actions/billing.pay/facts/open/target", targets},
	"actions.*.undo.action":              {"actions/billing.pay/undo/action", actions},
	"actions.*.requires.*.action":        {"actions/billing.refund/requires/paid/action", actions},
	"actions.*.evidence.topology":        {"actions/billing.cite/evidence/topology", topologies},
	"grants.*.to":                        {"grants/billing.pays/to", principals},
	"grants.*.teams":                     {"grants/billing.pays/teams", []any{"payroll"}},
	"grants.*.actions":                   {"grants/billing.pays/actions", append(slices.Clone(actions), "payroll.*", "*.pay", "remit.*", "billing*")},
	"grants.*.budgets.over.group":        {"grants/billing.pays/budgets/over/group", []any{"payroll.xclerks"}},
	"notify.*.target":                    {"notify/billing.hook/target", targets},
	"principals.*.groups":                {"principals/billing.clerk/groups", []any{"security", "payroll.xclerks", "new"}},
	"principals.*.aliases":               {"principals/billing.clerk/aliases", []any{"someone", "billing.other"}},
	"topologies.*.opened_by":             {review + "opened_by", principals},
	"topologies.*.routes.*.by":           {review + "routes/doubt/by", principals},
	"topologies.*.tasks.*.by":            {review + "tasks/legal/by", principals},
	"topologies.*.tasks.*.makes":         {review + "tasks/legal/makes", artefacts},
	"topologies.*.tasks.*.uses":          {review + "tasks/second/uses", topologies},
	"topologies.*.tasks.*.effect":        {review + "tasks/refund/effect", actions},
	"topologies.*.tasks.*.needs.carries": {review + "tasks/part/needs/carries", artefacts},
	"topologies.*.tasks.*.needs.via":     {review + "tasks/rival/needs/via", append(slices.Clone(actions), "payroll.pays")},
}

// rootOnly are the sections that a folder cannot have, with something that the root could write there.
var rootOnly = mapping{
	"teams":     mapping{"billing": mapping{"secrets": "*"}},
	"issuers":   mapping{"billing.sso": mapping{"url": "https://own.example.com", "audience": "a", "kind": "human"}},
	"units":     mapping{"billing.points": mapping{"decimals": 1}},
	"witnesses": mapping{"billing.witness": mapping{"url": "https://own.example.com", "key": "a"}},
	"changes":   mapping{"deadline": "1h"},
}

// inert says of each other key that takes text why it reaches nothing outside the team.
var inert = map[string]string{
	"a part of a request to the team's own target": `
		actions.*.call.content_type actions.*.call.form_lists actions.*.call.method actions.*.call.path actions.*.call.sql actions.*.call.tool
		actions.*.facts.*.content_type actions.*.facts.*.form_lists actions.*.facts.*.method actions.*.facts.*.path actions.*.facts.*.sql actions.*.facts.*.tool
		actions.*.inventory.content_type actions.*.inventory.form_lists actions.*.inventory.method actions.*.inventory.path actions.*.inventory.sql actions.*.inventory.tool
		actions.*.readback.content_type actions.*.readback.form_lists actions.*.readback.method actions.*.readback.path actions.*.readback.sql actions.*.readback.tool
		actions.*.recovery.fence.content_type actions.*.recovery.fence.form_lists actions.*.recovery.fence.method actions.*.recovery.fence.path
		actions.*.recovery.fence.sql actions.*.recovery.fence.tool notify.*.path`,
	"a schema, which fetches nothing":            `actions.*.params.* artefacts.*.schema.*`,
	"words, or the names of params and states":   `actions.*.description actions.*.readback.ignores notify.*.states topologies.*.tasks.*.sources`,
	"it only narrows or labels the team's own":   `actions.*.unit grants.*.budgets.unit grants.*.budgets.zone grants.*.purposes grants.*.resources`,
	"a claim about rights, which grants nothing": `topologies.*.effects.*.*`,
	"Rego, which is compiled with the team's":    `topologies.*.routes.*.when`,
	"a task or a field of the same topology": `
		topologies.*.output topologies.*.routes.*.after topologies.*.routes.*.wakes topologies.*.tasks.*.needs topologies.*.tasks.*.needs.kind
		topologies.*.tasks.*.needs.task topologies.*.tasks.*.gather.partial topologies.*.tasks.*.gather.merge.items
		topologies.*.tasks.*.gather.merge.order_by topologies.*.tasks.*.gather.merge.unique_by`,
}

type schema struct {
	Type                 any
	Description          string
	Enum                 []any
	AnyOf                []schema
	Items                *schema
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
}

// textKeys lists the keys that take free text. Numbers, durations, choices and expressions can name nothing
// but the team's own Rego and data.
func (s schema) textKeys(path string) (keys []string) {
	below := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	for _, choice := range s.AnyOf {
		keys = append(keys, choice.textKeys(path)...)
	}
	if s.Items != nil {
		keys = append(keys, s.Items.textKeys(path)...)
	}
	for key, property := range s.Properties {
		keys = append(keys, property.textKeys(below(key))...)
	}
	var entry schema
	if json.Unmarshal(s.AdditionalProperties, &entry) == nil {
		keys = append(keys, entry.textKeys(below("*"))...)
	}
	types, _ := s.Type.([]any)
	isText := s.Type == nil || s.Type == "string" || len(types) > 0 && types[0] == "string"
	if isText && s.AnyOf == nil && s.Enum == nil && s.Description == "" {
		keys = append(keys, path)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func allTextKeys() []string {
	var s schema
	must(0, json.Unmarshal(bundle.Schemas()["bundle"], &s))
	return s.textKeys("")
}

func TestEveryKeyOfABundleHasBeenConsidered(t *testing.T) {
	considered := slices.Collect(maps.Keys(namings))
	for _, keys := range inert {
		considered = append(considered, strings.Fields(keys)...)
	}
	keys := allTextKeys()
	for _, key := range keys {
		// Each key of a target is tried below, and the tests of package kinds ask what it dials.
		section, _, _ := strings.Cut(key, ".")
		if rootOnly[section] == nil && section != "targets" && !slices.Contains(considered, key) {
			t.Errorf("could %s name or read something of another team's? List it in namings or in inert", key)
		}
	}
	for _, key := range considered {
		if !slices.Contains(keys, key) {
			t.Errorf("there is no key %s", key)
		}
	}
}

// refusal checks an edit of the full folder against the others, and wants an error in that folder.
func refusal(t *testing.T, base *bundle.Bundle, path string, value any) string {
	t.Helper()
	folder := full()
	set(folder, path, value)
	files, _, err := base.Compose(bundle.Change{Team: "billing", Files: filesOf(folder)})
	if err == nil {
		_, err = bundle.Check(files, base)
	}
	if err == nil || !strings.HasPrefix(err.Error(), "teams/billing/") {
		t.Errorf("%s: %v gives %v", path, value, err)
		return ""
	}
	return err.Error()
}

func TestP14NoKeyNamesWhatIsAnothersOrReadsTheirSecrets(t *testing.T) {
	t.Parallel()
	base := must(check(t, filesOf(full())))
	for _, n := range namings {
		for _, name := range n.taken {
			refusal(t, base, n.at, name)
		}
	}
	for section, value := range rootOnly {
		if got := refusal(t, base, section, value); !strings.Contains(got, "only the root declares") {
			t.Errorf("%s gives %s", section, got)
		}
	}
	for section, declarations := range full() {
		for _, declaration := range declarations.(mapping) {
			for _, name := range []string{"new", "payroll.new", "Billing.new", "billing", "billing.", "billing.a@example.com"} {
				refusal(t, base, section+"/"+name, declaration)
			}
			break
		}
	}
	refusal(t, base, "grants/billing.pays/rights", "administer")
	refusal(t, base, "targets/billing.tool/mcp/command", "sh")
	refusal(t, base, "targets/billing.bank/http/url", "https://payroll.example.com")
	for _, key := range allTextKeys() {
		within, ofTarget := strings.CutPrefix(key, "targets.*.")
		if !ofTarget {
			continue
		}
		path := "targets/billing.new/" + strings.NewReplacer(".", "/", "*", "Name").Replace(within)
		for _, secret := range []string{"${PAYROLL_TOKEN}", "${file:/run/secrets/payroll}"} {
			if got := refusal(t, base, path, "a"+secret); !strings.Contains(got, "may not read "+secret) {
				t.Errorf("%s gives %s", key, got)
			}
		}
	}
}
