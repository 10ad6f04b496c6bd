package kinds

import (
	"reflect"
	"slices"

	"github.com/remit/remit/internal/connector"
)

// Key is a key that a kind adds to bundles.
type Key struct {
	Name string
	// Type is what its value is decoded into.
	Type reflect.Type
	// CallOnly and Elsewhere are the tags of a request's key, which connector.Keys explains.
	CallOnly  bool
	Elsewhere string

	field int
}

// TargetKeys has a key for each kind. A target is declared with exactly one of them.
func TargetKeys() []Key {
	var keys []Key
	for _, kind := range All {
		keys = append(keys, Key{Name: kind.Traits().BundleKey, Type: reflect.TypeOf(kind)})
	}
	return keys
}

// CallKeys are the keys that an action's call can have, under one kind or another.
func CallKeys() []Key {
	var keys []Key
	for _, kind := range All {
		for _, key := range KeysOf(kind) {
			if !Has(keys, key.Name) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// RequestKeys are those of CallKeys that any request can have.
func RequestKeys() []Key {
	return slices.DeleteFunc(CallKeys(), func(key Key) bool { return key.CallOnly })
}

// Has reports whether one of the keys has the name.
func Has(keys []Key, name string) bool {
	return slices.ContainsFunc(keys, func(key Key) bool { return key.Name == name })
}

// KeysOf lists the keys of one kind's requests.
func KeysOf(kind connector.Kind) []Key {
	var keys []Key
	fields := reflect.TypeOf(kind.NewKeys()).Elem()
	for i := range fields.NumField() {
		field := fields.Field(i)
		if !field.IsExported() {
			continue
		}
		keys = append(keys, Key{
			Name:      field.Tag.Get("yaml"),
			Type:      field.Type,
			CallOnly:  field.Tag.Get("only") == "call",
			Elsewhere: field.Tag.Get("elsewhere"),
			field:     i,
		})
	}
	return keys
}

// Fill gives a kind those of a request's keys that are its own. Each value has the Type of its Key.
func Fill(kind connector.Kind, written map[string]any) connector.Keys {
	keys := kind.NewKeys()
	for _, key := range KeysOf(kind) {
		if value, ok := written[key.Name]; ok {
			reflect.ValueOf(keys).Elem().Field(key.field).Set(reflect.ValueOf(value))
		}
	}
	return keys
}
