package policy

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
)

// mistake begins whatever package fmt writes in place of a value that it cannot format.
const mistake = "%!"

var typeVerb = regexp.MustCompile(`%[^a-zA-Z%]*T`)

// formattingStrictly is sprintf that gives the obvious result or an error. OPA's would send a target
// "%!f(int64=12)" for 12.00.
func formattingStrictly(operands []*ast.Term, _ fromOPA) (*ast.Term, error) {
	format, err := builtins.StringOperand(operands[0].Value, 1)
	if err != nil {
		return nil, err
	}
	values, err := builtins.ArrayOperand(operands[1].Value, 2)
	if err != nil {
		return nil, err
	}
	args := make([]any, values.Len())
	for i := range args {
		args[i], err = formattable(values.Elem(i).Value)
		if err != nil {
			return nil, err
		}
	}
	if strings.Contains(string(format), "T") && typeVerb.MatchString(strings.ReplaceAll(string(format), "%%", "")) {
		return nil, fmt.Errorf("in the format %.80q, %%T would give a name from Remit's own code; use type_name", string(format))
	}
	text := fmt.Sprintf(string(format), args...)
	if strings.Contains(text, mistake) {
		if err := checkFormat(string(format), args); err != nil {
			return nil, err
		}
	}
	return ast.StringTerm(text), nil
}

// checkFormat formats again with all text left out, since a memo may well hold "100%!". It overwrites args.
func checkFormat(format string, args []any) error {
	for i, arg := range args {
		if _, isText := arg.(string); isText {
			args[i] = ""
		}
	}
	_, found, wrong := strings.Cut(fmt.Sprintf(strings.ReplaceAll(format, "%%", ""), args...), mistake)
	verb, cause, _ := strings.Cut(found, "(")
	switch {
	case !wrong:
		return nil
	case strings.HasPrefix(cause, "EXTRA"):
		return fmt.Errorf("the format %.80q has fewer verbs than there are values", format)
	case strings.HasPrefix(cause, "MISSING"), strings.HasPrefix(cause, "NOVERB"):
		return fmt.Errorf("the format %.80q has more verbs than there are values; write a percent sign as %%%%", format)
	case strings.HasPrefix(cause, "BAD"):
		return fmt.Errorf("the format %.80q has a width, a precision or an index that does not fit its values", format)
	}
	return fmt.Errorf("in the format %.80q, %%%s does not fit its value; %%v fits any", format, verb)
}

func formattable(value ast.Value) (any, error) {
	switch v := value.(type) {
	case ast.String:
		return string(v), nil
	case ast.Boolean:
		return truth(v), nil
	case ast.Number:
		d, err := decimalOf(v)
		if err != nil {
			return nil, err
		}
		if whole, err := d.Int64(); err == nil {
			return smallWhole(whole), nil
		}
		return number{d}, nil
	}
	return value.String(), nil
}

// truth is a boolean that also fits the verbs for text.
type truth bool

func (t truth) Format(out fmt.State, verb rune) {
	if verb == 't' {
		verb = 's'
	}
	fmt.Fprintf(out, fmt.FormatString(out, verb), strconv.FormatBool(bool(t)))
}

// smallWhole is an integer to package fmt, so it can also give the width in %*d.
type smallWhole int64

func (w smallWhole) Format(out fmt.State, verb rune) {
	isLetter := int64(rune(w)) == int64(w) && utf8.ValidRune(rune(w))
	if strings.ContainsRune("bdoOUxX", verb) || (verb == 'c' && isLetter) {
		fmt.Fprintf(out, fmt.FormatString(out, verb), int64(w))
		return
	}
	number{apd.New(int64(w), 0)}.Format(out, verb)
}

// number formats from its decimal digits, never from a float64.
type number struct{ value *apd.Decimal }

// floatBits keeps every digit of a number within maxDigits.
const floatBits = 4 * maxDigits

func (n number) Format(out fmt.State, verb rune) {
	digits := n.value.Text('f')
	places, hasPlaces := out.Precision()
	switch {
	case verb == 'f' || verb == 'F':
		if !hasPlaces {
			places = 6
		}
		writeNumber(out, n.fixed(places))
	case (verb == 'v' || verb == 's') && !hasPlaces:
		writeNumber(out, digits)
	case verb == 'q':
		fmt.Fprintf(out, fmt.FormatString(out, verb), digits)
	case strings.ContainsRune("bdoOxXv", verb) && isWhole(n.value):
		whole, _ := new(big.Int).SetString(digits, 10)
		whole.Format(out, verb)
	case strings.ContainsRune("eEgGv", verb):
		approximate, _ := new(big.Float).SetPrec(floatBits).SetString(digits)
		approximate.Format(out, verb)
	default:
		fmt.Fprintf(out, "%s%c(number)", mistake, verb)
	}
}

// fixed writes so many decimal places. It rounds a half away from zero, as round does.
func (n number) fixed(places int) string {
	kept := min(places, maxDigits)
	var rounded apd.Decimal
	_, _ = exact.Quantize(&rounded, n.value, int32(-kept)) // exact has room for all of those digits
	rounded.Negative = rounded.Negative && !rounded.IsZero()
	return rounded.Text('f') + strings.Repeat("0", places-kept)
}

// writeNumber obeys a verb's width and flags.
func writeNumber(out fmt.State, text string) {
	digits, negative := strings.CutPrefix(text, "-")
	var sign string
	switch {
	case negative:
		sign = "-"
	case out.Flag('+'):
		sign = "+"
	case out.Flag(' '):
		sign = " "
	}
	width, _ := out.Width()
	spare := max(width-len(sign)-len(digits), 0)
	switch {
	case out.Flag('-'):
		fmt.Fprint(out, sign, digits, strings.Repeat(" ", spare))
	case out.Flag('0'):
		fmt.Fprint(out, sign, strings.Repeat("0", spare), digits)
	default:
		fmt.Fprint(out, strings.Repeat(" ", spare), sign, digits)
	}
}

// interpolatingPlainly writes out the exponent of any number in a template string.
func interpolatingPlainly(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	parts, err := builtins.ArrayOperand(operands[0].Value, 1)
	if err != nil {
		return nil, err
	}
	plain := make([]*ast.Term, parts.Len())
	for i := range plain {
		plain[i] = parts.Elem(i)
		// The compiler turns each {part} that is not a literal into the set of its values.
		value := plain[i].Value
		if values, ok := value.(ast.Set); ok && values.Len() == 1 {
			value = values.Slice()[0].Value
		}
		if n, ok := value.(ast.Number); ok && hasExponent(string(n)) {
			d, err := decimalOf(n)
			if err != nil {
				return nil, err
			}
			plain[i] = ast.StringTerm(d.Text('f'))
		}
	}
	return opa(ast.ArrayTerm(plain...))
}

func hasExponent(number string) bool { return strings.ContainsAny(number, "eE") }
