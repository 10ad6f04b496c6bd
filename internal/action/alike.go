package action

import (
	"encoding/json"
	"reflect"
	"strings"
)

// DerivesLike reports whether o, which may be nil, is sure to make the same of any params and facts,
// up to the policy. An expression that mentions data may read Rego that differs.
func (a *Action) DerivesLike(o *Action) bool {
	if o == nil || !reflect.DeepEqual(a.Spec, o.Spec) {
		return false
	}
	spec := a.Spec
	expressions, err := json.Marshal([]Source{spec.Summary, spec.Resource, spec.Amount, spec.UnitFrom, spec.OncePer})
	call, callErr := json.Marshal(spec.Call)
	return err == nil && callErr == nil && !strings.Contains(string(expressions)+string(call), "data")
}
