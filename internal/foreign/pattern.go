package foreign

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxPatternBytes = 8 << 10
	// unusualCharacter matches the characters on which engines disagree. Every engine can read it, as some
	// clients must; Python's has no \p{L}.
	unusualCharacter = `[^ -~\t\n\r]`
)

// pattern is a regular expression of JavaScript, Python or Rust, as RE2 spells it.
type pattern struct {
	text string
	// disputed says that engines differ on some text. narrow says that RE2 then matches less than another,
	// which happens only if the text has an unusualCharacter.
	disputed bool
	narrow   bool
}

var (
	escape = regexp.MustCompile(`(?s)^\\(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|[ux]\{[[:xdigit:]]{1,6}\}|x[[:xdigit:]]{2}|c[A-Za-z]|[pP]\{[^}]*\}|0\d?|.)`)
	// group opens a group with a ?. RE2 refuses a lookaround by itself.
	group = regexp.MustCompile(`^\(\?[A-Za-z-]*[:)]`)
	// The next two are valid in RE2 and in another engine, with different meanings.
	oddOutsideClass = regexp.MustCompile(`^(\{,\d*\}|\{0\d|\{\d+,0\d|\[\^?\])`)
	oddInClass      = regexp.MustCompile(`^(\[:|&&|--|~~)`)
	// anyCharacter is JavaScript's [^], where no later ] could make it the start of a class.
	anyCharacter = regexp.MustCompile(`^\[\^\][^\]\[]*(\[|$)`)
	propertyKind = regexp.MustCompile(`\{(Script|sc|General_Category|gc)=`)
)

// patternReader goes through a pattern from left to right.
type patternReader struct {
	pattern
	rest    string
	out     strings.Builder
	inClass bool
	negated bool
}

// readPattern fails if RE2 cannot say the pattern, or if engines differ on what it means for ordinary text.
func readPattern(text string) (pattern, bool) {
	if len(text) > maxPatternBytes {
		return pattern{}, false
	}
	r := &patternReader{rest: text}
	for r.rest != "" {
		if !r.step() {
			return pattern{}, false
		}
	}
	r.text = r.out.String()
	r.disputed = r.disputed || r.narrow
	_, err := regexp.Compile(r.text)
	return r.pattern, err == nil
}

// take moves past the next bytes, and writes what stands for them.
func (r *patternReader) take(length int, as string) {
	r.rest = r.rest[length:]
	r.out.WriteString(as)
}

func (r *patternReader) step() bool {
	next := r.rest[0]
	switch {
	case next == '\\':
		return r.escape()
	case r.inClass && oddInClass.MatchString(r.rest):
		return false
	case r.inClass:
		r.inClass = next != ']'
		r.negated = r.negated && r.inClass
	case anyCharacter.MatchString(r.rest):
		r.take(len("[^]"), `[\s\S]`)
		return true
	case oddOutsideClass.MatchString(r.rest):
		return false
	case next == '[':
		r.inClass = true
		r.negated = strings.HasPrefix(r.rest, "[^")
	case next == '.':
		// JavaScript's does not match a carriage return.
		r.disputed = true
	case next == '(':
		flags := strings.Trim(group.FindString(r.rest), "(?:)")
		if strings.Trim(flags, "is") != "" {
			return false
		}
		r.narrow = r.narrow || strings.Contains(flags, "i")
	}
	r.take(1, r.rest[:1])
	return true
}

func (r *patternReader) escape() bool {
	written := escape.FindString(r.rest)
	if written == "" {
		return false
	}
	character, isCharacter := characterOf(written, r.inClass)
	letter := written[1]
	switch {
	case isCharacter:
		r.take(len(written), literal(character))
		return utf8.ValidRune(character)
	case strings.IndexByte("dwsDWS", letter) >= 0:
		// In RE2 these hold only ASCII, and so their opposites hold more than in other engines.
		r.disputed = true
		r.narrow = r.narrow || unicode.IsLower(rune(letter)) != r.negated
	case letter == 'b', letter == 'B':
		r.narrow = true
	case letter == 'p', letter == 'P':
		r.disputed = true
	case unicode.IsLetter(rune(letter)) && strings.IndexByte("tnrfvAz", letter) < 0, unicode.IsDigit(rune(letter)):
		return false
	}
	r.take(len(written), propertyKind.ReplaceAllString(written, "{"))
	return true
}

// characterOf reads an escape that stands for one character, unless RE2 and JavaScript both spell it so.
func characterOf(written string, inClass bool) (rune, bool) {
	hex := func(digits string) rune {
		code, _ := strconv.ParseInt(strings.Trim(digits, "{}"), 16, 32) // escape has matched them
		return rune(code)
	}
	first, _ := utf8.DecodeRuneInString(written[1:])
	rest := written[2:]
	switch {
	case first >= utf8.RuneSelf, first == '_':
		return first, true
	case first == 'u' && strings.Contains(rest, `\u`):
		high, low, _ := strings.Cut(rest, `\u`)
		pair := utf16.DecodeRune(hex(high), hex(low))
		if pair == unicode.ReplacementChar {
			return hex(high), true
		}
		return pair, true
	case (first == 'u' || first == 'x') && rest != "":
		return hex(rest), true
	case first == 'c' && rest != "":
		return rune(rest[0] % 32), true
	case first == 'b' && inClass:
		return '\b', true
	}
	return 0, written == `\0`
}

// literal spells a character so that any engine reads it, since agents' clients see the pattern too.
func literal(character rune) string {
	if character <= unicode.MaxLatin1 {
		return fmt.Sprintf(`\x%02x`, character)
	}
	return string(character)
}
