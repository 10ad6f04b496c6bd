package conform

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// uriGrammar is that of RFC 3986, appendix A. Package net/url is no test of it: it takes spaces, and
// refuses some hosts that the RFC allows.
type uriGrammar struct {
	// relative allows a reference with no scheme.
	relative bool
	// international allows the further characters of RFC 3987.
	international bool
}

var (
	scheme   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*$`)
	futureIP = regexp.MustCompile(`^[Vv][0-9A-Fa-f]+\.[\w.~!$&'()*+,;=:-]+$`)
)

func (g uriGrammar) check(text string) error {
	rest, fragment, _ := strings.Cut(text, "#")
	rest, query, _ := strings.Cut(rest, "?")
	name, afterScheme, found := strings.Cut(rest, ":")
	switch hasScheme := found && !strings.Contains(name, "/"); {
	case hasScheme && scheme.MatchString(name):
		rest = afterScheme
	case hasScheme || !g.relative:
		return errors.New("it does not begin with a scheme and a colon, as in https://example.com")
	}
	if afterSlashes, hasAuthority := strings.CutPrefix(rest, "//"); hasAuthority {
		authority, path, _ := strings.Cut(afterSlashes, "/")
		if err := g.checkAuthority(authority); err != nil {
			return err
		}
		rest = path
	}
	return cmp.Or(
		checkCharacters(rest, g.allowing(":@/")),
		checkCharacters(query, func(r rune) bool { return g.allowing(":@/?")(r) || g.international && isPrivate(r) }),
		checkCharacters(fragment, g.allowing(":@/?")),
	)
}

func (g uriGrammar) checkAuthority(text string) error {
	user, host, hasUser := strings.Cut(text, "@")
	if !hasUser {
		user = ""
		host = text
	}
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		if strings.Trim(host[colon+1:], "0123456789") != "" {
			return errors.New("its port is not a number")
		}
		host = host[:colon]
	}
	var err error
	if literal, bracketed := inBrackets(host); !bracketed {
		err = checkCharacters(host, g.allowing(""))
	} else if !futureIP.MatchString(literal) {
		err = checkIPv6(literal)
	}
	return cmp.Or(checkCharacters(user, g.allowing(":")), err)
}

// allowing accepts what every part of a URI may hold, and the given delimiters.
func (g uriGrammar) allowing(delimiters string) func(rune) bool {
	return func(r rune) bool {
		if r > '~' {
			return g.international && isInternational(r) && !setsDirection(r)
		}
		return isAlphanumeric(r) || strings.ContainsRune("-._~!$&'()*+,;=", r) || strings.ContainsRune(delimiters, r)
	}
}

// checkCharacters accepts the allowed characters, and any that is percent-encoded.
func checkCharacters(text string, allowed func(rune) bool) error {
	for i, r := range text {
		switch {
		case r == '%' && (len(text) < i+3 || strings.Trim(text[i+1:i+3], "0123456789ABCDEFabcdef") != ""):
			return errors.New("a % is not followed by two hexadecimal digits")
		case r != '%' && !allowed(r):
			return fmt.Errorf("%q must be percent-encoded there", r)
		}
	}
	return nil
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// isInternational is ucschar in RFC 3987, section 2.2.
func isInternational(r rune) bool {
	if r <= 0xFFFF {
		return 0xA0 <= r && r <= 0xD7FF || 0xF900 <= r && r <= 0xFDCF || 0xFDF0 <= r && r <= 0xFFEF
	}
	return r&0xFFFF <= 0xFFFD && (r < 0xE0000 || 0xE1000 <= r && r < 0xF0000)
}

// isPrivate is iprivate.
func isPrivate(r rune) bool { return 0xE000 <= r && r <= 0xF8FF || r >= 0xF0000 && r&0xFFFF <= 0xFFFD }

// setsDirection reports the characters that RFC 3987 forbids in section 4.1.
func setsDirection(r rune) bool { return r == 0x200E || r == 0x200F || 0x202A <= r && r <= 0x202E }

const (
	templateCharacter = `(\w|%[0-9A-Fa-f]{2})`
	templateVariable  = templateCharacter + `(\.?` + templateCharacter + `)*(:[1-9]\d{0,3}|\*)?`
)

var templateExpression = regexp.MustCompile(`^[+#./;?&=,!@|]?` + templateVariable + `(,` + templateVariable + `)*$`)

// checkURITemplate follows RFC 6570, section 2. It allows an apostrophe, as that RFC's own examples do.
func checkURITemplate(text string) error {
	for {
		literal, rest, opened := strings.Cut(text, "{")
		if err := checkCharacters(literal, isTemplateLiteral); err != nil || !opened {
			return err
		}
		expression, rest, closed := strings.Cut(rest, "}")
		if !closed || !templateExpression.MatchString(expression) {
			return errors.New("each { begins an expression, such as {id} or {?page,size}")
		}
		text = rest
	}
}

func isTemplateLiteral(r rune) bool {
	return uriGrammar{}.allowing(":/?#[]@")(r) || isInternational(r) || isPrivate(r)
}
