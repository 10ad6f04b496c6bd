package mcpdraft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
)

const (
	// RecordFile lies in the bundle's folder. Neither a bundle nor OPA reads a file of such a name.
	RecordFile = ".mcp-tools.lock"
	// MaxRecordBytes is far more than the record of a full bundle has.
	MaxRecordBytes = 128 << 20

	recordVersion = 1
)

// record holds what was last drafted, by target and then by tool.
type record struct {
	Version int                            `json:"version"`
	Targets map[string]map[string]*drafted `json:"targets"`
}

func newRecord(target string, tools []*tool) *record {
	byName := map[string]*drafted{}
	for _, t := range tools {
		byName[t.name] = &t.drafted
	}
	return &record{Version: recordVersion, Targets: map[string]map[string]*drafted{target: byName}}
}

// readRecord takes nil for a folder that has none.
func readRecord(content []byte) (*record, error) {
	r := &record{Version: recordVersion, Targets: map[string]map[string]*drafted{}}
	if content == nil {
		return r, nil
	}
	r.Version = 0
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // what is not text is not JSON either
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(r)
	hasNull := r.Targets == nil
	for _, tools := range r.Targets {
		hasNull = hasNull || tools == nil || slices.Contains(slices.Collect(maps.Values(tools)), nil)
	}
	if err != nil || hasNull || !json.Valid(text) || r.Version != recordVersion {
		return nil, fmt.Errorf("%s is damaged, or comes from a later release; restore it, or remove it to sync without a record", RecordFile)
	}
	return r, nil
}

// encode gives a line to each value, so that a change reads well in a diff.
func (r *record) encode() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	_ = encoder.Encode(r) // it holds only decoded JSON
	return out.Bytes()
}

// chooseTarget gives the wanted MCP target or, if none is named, the only one that can be meant.
func (r *record) chooseTarget(b *bundle.Bundle, wanted string) (string, error) {
	var all, recorded []string
	for _, name := range slices.Sorted(maps.Keys(b.Targets)) {
		if _, isMCP := b.Targets[name].Kind.(*mcpconn.Target); !isMCP {
			continue
		}
		all = append(all, name)
		if r.Targets[name] != nil {
			recorded = append(recorded, name)
		}
	}
	switch {
	case len(all) == 0:
		return "", errors.New("the bundle has no MCP target")
	case slices.Contains(all, wanted):
		return wanted, nil
	case wanted == "" && len(all) == 1:
		return all[0], nil
	case wanted == "" && len(recorded) == 1:
		return recorded[0], nil
	}
	return "", fmt.Errorf("name one of the bundle's MCP targets with --target: %s", strings.Join(all, ", "))
}

// followRename gives a target the record of one that is no longer declared, if their tools say that it is the same.
func (r *record) followRename(b *bundle.Bundle, target string, called map[string][]string) {
	for _, old := range slices.Sorted(maps.Keys(r.Targets)) {
		_, declared := b.Targets[old]
		shared := 0
		for tool := range called {
			if r.Targets[old][tool] != nil {
				shared++
			}
		}
		if !declared && r.Targets[target] == nil && 2*shared > len(called) {
			r.Targets[target] = r.Targets[old]
			delete(r.Targets, old)
		}
	}
}
