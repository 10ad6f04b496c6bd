package schemaform

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
)

// Option is one answer of a choice.
type Option struct {
	// Value is what the form sends: a plain string as it is, and anything else as JSON.
	Value, Label string

	json json.RawMessage
}

// ChoiceOf offers some texts.
func ChoiceOf(texts []string) *Field {
	f := &Field{Kind: Choice}
	for _, text := range texts {
		f.Options = append(f.Options, optionOf(text, ""))
	}
	return f
}

func optionsOf(s resolved) []Option {
	var options []Option
	switch {
	case s.Enum != nil:
		for _, value := range s.Enum.Values {
			options = append(options, optionOf(value, ""))
		}
	case s.Const != nil:
		options = []Option{optionOf(*s.Const, "")}
	case s.typeName == "boolean":
		options = []Option{optionOf(true, ""), optionOf(false, "")}
	default:
		for _, branch := range slices.Concat(s.OneOf, s.AnyOf) {
			if branch.Const == nil {
				return nil
			}
			options = append(options, optionOf(*branch.Const, branch.Title))
		}
	}
	return options
}

// plainText comes back from a browser as it went out.
var plainText = regexp.MustCompile(`^[\pL\pN]([\pL\pN _.:/@+-]*[\pL\pN])?$`)

var literalLabels = map[string]string{"true": "Yes", "false": "No", "null": "None", `""`: "(empty)"}

// optionOf takes a value of decoded JSON.
func optionOf(value any, title string) Option {
	encoded, _ := json.Marshal(value) // it was JSON before
	text, _ := value.(string)
	o := Option{Value: string(encoded), json: encoded}
	o.Label = cmp.Or(title, text, literalLabels[o.Value], o.Value)
	// The text "1" keeps its quotes, or it would be the same as the number.
	if plainText.MatchString(text) && !json.Valid([]byte(text)) {
		o.Value = text
	}
	return o
}
