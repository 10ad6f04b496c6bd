package httpconn

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

var defuse = strings.NewReplacer("<", "_", ">", "_", "&", "_", `"`, "_", "'", "_")

var errLeftItsPlace = errors.New("a value would change the XML around it; pass text through xml.escape")

// checkMarkup refuses an XML body in which a value has left its place. However the expression puts the
// body together, it must have the same elements and attributes as it has when no value holds any markup.
func (b *body) checkMarkup(ctx context.Context, scope *policy.Scope, r *Request) error {
	mediaType, _, _ := strings.Cut(strings.ToLower(r.ContentType), ";")
	if b == nil || b.key != "body" || !strings.HasSuffix(strings.TrimSpace(mediaType), "xml") {
		return nil
	}
	harmless, err := expr.As[string](ctx, b.value, scope.WithText(defuse.Replace), "a string")
	if err != nil {
		return err
	}
	if harmless == r.Body || !strings.Contains(harmless, "<") { // the second is a whole document from one param
		return nil
	}
	intended, intendedErr := outline(harmless)
	actual, actualErr := outline(r.Body)
	if intendedErr != nil || actualErr != nil || actual != intended {
		return b.value.Fail(errLeftItsPlace)
	}
	return nil
}

// outline is a document without its text and the values of its attributes.
func outline(document string) (string, error) {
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
