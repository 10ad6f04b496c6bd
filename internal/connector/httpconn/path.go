package httpconn

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/policy"
)

const maxPathBytes = 8 << 10

// pathTemplate is an RFC 6570 template, without the forms that would let a value change the URL's
// structure. Unlike the RFC it refuses an undefined or empty variable.
//
// The usual library escapes a character by its code point, not its UTF-8 bytes, which names another resource.
type pathTemplate []segment

// segment is literal text, then one variable unless it is the last.
type segment struct {
	literal  string
	variable []string
	style    style
	explode  bool
}

// style is an operator's row in the table of RFC 6570, appendix A.
type style struct {
	first, separator string
	named            bool
}

var (
	styles = map[string]style{
		"": {"", ",", false}, ".": {".", ".", false}, "/": {"/", "/", false},
		";": {";", ";", true}, "?": {"?", "&", true}, "&": {"&", "&", true},
	}
	braces       = regexp.MustCompile(`\{([./;?&]?)([^{}]*)\}`)
	variableName = regexp.MustCompile(`^\w+(\.\w+)*\*?$`)
	literalText  = regexp.MustCompile(`^([\w!$&'()*+,./:;=?@\[\]~-]|%[0-9A-Fa-f]{2})*$`)
)

func compilePath(c connector.Compiler, text string) pathTemplate {
	t, err := parsePath(text)
	if err != nil {
		c.Errorf("path", "%v", err)
	}
	for _, segment := range t {
		if len(segment.variable) == 0 {
			continue
		}
		if name := strings.Join(segment.variable, "."); segment.style.named && len(segment.variable) > 1 {
			field := segment.variable[len(segment.variable)-1]
			c.Objectf("path", "this would send the name %s as it stands; write %s={%[1]s} in the path, or query: {%[2]s: %[1]s}", name, field)
		}
		shape := c.Variable("path", segment.variable)
		if shape.Kinds()&^(policy.KindObject|policy.KindNull) == 0 {
			c.Errorf("path", "%s is %s, which cannot go in a path", strings.Join(segment.variable, "."), shape.Kind)
		}
	}
	return t
}

func parsePath(text string) (pathTemplate, error) {
	path, _, _ := strings.Cut(text, "?")
	switch {
	case !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//"):
		return nil, errors.New(`a path begins with one "/", and is added to the target's url`)
	case strings.Contains(text, "${"):
		return nil, errors.New("write a variable as {params.NAME}, with no $")
	case connector.HasDotSegment(path):
		return nil, connector.ErrDotSegment
	case !literalText.MatchString(braces.ReplaceAllString(text, "")):
		return nil, errors.New("outside {...} a path holds only what a URL may; close each brace, and percent-encode spaces, # and the like")
	}
	var t pathTemplate
	end := 0
	for _, at := range braces.FindAllStringSubmatchIndex(text, -1) {
		literal := text[end:at[0]]
		style := styles[text[at[2]:at[3]]]
		for name := range strings.SplitSeq(text[at[4]:at[5]], ",") {
			if !variableName.MatchString(name) {
				return nil, fmt.Errorf("%s is not a variable such as {params.id}; expressions, {+x}, {#x} and {x:n} are not supported", text[at[0]:at[1]])
			}
			name, explode := strings.CutSuffix(name, "*")
			t = append(t, segment{literal + style.first, strings.Split(name, "."), style, explode})
			literal = ""
			style.first = style.separator
		}
		end = at[1]
	}
	return append(t, segment{literal: text[end:]}), nil
}

func (t pathTemplate) expand(scope *policy.Scope) (string, error) {
	var out strings.Builder
	for _, segment := range t {
		out.WriteString(segment.literal)
		if len(segment.variable) > 0 {
			if err := segment.expand(&out, scope); err != nil {
				return "", err
			}
		}
	}
	return out.String(), checkPath(out.String())
}

func (s segment) expand(out *strings.Builder, scope *policy.Scope) error {
	value, _ := scope.At(s.variable...)
	items, _ := value.([]any)
	if len(items) == 0 {
		items = []any{value}
	}
	for i, item := range items {
		text, _ := canonical.Text(item)
		if text == "" {
			return fmt.Errorf("%s is undefined, empty, or not text", strings.Join(s.variable, "."))
		}
		if i > 0 && s.explode {
			out.WriteString(s.style.separator)
		} else if i > 0 {
			out.WriteByte(',')
		}
		if s.style.named && (i == 0 || s.explode) {
			out.WriteString(strings.Join(s.variable, ".") + "=")
		}
		out.WriteString(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"))
	}
	return nil
}

// checkPath looks at a path as a server that decodes it first would.
func checkPath(escaped string) error {
	if len(escaped) > maxPathBytes {
		return fmt.Errorf("it is longer than %d KiB", maxPathBytes>>10)
	}
	path, _, _ := strings.Cut(escaped, "?")
	path, err := url.PathUnescape(path)
	if err != nil {
		return errors.New("it is not escaped properly")
	}
	if connector.HasDotSegment(path) {
		return connector.ErrDotSegment
	}
	return nil
}
