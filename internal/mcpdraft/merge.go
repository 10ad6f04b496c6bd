package mcpdraft

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/yamltext"
)

// absent stands for a key that is not there, which is not the same as null.
type absent struct{}

func valueAt(fields object, key string) any {
	value, ok := fields[key]
	if !ok {
		return absent{}
	}
	return value
}

func same(a, b any) bool { return (a == absent{}) == (b == absent{}) && yamltext.Equal(a, b) }

func keysOf(objects ...object) (keys []string) {
	for _, fields := range objects {
		keys = slices.AppendSeq(keys, maps.Keys(fields))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Difference is one value that has changed. Before is left out for a new value, and After for one that is gone.
type Difference struct {
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

func differences(path string, before, after any) (found []Difference) {
	oldFields, wasObject := before.(object)
	newFields, isObject := after.(object)
	if wasObject && isObject {
		for _, key := range keysOf(oldFields, newFields) {
			found = append(found, differences(below(path, key), valueAt(oldFields, key), valueAt(newFields, key))...)
		}
		return found
	}
	if same(before, after) {
		return nil
	}
	return []Difference{{Path: path, Before: encode(before), After: encode(after)}}
}

func encode(value any) json.RawMessage {
	if value == (absent{}) {
		return nil
	}
	return canonical.Encode(value)
}

func below(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// merger joins what the operator and the server have each made of the last draft.
type merger struct {
	// conflicts are the paths at which both made a change. There the operator's stands.
	conflicts []string
}

func (m *merger) merge(path string, base, operator, server any) any {
	switch {
	case same(base, server), same(operator, server):
		return operator
	case same(base, operator):
		return server
	}
	baseFields, _ := base.(object)
	operatorFields, _ := operator.(object)
	serverFields, _ := server.(object)
	if operatorFields != nil && serverFields != nil && !dropsEditedDefinition(baseFields, operatorFields, serverFields) {
		merged := object{}
		for _, key := range keysOf(operatorFields, serverFields) {
			value := m.merge(below(path, key), valueAt(baseFields, key), valueAt(operatorFields, key), valueAt(serverFields, key))
			if value != (absent{}) {
				merged[key] = value
			}
		}
		return merged
	}
	if strings.HasSuffix(path, ".required") && isNames(base) && isNames(operator) && isNames(server) {
		return mergeNames(base, operator, server)
	}
	m.conflicts = append(m.conflicts, path)
	return operator
}

// dropsEditedDefinition reports that the server no longer has an entry of $defs that the operator has changed.
// Following the server's new references would then go around the operator's limits.
func dropsEditedDefinition(base, operator, server object) bool {
	drafted, _ := base["$defs"].(object)
	edited, _ := operator["$defs"].(object)
	served, _ := server["$defs"].(object)
	for name, definition := range drafted {
		if served[name] == nil && edited[name] != nil && !same(definition, edited[name]) {
			return true
		}
	}
	return false
}

func isNames(value any) bool {
	names, isList := value.([]any)
	return value == absent{} || isList && !slices.ContainsFunc(names, func(name any) bool {
		_, isText := name.(string)
		return !isText
	})
}

// mergeNames takes each addition and each removal from either side.
func mergeNames(base, operator, server any) any {
	drafted, _ := base.([]any)
	edited, _ := operator.([]any)
	served, _ := server.([]any)
	merged := slices.DeleteFunc(slices.Clone(edited), func(name any) bool { return slices.Contains(drafted, name) && !slices.Contains(served, name) })
	for _, name := range served {
		if !slices.Contains(drafted, name) && !slices.Contains(edited, name) {
			merged = append(merged, name)
		}
	}
	if len(merged) == 0 {
		return absent{}
	}
	return merged
}
