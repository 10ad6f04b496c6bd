package httpconn

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// syntax is a kind of text in which a value could leave its place.
type syntax struct {
	// suffix ends its media types.
	suffix string
	// special holds the characters that have a meaning in it. Any document that has a structure has one of marks.
	special, marks string
	// outline is a document without its values.
	outline func(document string) (string, error)
	advice  string
}

var syntaxes = []syntax{
	{"xml", `<>&"'`, "<", xmlOutline, "a value would change the XML around it; pass text through xml.escape"},
	{"json", "{}[],:\"\\", "{[", jsonOutline, "a value would change the JSON around it; build it with the key json"},
	{formType, "&=", "=", formOutline, "a value would change the form around it; build it with the key form"},
}

func (s syntax) defuse(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(s.special, r) {
			return '_'
		}
		return r
	}, text)
}

// checkMarkup refuses a body of text in which a value has left its place. However the expression puts the
// body together, it must have the same outline as it has when no value holds a special character.
func (b *body) checkMarkup(ctx context.Context, scope *policy.Scope, r *Request) error {
	mediaType, _, _ := strings.Cut(strings.ToLower(r.ContentType), ";")
	i := slices.IndexFunc(syntaxes, func(s syntax) bool { return strings.HasSuffix(strings.TrimSpace(mediaType), s.suffix) })
	if b == nil || b.key != "body" || i < 0 {
		return nil
	}
	s := syntaxes[i]
	harmless, err := expr.As[string](ctx, b.value, scope.WithText(s.defuse), "a string")
	if err != nil {
		return err
	}
	if harmless == r.Body || !strings.ContainsAny(harmless, s.marks) { // the second is a whole document from one param
		return nil
	}
	intended, intendedErr := s.outline(harmless)
	actual, actualErr := s.outline(r.Body)
	if intendedErr != nil || actualErr != nil || actual != intended {
		return b.value.Fail(errors.New(s.advice))
	}
	return nil
}

func formOutline(document string) (string, error) {
	return strings.Repeat("&", strings.Count(document, "&")), nil
}

// jsonOutline also reads several values in a row, as in application/x-ndjson.
func jsonOutline(document string) (string, error) {
	var out strings.Builder
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		}
		if err != nil {
			return "", err
		}
		mark, isMark := token.(json.Delim)
		if !isMark {
			mark = '.'
		}
		out.WriteRune(rune(mark))
	}
}

func xmlOutline(document string) (string, error) {
	var out strings.Builder
	decoder := xml.NewDecoder(strings.NewReader(document))
	// Only the markup matters, which is ASCII whatever encoding the document names.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		}
		if err != nil {
			return "", err
		}
		switch t := token.(type) {
		case xml.StartElement:
			out.WriteString("<" + t.Name.Space + ":" + t.Name.Local)
			for _, attribute := range t.Attr {
				out.WriteString(" " + attribute.Name.Space + ":" + attribute.Name.Local)
			}
		case xml.EndElement:
			out.WriteString("/")
		case xml.Comment, xml.ProcInst, xml.Directive:
			out.WriteString("!")
		}
	}
}
