package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/durations"
	"github.com/remit/remit/internal/topology"
)

var (
	wholeNumber = regexp.MustCompile(`^(0|[1-9]\d*(_\d+)*)$`)
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*(_\d+)*)(\.\d+)?([eE][-+]?\d{1,2})?$`)
	// oddNumber is what one YAML reader or another, or a person, takes for a number.
	oddNumber = regexp.MustCompile(`(?i)^[-+]?([\d_]*\.?\d[\d_]*\.?(e[-+]?\d+)?|0[xob][\da-f_]+|\.inf|\.nan|\d+(,\d+)+(\.\d+)?)$`)
	size      = regexp.MustCompile(`(?i)^([1-9]\d{0,4}) ?([KM])iB$`)
)

func setScalar(into reflect.Value, text string) (err error) {
	switch into := into.Addr().Interface().(type) {
	case *time.Duration:
		*into, err = durations.Parse(text)
	case *topology.Duration:
		*(*time.Duration)(into), err = durations.Parse(text)
	case *action.Bytes:
		*into, err = parseBytes(text)
	case *time.Time:
		*into, err = parseMoment(text)
	case *bool:
		*into = strings.EqualFold(text, "true")
		if !*into && !strings.EqualFold(text, "false") {
			err = fmt.Errorf("%q is not true or false", text)
		}
	case *int64:
		*into, err = parseWhole(text, 54)
	case *int:
		var n int64
		n, err = parseWhole(text, 32)
		*into = int(n)
	default:
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty; give a value, or remove the key")
		}
		reflect.ValueOf(into).Elem().SetString(text)
	}
	return err
}

// parseWhole reads a number of zero or more that fits a signed integer of so many bits.
func parseWhole(text string, bits int) (int64, error) {
	if !wholeNumber.MatchString(text) {
		return 0, fmt.Errorf("%q is not a whole number of zero or more in plain digits, such as 1000 or 1_000 (amounts are in minor units)", text)
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%s is too large; it must be below 2^%d", text, bits-1)
	}
	return n, nil
}

func parseBytes(text string) (action.Bytes, error) {
	parts := size.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size, which is a whole number of KiB or MiB, such as 512KiB or 1MiB", text)
	}
	count, _ := strconv.Atoi(parts[1]) // a few digits
	if strings.EqualFold(parts[2], "M") {
		count <<= 10
	}
	return action.Bytes(count << 10), nil
}

// parseMoment reads a date as its first moment in UTC. A time of day must say its zone.
func parseMoment(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
		if moment, err := time.Parse(layout, text); err == nil && moment.Year() >= 1970 {
			return moment.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2030-01-31, or a time with its zone such as 2030-01-31T17:00:00+01:00", text)
}

// plainValue reads an unquoted scalar whose type nothing declares. Dates, yes and no stay text.
func plainValue(text string) (any, error) {
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true"), nil
	case jsonNumber.MatchString(text):
		return json.Number(strings.ReplaceAll(text, "_", "")), nil
	case oddNumber.MatchString(text):
		return nil, fmt.Errorf("%s can be read in more than one way; write a number in plain digits, and put text in quotes", text)
	}
	return text, nil
}

// quote writes text as a Rego string.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
