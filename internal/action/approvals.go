package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/durations"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/policy"
)

// MaxApprovers bounds the count of one requirement.
const MaxApprovers = 100

// requirements reads the members of a policy's approvals, and merges those on one group.
func requirements(members []any) ([]authority.Requirement, error) {
	var asked []authority.Requirement
	for _, member := range members {
		r, err := requirement(member)
		if err != nil {
			return nil, fmt.Errorf("approvals holds %s; %w", plaintext.Printable(string(canonical.Encode(member)), maxReasonRunes), err)
		}
		asked = append(asked, r)
	}
	return authority.NewNeeds(asked).Requirements(), nil
}

func requirement(member any) (r authority.Requirement, err error) {
	fields, _ := member.(map[string]any)
	r.Group, _ = fields["group"].(string)
	number, _ := fields["count"].(json.Number)
	count, err := canonical.Number(number).Int64()
	if checkName(r.Group, maxResourceBytes) != nil || err != nil || count < 1 || count > MaxApprovers {
		return r, fmt.Errorf(`each member must be {"group": NAME, "count": 1 to %d}`, MaxApprovers)
	}
	r.Count = int(count)
	if err := policy.CheckRequirementKeys(slices.Sorted(maps.Keys(fields))); err != nil {
		return r, err
	}
	if value, given := fields["reason"]; given {
		reason, isText := value.(string)
		if !isText {
			return r, errors.New("its reason must be a string")
		}
		r.Reason = plaintext.Printable(reason, maxReasonRunes)
	}
	if value, given := fields["signed"]; given {
		signed, isBoolean := value.(bool)
		if !isBoolean {
			return r, errors.New("its signed must be true or false")
		}
		r.Signed = signed
	}
	if value, given := fields["fallback"]; given {
		r.Fallback, err = fallback(value)
	}
	return r, err
}

func fallback(value any) (authority.Fallback, error) {
	fields, _ := value.(map[string]any)
	group, _ := fields["group"].(string)
	text, isText := fields["after"].(string)
	if len(fields) != 2 || !isText || checkName(group, maxResourceBytes) != nil {
		return authority.Fallback{}, policy.ErrFallbackShape
	}
	after, err := durations.Parse(text)
	if err != nil {
		return authority.Fallback{}, fmt.Errorf("fallback.after: %w", err)
	}
	return authority.Fallback{Group: group, After: after}, nil
}
