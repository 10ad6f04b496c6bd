package policy

import (
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/receipts"
)

// Arithmetic says how an evaluation calculates, writes numbers as text, and reads time zones.
//
// What was worked out once must come out the same again: an open intent's match that turned false would
// permit a second payment, and an auditor replays old decisions. So intents and decisions record theirs.
type Arithmetic int

const (
	// Decimal is exact, never writes a formatting error as text, and does not depend on the host.
	Decimal Arithmetic = iota
	// Binary is OPA's own, in which 4.99 * 100 is not 499. It is only for what release 1 recorded.
	Binary
)

// Name is how an intent or a decision records its arithmetic. Release 1 recorded none.
func (a Arithmetic) Name() string {
	if a == Binary {
		return ""
	}
	return receipts.DecimalArithmetic
}

// ArithmeticNamed reads a Name.
func ArithmeticNamed(name string) (Arithmetic, error) {
	switch name {
	case receipts.DecimalArithmetic:
		return Decimal, nil
	case "":
		return Binary, nil
	}
	return Decimal, fmt.Errorf("it uses the arithmetic %q, which only a newer remit knows", name)
}

// correction is a builtin as it is under Decimal. It may leave some of the work to OPA's own.
type correction func(operands []*ast.Term, opa fromOPA) (*ast.Term, error)

// fromOPA calls OPA's own form of the builtin that is being corrected.
type fromOPA func(operands ...*ast.Term) (*ast.Term, error)

var corrections = map[string]correction{
	"plus": ofTwo(exact.Add), "minus": subtracting, "mul": ofTwo(exact.Mul), "div": ofTwo(divide), "rem": ofTwo(remainder),
	"abs": ofOne(exact.Abs), "ceil": ofOne(exact.Ceil), "floor": ofOne(exact.Floor), "round": ofOne(exact.RoundToIntegralValue),
	"sum": folding(0, exact.Add), "product": folding(1, exact.Mul),
	"to_number": readingNumber, "format_int": formattingInt,
	"units.parse": readingQuantity(false), "units.parse_bytes": readingQuantity(true),

	"sprintf": formattingStrictly, ast.InternalTemplateString.Name: interpolatingPlainly,

	"time.parse_ns": parsingTime,
	"time.add_date": inNamedZone, "time.clock": inNamedZone, "time.date": inNamedZone,
	"time.diff": inNamedZone, "time.format": inNamedZone, "time.weekday": inNamedZone,
}

// corrected is unchanged under Binary, and for any other user of OPA.
func corrected(builtin topdown.BuiltinFunc, arity int, correct correction) topdown.BuiltinFunc {
	return func(context topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		if e, ours := context.Cancel.(*evaluation); !ours || e.arithmetic == Binary {
			return builtin(context, operands, iter)
		}
		result, err := correct(operands[:arity], func(operands ...*ast.Term) (result *ast.Term, err error) {
			err = builtin(context, operands, func(only *ast.Term) error {
				result = only
				return nil
			})
			return result, err
		})
		if err != nil {
			return err
		}
		return iter(result)
	}
}
