package httpconn

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/plaintext"
)

// listStyle is how a form or a query writes a list.
type listStyle string

const (
	indexedKeys  listStyle = "brackets" // a[0]=x&a[1]=y, which is also what the empty style means
	repeatedKeys listStyle = "repeat"   // a=x&a=y
)

// encodeForm writes nested values with brackets, as Stripe reads them: metadata[k]=v and items[0][id]=x.
// Null, and an empty list or object, give no pair.
func encodeForm(fields map[string]any, lists listStyle) (string, error) {
	pairs, err := lists.appendPairs(nil, "", fields)
	return strings.Join(pairs, "&"), err
}

func (lists listStyle) appendPairs(pairs []string, name string, value any) (_ []string, err error) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// A server decodes the name before it looks for brackets, so escaping would not keep such a key in its place.
			if key == "" || name != "" && strings.ContainsAny(key, "[]") {
				return nil, fmt.Errorf("a key in a form cannot be empty, and a nested one cannot hold a bracket: %q", plaintext.Printable(key, 64))
			}
			inner := url.QueryEscape(key)
			if name != "" {
				inner = name + "[" + inner + "]"
			}
			pairs, err = lists.appendPairs(pairs, inner, value[key])
			if err != nil {
				return nil, err
			}
		}
	case []any:
		for i, item := range value {
			inner := fmt.Sprintf("%s[%d]", name, i)
			// Only an index can say which fields belong to one item.
			if _, simple := canonical.Text(item); simple && lists == repeatedKeys {
				inner = name
			}
			pairs, err = lists.appendPairs(pairs, inner, item)
			if err != nil {
				return nil, err
			}
		}
	default:
		if text, ok := canonical.Text(value); ok {
			pairs = append(pairs, name+"="+url.QueryEscape(text))
		}
	}
	return pairs, nil
}
