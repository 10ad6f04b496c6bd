package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest document.
const MaxBytes = 32 << 20

// maxExpanded bounds the text that YAML's aliases stand for, counting aliasCost for each value.
const (
	maxExpanded = 8 * MaxBytes
	aliasCost   = 16
)

// decode reads JSON or YAML as JSON values.
func decode(content []byte) (value any, err error) {
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	// The YAML library refuses some JSON, such as an escaped surrogate pair.
	if json.Valid(text) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&value)
		return value, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("it is neither JSON nor YAML: %w", err)
	}
	if len(root.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	reader := yamlReader{anchors: map[*yaml.Node]anchor{}}
	return reader.value(root.Content[0])
}

// yamlReader keeps keys such as 200, and dates, as text. An alias shares its anchor's value.
type yamlReader struct {
	anchors  map[*yaml.Node]anchor
	expanded int
}

type anchor struct {
	value any
	size  int
}

func (r *yamlReader) value(node *yaml.Node) (value any, err error) {
	before := r.expanded
	r.expanded += aliasCost + len(node.Value)
	switch node.Kind {
	case yaml.AliasNode:
		value, err = r.alias(node)
	case yaml.MappingNode:
		value, err = r.mapping(node)
	case yaml.SequenceNode:
		value, err = r.sequence(node)
	default:
		value = scalar(node)
	}
	if node.Anchor != "" {
		r.anchors[node] = anchor{value, r.expanded - before}
	}
	return value, err
}

func (r *yamlReader) alias(node *yaml.Node) (any, error) {
	found, complete := r.anchors[node.Alias]
	if !complete {
		return nil, fmt.Errorf("line %d: an alias stands inside its own anchor, or names a key", node.Line)
	}
	r.expanded += found.size
	if r.expanded > maxExpanded {
		return nil, fmt.Errorf("with its aliases expanded, it is larger than %d MiB", maxExpanded>>20)
	}
	return found.value, nil
}

func (r *yamlReader) sequence(node *yaml.Node) ([]any, error) {
	list := make([]any, 0, len(node.Content))
	for _, child := range node.Content {
		item, err := r.value(child)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func (r *yamlReader) mapping(node *yaml.Node) (object, error) {
	fields := make(object, len(node.Content)/2)
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		r.expanded += len(pair[0].Value)
		value, err := r.value(pair[1])
		if err != nil {
			return nil, err
		}
		if pair[0].Tag == "!!merge" {
			merged = append(asList(value), value)
		} else {
			fields[pair[0].Value] = value
		}
	}
	for _, source := range merged {
		for key, value := range asObject(source) {
			if _, set := fields[key]; !set {
				fields[key] = value
			}
		}
	}
	return fields, nil
}

func scalar(node *yaml.Node) any {
	switch node.Tag {
	case "!!null":
		return nil
	case "!!bool":
		return node.Value == "true" || node.Value == "True" || node.Value == "TRUE"
	case "!!int", "!!float":
		// What JSON would not take for a number, such as 007, was more likely meant as text.
		if json.Valid([]byte(node.Value)) {
			return json.Number(node.Value)
		}
	}
	return node.Value
}
