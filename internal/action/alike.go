package action

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// DerivesLike reports whether o, which may be nil, is sure to make the same of any params and facts,
// up to the policy. An expression that mentions data or money may read Rego or units that differ.
func (a *Action) DerivesLike(o *Action) bool {
	if o == nil || !reflect.DeepEqual(a.Spec, o.Spec) {
		return false
	}
	spec := a.Spec
	// Other units make money.format write another summary, but cannot make it fail.
	summary := Source(strings.ReplaceAll(string(spec.Summary), "money.format(", "("))
	derived := slices.AppendSeq([]Source{summary, spec.Resource, spec.Amount, spec.UnitFrom, spec.OncePer}, maps.Values(spec.Fields))
	expressions, err := json.Marshal(derived)
	call, callErr := json.Marshal(spec.Call)
	sources := string(expressions) + string(call)
	return err == nil && callErr == nil && !strings.Contains(sources, "data") && !strings.Contains(sources, "money.")
}
