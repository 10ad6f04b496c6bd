package conform

import (
	"errors"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// formats replaces those of the library's checks that depart from their RFC. Each takes time in
// proportion to the text. The library's own uuid, json-pointer, semver and regex stay.
var formats = map[string]func(string) error{
	"date":          checkDate,
	"time":          checkTime,
	"date-time":     checkDateTime,
	"duration":      checkDuration,
	"email":         checkEmail,
	"hostname":      checkHostname,
	"ipv4":          checkIPv4,
	"ipv6":          checkIPv6,
	"uri":           uriGrammar{}.check,
	"uri-reference": uriGrammar{relative: true}.check,
	"iri":           uriGrammar{international: true}.check,
	"iri-reference": uriGrammar{international: true, relative: true}.check,
	"uri-template":  checkURITemplate,
}

// NewCompiler makes a compiler for draft 2020-12 that enforces formats and fetches nothing.
func NewCompiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	for name, check := range formats {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(value any) error {
			if text, isText := value.(string); isText {
				return check(text)
			}
			return nil
		}})
	}
	return compiler
}

// checkDate follows full-date in RFC 3339, section 5.6.
func checkDate(text string) error {
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return errors.New("write a day that exists, as in 2030-01-31")
	}
	return nil
}

// checkTime follows full-time. It has no date, so any day may end with a leap second.
func checkTime(text string) error {
	_, _, err := readTime(time.Time{}, text)
	return err
}

func checkDateTime(text string) error {
	date, clock, found := strings.Cut(text, "T")
	if !found {
		date, clock, _ = strings.Cut(text, "t")
	}
	day, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return errors.New("write a day that exists, a T and a time, as in 2030-01-31T17:00:00Z")
	}
	minute, leap, err := readTime(day, clock)
	if leap && minute.Add(time.Minute).Day() != 1 {
		return errLeapSecond
	}
	return err
}

var (
	fullTime      = regexp.MustCompile(`^([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(?:\.\d+)?(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))$`)
	errLeapSecond = errors.New("a leap second comes only at the end of a month, in UTC")
)

// readTime gives the minute in UTC of a time on a day, and whether its second is a leap second.
func readTime(day time.Time, text string) (minute time.Time, leap bool, err error) {
	parts := fullTime.FindStringSubmatch(text)
	if parts == nil {
		return minute, false, errors.New("write a time with its seconds and its offset, as in 17:00:00Z or 17:00:00+01:00")
	}
	offset := hoursAndMinutes(parts[5], parts[6])
	if parts[4] == "-" {
		offset = -offset
	}
	minute = day.Add(hoursAndMinutes(parts[1], parts[2]) - offset)
	leap = parts[3] == "60"
	if leap && (minute.Hour() != 23 || minute.Minute() != 59) {
		return minute, false, errLeapSecond
	}
	return minute, leap, nil
}

// hoursAndMinutes takes digits, or nothing for zero.
func hoursAndMinutes(hours, minutes string) time.Duration {
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(minutes)
	return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
}

// The grammar of RFC 3339, appendix A. It skips no unit between two others, and as in all ABNF its
// letters may be of either case.
const (
	durationTime = `[Tt](\d+[Hh](\d+[Mm](\d+[Ss])?)?|\d+[Mm](\d+[Ss])?|\d+[Ss])`
	durationDate = `(\d+[Yy](\d+[Mm](\d+[Dd])?)?|\d+[Mm](\d+[Dd])?|\d+[Dd])`
)

var duration = regexp.MustCompile(`^[Pp](` + durationDate + `(` + durationTime + `)?|` + durationTime + `|\d+[Ww])$`)

func checkDuration(text string) error {
	if !duration.MatchString(text) {
		return errors.New("write whole numbers, and skip no unit between two others, as in P3D, P2W or PT1H0M30S")
	}
	return nil
}

// checkIPv4 refuses a leading zero, as RFC 3986 does, because some programs read such a number as octal.
func checkIPv4(text string) error {
	if address, err := netip.ParseAddr(text); err != nil || !address.Is4() {
		return errors.New("write four numbers from 0 to 255 with no leading zeros, as in 192.0.2.1")
	}
	return nil
}

// checkIPv6 follows RFC 4291, section 2.2.
func checkIPv6(text string) error {
	if address, err := netip.ParseAddr(text); err != nil || !address.Is6() || address.Zone() != "" {
		return errors.New("write an IPv6 address with no zone, as in 2001:db8::1")
	}
	return nil
}

var (
	label         = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	dottedDecimal = regexp.MustCompile(`^\d+\.\d+\.\d+\.\d+$`)
)

// checkHostname follows RFC 1123, section 2.1.
func checkHostname(text string) error {
	if dottedDecimal.MatchString(text) {
		return errors.New("it has the form of an IP address")
	}
	return checkDomain(text)
}

func checkDomain(text string) error {
	if len(text) > 253 {
		return errors.New("a domain has at most 253 characters")
	}
	for part := range strings.SplitSeq(text, ".") {
		if len(part) > 63 || !label.MatchString(part) {
			return errors.New("each part of a domain has 1 to 63 ASCII letters, digits and hyphens, with no hyphen at either end")
		}
	}
	return nil
}

const atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"

var localPart = regexp.MustCompile(`^(` + atom + `(\.` + atom + `)*|"([ !#-\[\]-~]|\\[ -~])*")$`)

// checkEmail follows Mailbox in RFC 5321, section 4.1.2, with the sizes of section 4.5.3.1.
func checkEmail(text string) error {
	at := strings.LastIndexByte(text, '@')
	switch {
	case at < 0:
		return errors.New("it has no @")
	case len(text) > 254 || at > 64:
		return errors.New("an address has at most 254 characters, and 64 before the @")
	case !localPart.MatchString(text[:at]):
		return errors.New("the part before the @ is empty, or has a character or a dot where none may be")
	}
	domain := text[at+1:]
	if literal, bracketed := inBrackets(domain); bracketed {
		return checkAddressLiteral(literal)
	}
	return checkDomain(domain)
}

func inBrackets(text string) (inside string, bracketed bool) {
	inside, opened := strings.CutPrefix(text, "[")
	inside, closed := strings.CutSuffix(inside, "]")
	return inside, opened && closed
}

const mailByte = `(25[0-5]|2[0-4]\d|[01]?\d?\d)`

var (
	mailIPv4 = regexp.MustCompile(`(^|:)` + mailByte + `(\.` + mailByte + `){3}$`)
	mailIPv6 = regexp.MustCompile(`^[Ii][Pp][Vv]6:`)
)

// checkAddressLiteral follows RFC 5321, section 4.1.3. Unlike other RFCs, it allows leading zeros in
// IPv4, and its :: stands for at least two groups. IPv6 is the only tag that has been registered.
func checkAddressLiteral(text string) error {
	if !strings.Contains(text, ":") && mailIPv4.MatchString(text) {
		return nil
	}
	tag := mailIPv6.FindString(text)
	address := mailIPv4.ReplaceAllString(text[len(tag):], ":0:0")
	groups := strings.FieldsFunc(address, func(r rune) bool { return r == ':' })
	if tag == "" || strings.Contains(address, ".") || checkIPv6(address) != nil || len(groups) == 7 {
		return errors.New("write an address in brackets as [192.0.2.1] or [IPv6:2001:db8::1]")
	}
	return nil
}
