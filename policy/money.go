package policy

import (
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/remit/remit/internal/money"
)

// SetUnits gives the money functions a bundle's own units. Call it before the program is shared.
func (p *Program) SetUnits(units money.Units) { p.units = units }

// moneyFunction takes an amount and its unit.
type moneyFunction func(units money.Units, amount *ast.Term, unit string) (*ast.Term, error)

func registerMoney() {
	register := func(name string, takes, gives types.Type, do moneyFunction) {
		ast.RegisterBuiltin(&ast.Builtin{Name: name, Decl: types.NewFunction(types.Args(takes, types.S), gives)})
		topdown.RegisterBuiltinFunc(name, func(context topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
			unit, err := builtins.StringOperand(operands[1].Value, 2)
			if err != nil {
				return err
			}
			var units money.Units
			if e, ours := context.Cancel.(*evaluation); ours {
				units = e.units
			}
			result, err := do(units, operands[0], string(unit))
			if err != nil {
				return err
			}
			return iter(result)
		})
	}
	register("money.minor", types.NewAny(types.S, types.N), types.N, minorUnits)
	register("money.decimal", types.N, types.S, decimalAmount)
	register("money.format", types.N, types.S, formattedAmount)
}

func minorUnits(units money.Units, amount *ast.Term, unit string) (*ast.Term, error) {
	places, known := units.Decimals(unit)
	if !known {
		return nil, unknownUnit(unit)
	}
	d, err := operandOf(amount)
	if text, isText := amount.Value.(ast.String); isText {
		d, err = parseDecimal(string(text))
	}
	if err != nil {
		return nil, err
	}
	d.Exponent += int32(places)
	if !isWhole(d) {
		return nil, fmt.Errorf("%.40s would lose digits, since %s has %d decimal places", amount, unit, places)
	}
	return numberOf(d)
}

func decimalAmount(units money.Units, amount *ast.Term, unit string) (*ast.Term, error) {
	// A guess would be wrong by a factor of a hundred, in a call.
	if _, known := units.Decimals(unit); !known {
		return nil, unknownUnit(unit)
	}
	minor, err := minorCount(amount)
	return ast.StringTerm(units.Decimal(minor, unit)), err
}

func formattedAmount(units money.Units, amount *ast.Term, unit string) (*ast.Term, error) {
	minor, err := minorCount(amount)
	return ast.StringTerm(units.Format(minor, unit)), err
}

func minorCount(amount *ast.Term) (int64, error) {
	d, err := operandOf(amount)
	if err != nil {
		return 0, err
	}
	minor, err := d.Int64()
	if err != nil {
		return 0, errors.New("the amount must be a whole number of minor units, below 2^63; money.minor makes one from a decimal")
	}
	return minor, nil
}

func unknownUnit(unit string) error {
	return fmt.Errorf("%.40q is not a currency of ISO 4217; declare its decimals under units", unit)
}
