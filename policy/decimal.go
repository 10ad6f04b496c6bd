package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/cockroachdb/apd/v3"
	"github.com/open-policy-agent/opa/v1/ast"
)

const (
	// maxDigits bounds a number as it is written out, so that 1e999999 costs nothing.
	maxDigits = 1000
	// quotientDigits is where a quotient that does not end is rounded, as in IEEE 754's decimal128.
	quotientDigits = 34
)

var errTooManyDigits = fmt.Errorf("a number has more than %d digits when it is written out", maxDigits)

// exact has room for any sum or product of numbers within maxDigits. It rounds a half away from zero, as OPA's round does.
var exact = &apd.Context{Precision: 4 * maxDigits, MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfUp}

var decimalText = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// parseDecimal reads text that may be anything.
func parseDecimal(text string) (*apd.Decimal, error) {
	if !decimalText.MatchString(text) {
		return nil, fmt.Errorf("%.40q is not a decimal number", text)
	}
	return decimalOf(ast.Number(text))
}

func decimalOf(number ast.Number) (*apd.Decimal, error) {
	if whole, ok := number.Int64(); ok {
		return apd.New(whole, 0), nil
	}
	if digitsOf(string(number)) > 2*maxDigits {
		return nil, errTooManyDigits
	}
	d, _, err := apd.NewFromString(string(number))
	if err != nil {
		return nil, err
	}
	return d, trim(d)
}

// trim drops zeros at the end, and refuses a number that is still too long.
func trim(d *apd.Decimal) error {
	d.Reduce(d)
	places := -int64(d.Exponent)
	if max(d.NumDigits(), d.NumDigits()-places, places) > maxDigits {
		return errTooManyDigits
	}
	return nil
}

// numberOf spells a result with no exponent and no spare zeros, so that 499.00 is the whole number 499 to every builtin.
func numberOf(d *apd.Decimal) (*ast.Term, error) {
	if err := trim(d); err != nil {
		return nil, err
	}
	return ast.NumberTerm(json.Number(d.Text('f'))), nil
}

func isWhole(trimmed *apd.Decimal) bool { return trimmed.Exponent >= 0 }

func operandOf(term *ast.Term) (*apd.Decimal, error) {
	number, ok := term.Value.(ast.Number)
	if !ok {
		return nil, fmt.Errorf("an operand must be a number, not %s", ast.ValueName(term.Value))
	}
	return decimalOf(number)
}

type operation func(result, x, y *apd.Decimal) (apd.Condition, error)

func ofOne(do func(result, x *apd.Decimal) (apd.Condition, error)) correction {
	return func(operands []*ast.Term, _ fromOPA) (*ast.Term, error) {
		x, err := operandOf(operands[0])
		if err != nil {
			return nil, err
		}
		var result apd.Decimal
		if _, err := do(&result, x); err != nil {
			return nil, err
		}
		return numberOf(&result)
	}
}

func ofTwo(do operation) correction {
	return func(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
		y, err := operandOf(operands[1])
		if err != nil {
			return nil, err
		}
		return ofOne(func(result, x *apd.Decimal) (apd.Condition, error) { return do(result, x, y) })(operands, opa)
	}
}

// subtracting leaves the difference of two sets to OPA.
func subtracting(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	if _, isSet := operands[0].Value.(ast.Set); isSet {
		return opa(operands...)
	}
	return ofTwo(exact.Sub)(operands, opa)
}

func divide(result, x, y *apd.Decimal) (apd.Condition, error) {
	if y.IsZero() {
		return 0, errors.New("divide by zero")
	}
	// A quotient that ends does so within these digits. The longest come from dividing by a power of two.
	ending := exact.WithPrecision(uint32(x.NumDigits() + 4*y.NumDigits()))
	if condition, err := ending.Quo(result, x, y); err != nil || !condition.Inexact() {
		return condition, err
	}
	return exact.WithPrecision(quotientDigits).Quo(result, x, y)
}

func remainder(result, x, y *apd.Decimal) (apd.Condition, error) {
	if y.IsZero() {
		return 0, errors.New("modulo by zero")
	}
	return exact.Rem(result, x, y)
}

// folding works through an array or a set.
func folding(start int64, do operation) correction {
	return func(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
		var each func(func(*ast.Term) error) error
		switch collection := operands[0].Value.(type) {
		case *ast.Array:
			each = collection.Iter
		case ast.Set:
			each = collection.Iter
		default:
			return opa(operands...)
		}
		total := apd.New(start, 0)
		err := each(func(item *ast.Term) error {
			next, err := operandOf(item)
			if err != nil {
				return err
			}
			if _, err := do(total, total, next); err != nil {
				return err
			}
			return trim(total)
		})
		if err != nil {
			return nil, err
		}
		return numberOf(total)
	}
}

// readingNumber respells what JSON does not take. OPA would carry "007" or "+5" into a call as they are.
func readingNumber(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	text, isText := operands[0].Value.(ast.String)
	if !isText {
		return opa(operands...)
	}
	d, err := parseDecimal(string(text))
	if err != nil {
		return nil, err
	}
	if json.Valid([]byte(text)) && !hasExponent(string(text)) {
		return ast.NumberTerm(json.Number(text)), nil
	}
	return numberOf(d)
}

func truncate(result, x *apd.Decimal) (apd.Condition, error) {
	x.Modf(result, nil)
	return 0, nil
}

func formattingInt(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
	whole, err := ofOne(truncate)(operands, opa)
	if err != nil {
		return nil, err
	}
	return opa(whole, operands[1])
}

var quantity = regexp.MustCompile(`^"?([+-]?[\d.]+(?:[eE][+-]?\d+)?)([a-zA-Z]*)"?$`)

// readingQuantity reads text such as 4.1MB. OPA says only what one of the unit is.
func readingQuantity(whole bool) correction {
	return func(operands []*ast.Term, opa fromOPA) (*ast.Term, error) {
		text, _ := operands[0].Value.(ast.String)
		parts := quantity.FindStringSubmatch(string(text))
		if parts == nil {
			return opa(operands...)
		}
		count, err := readingNumber([]*ast.Term{ast.StringTerm(parts[1])}, opa)
		if err != nil {
			return nil, err
		}
		unit, err := opa(ast.StringTerm("1" + parts[2]))
		if err != nil {
			return nil, err
		}
		total, err := ofTwo(exact.Mul)([]*ast.Term{count, unit}, opa)
		if err != nil || !whole {
			return total, err
		}
		return ofOne(truncate)([]*ast.Term{total}, opa)
	}
}
