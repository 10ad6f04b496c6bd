package bundle

import (
	"reflect"
	"strings"

	"github.com/remit/remit/internal/connector/kinds"
)

// field is a key of a struct. Its tag may end in ",required", or in ",nonzero" where zero stands for the default.
type field struct {
	key               string
	valueType         reflect.Type
	required, nonzero bool
	// index leads to the struct's field. With inMap, that is a map which holds the value under the key.
	index []int
	inMap bool
}

// kindKeys are the keys that the kinds of target bring. A map that is tagged `keys:"request"`, say,
// holds those of a request, which are written beside the struct's own.
var kindKeys = map[string]func() []kinds.Key{
	"target":  kinds.TargetKeys,
	"call":    kinds.CallKeys,
	"request": kinds.RequestKeys,
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key, option, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" {
			fields = append(fields, field{key: key, valueType: f.Type, required: option == "required", nonzero: option == "nonzero", index: f.Index})
		}
		if keys := kindKeys[f.Tag.Get("keys")]; keys != nil {
			for _, key := range keys() {
				fields = append(fields, field{key: key.Name, valueType: key.Type, index: f.Index, inMap: true})
			}
		}
	}
	return fields
}

// set stores a value in a struct. A map does not hold zero, which means that the key was left out.
func (f field) set(into, value reflect.Value) {
	holder := into.FieldByIndex(f.index)
	switch {
	case !f.inMap:
		holder.Set(value)
	case !value.IsZero():
		if holder.IsNil() {
			holder.Set(reflect.MakeMap(holder.Type()))
		}
		holder.SetMapIndex(reflect.ValueOf(f.key), value)
	}
}
