package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/remit/remit/internal/money"
)

func evaluate(t *testing.T, source string, scope *Scope) (string, error) {
	t.Helper()
	program, _ := Compile(nil, nil)
	program.SetUnits(money.Units{"credits": 0, "ISK": 2})
	expr, err := program.Expr(source, []string{"x", "y"})
	if err != nil {
		t.Fatal(source, err)
	}
	value, err := expr.Eval(t.Context(), scope)
	return fmt.Sprint(value), err
}

func TestArithmeticAgreesWithFractions(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(4, 99))
	draw := func() json.Number {
		digits := fmt.Sprintf("%d.%020d%020d", 1+random.Uint64N(9), random.Uint64(), random.Uint64())
		number := strings.TrimSuffix(digits[:1+random.IntN([]int{4, 30}[random.IntN(2)])], ".")
		return json.Number([]string{"", "-"}[random.IntN(2)] + number + []string{"", "", "e2", "e-3", "E+20"}[random.IntN(5)])
	}
	rat := func() *big.Rat { return new(big.Rat) }
	floor := func(x *big.Rat) *big.Rat { return rat().SetInt(new(big.Int).Div(x.Num(), x.Denom())) }
	signed := func(like, x *big.Rat) *big.Rat { return rat().Mul(big.NewRat(int64(like.Sign()), 1), x) }
	round := func(x *big.Rat) *big.Rat { return signed(x, floor(rat().Add(rat().Abs(x), big.NewRat(1, 2)))) }
	references := map[string]func(x, y *big.Rat) *big.Rat{
		"x + y":                         func(x, y *big.Rat) *big.Rat { return rat().Add(x, y) },
		"x - y":                         func(x, y *big.Rat) *big.Rat { return rat().Sub(x, y) },
		"x * y":                         func(x, y *big.Rat) *big.Rat { return rat().Mul(x, y) },
		"x / y":                         func(x, y *big.Rat) *big.Rat { return rat().Quo(x, y) },
		"x * y / y":                     func(x, _ *big.Rat) *big.Rat { return x },
		"x / 1024":                      func(x, _ *big.Rat) *big.Rat { return rat().Quo(x, big.NewRat(1024, 1)) },
		"sum([x, y, x])":                func(x, y *big.Rat) *big.Rat { return rat().Add(x, rat().Add(x, y)) },
		"product([x, y, x])":            func(x, y *big.Rat) *big.Rat { return rat().Mul(x, rat().Mul(x, y)) },
		"abs(x)":                        func(x, _ *big.Rat) *big.Rat { return rat().Abs(x) },
		"floor(x)":                      func(x, _ *big.Rat) *big.Rat { return floor(x) },
		"ceil(x)":                       func(x, _ *big.Rat) *big.Rat { return rat().Neg(floor(rat().Neg(x))) },
		"round(x)":                      func(x, _ *big.Rat) *big.Rat { return round(x) },
		`to_number($"{x}")`:             func(x, _ *big.Rat) *big.Rat { return x },
		`to_number(sprintf("%v", [x]))`: func(x, _ *big.Rat) *big.Rat { return x },
		`to_number(format_int(x, 10))`:  func(x, _ *big.Rat) *big.Rat { return signed(x, floor(rat().Abs(x))) },
		`to_number(sprintf("%.2f", [x]))`: func(x, _ *big.Rat) *big.Rat {
			return rat().Quo(round(rat().Mul(x, big.NewRat(100, 1))), big.NewRat(100, 1))
		},
		"x % y": func(x, y *big.Rat) *big.Rat {
			quotient := rat().Quo(x, y)
			return rat().Sub(x, rat().Mul(y, signed(quotient, floor(rat().Abs(quotient)))))
		},
	}
	program, _ := Compile(nil, nil)
	halfOfDigit34, _ := rat().SetString("5e-34")
	for range 400 {
		x, y := draw(), draw()
		for source, reference := range references {
			expr, _ := program.Expr(source, []string{"x", "y"})
			value, err := expr.Eval(t.Context(), none.With("x", x).With("y", y))
			if err != nil {
				t.Fatalf("%s of %s and %s: %v", source, x, y, err)
			}
			got, _ := rat().SetString(fmt.Sprint(value))
			exactX, _ := rat().SetString(x.String())
			exactY, _ := rat().SetString(y.String())
			want := reference(exactX, exactY)
			allowed := rat()
			if _, ends := want.FloatPrec(); !ends {
				allowed.Mul(rat().Abs(want), halfOfDigit34)
			}
			if rat().Abs(rat().Sub(got, want)).Cmp(allowed) > 0 {
				t.Fatalf("%s of %s and %s is %s, not %s", source, x, y, value, want.FloatString(60))
			}
		}
	}
}

func TestEveryPriceIsAWholeNumberOfCents(t *testing.T) {
	t.Parallel()
	const source = `[n | some n in numbers.range(1, 2999); price := money.decimal(n, "EUR")
		{$"{to_number(price) * 100}", $"{money.minor(price, "EUR")}", $"{floor(n / 100 * 100)}"} != {$"{n}"}]`
	if got, err := evaluate(t, source, nil); got != "[]" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNumbersAndTimesComeOutAsTheirAuthorMeant(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`4.99 * 100`: "499", `0.1 + 0.2`: "0.3", `round(1.005 * 100)`: "101", `round(-0.4)`: "0", `ceil(-0.5)`: "0", `0 * -1.5`: "0",
		`1 / 3`: "0." + strings.Repeat("3", 34), `200 / 3`: "66." + strings.Repeat("6", 31) + "7", `sum([])`: "0", `sum({0.1, 0.2})`: "0.3",
		`{1, 2} - {2}`: "[1]", `["a", "b"][0.5 * 2]`: "b", `to_number(true)`: "1", `1e308 * 1e308 > 1`: "true",
		`[to_number("007"), to_number("+5"), to_number(".5"), to_number("5."), to_number("1e3"), to_number("12.50")]`: "[7 5 0.5 5 1000 12.50]",
		`[units.parse_bytes("4.1MB"), units.parse("1.5k"), units.parse("0.0000001m"), units.parse("2E")]`:             "[4100000 1500 0.0000000001 2000000000000000000]",

		`$"{123456789 / 100} {1e6} {x}"`: "1234567.89 1000000 0.0000005",
		`$"{x}"`:                         "0.0000005",
		`sprintf("%.2f", [1200 / 100])`:  "12.00",
		`sprintf("%.2f %.0f %.2f %f", [2.675, 2.5, -0.001, 1])`: "2.68 3 0.00 1.000000",
		`sprintf("%d %s %v %q", [12.0, 12, 1234567.89, 7])`:     `12 12 1234567.89 "7"`,
		`sprintf("%08.2f|%-6v|%+d|%6s", [-1.5, 1.5, 3, 1.5])`:   "-0001.50|1.5   |+3|   1.5",
		`sprintf("%.*f %x %05d", [3, 1.5, 255, 42])`:            "1.500 ff 00042",
		`sprintf("%d %.2e %g", [1e30, 1250.5, 0.1])`:            "1" + strings.Repeat("0", 30) + " 1.25e+03 0.1",
		`sprintf("%t %s %v %v", [true, false, null, ["a"]])`:    `true false null ["a"]`,
		`sprintf("%s 5%%!", ["100%!d(sure)"])`:                  "100%!d(sure) 5%!",

		`[money.minor("4.99", "EUR"), money.minor(4.9, "usd"), money.minor("-5", "JPY"), money.minor("1.000", "ISK")]`: "[499 490 -5 100]",
		`[money.decimal(499, "EUR"), money.decimal(5, "KWD"), money.decimal(12.0, "credits")]`:                         "[4.99 0.005 12]",
		`[money.format(2500000, "EUR"), money.format(12, "widgets")]`:                                                  "[EUR 25,000.00 12 widgets]",

		`time.parse_ns("RFC1123", "Thu, 01 Jan 1970 00:00:01 GMT")`:     "1000000000",
		`time.parse_ns("2006-01-02 -0700 MST", "1970-01-01 -0500 EST")`: "18000000000000",
		`time.parse_ns("2006-01-02", "1970-01-01")`:                     "0",
		`time.clock([0, "Asia/Tokyo"])`:                                 "[9 0 0]",
	} {
		if got, err := evaluate(t, source, none.With("x", json.Number("5e-07"))); got != want || err != nil {
			t.Errorf("%s is %s, not %s: %v", source, got, want, err)
		}
	}
}

func TestWhatHasNoRightAnswerIsAnError(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`1 / 0.0`: "divide by zero", `1 % 0`: "modulo by zero", `sum([1, y])`: "must be a number",
		`to_number("0x1p4")`: "not a decimal", `to_number("NaN")`: "not a decimal", `to_number("1,000")`: "not a decimal",
		`to_number("1e999999999")`: "1000 digits", `to_number("1e-999999999")`: "1000 digits", `money.minor("1e999999999", "EUR")`: "1000 digits",
		`x + 1`: "1000 digits", `round(x)`: "1000 digits", `$"{x}"`: "1000 digits", `sprintf("%f", [x])`: "1000 digits", `1e999 * 1e999`: "1000 digits",

		`sprintf("%d", [1.5])`: "%d does not fit", `sprintf("%d", [y])`: "%d does not fit", `sprintf("%.2f", [y])`: "%f does not fit",
		`sprintf("%z", [1])`: "%z does not fit", `sprintf("%.2s", [1.5])`: "%s does not fit", `sprintf("%d", [true])`: "%d does not fit",
		`sprintf("%s and %s", [y])`: "more verbs", `sprintf("50% off", [])`: "more verbs", `sprintf("50%", [])`: "more verbs",
		`sprintf("%T", [1])`: "use type_name", `sprintf("%c", [99999999])`: "%c does not fit", `sprintf("paid", [y])`: "fewer verbs", `sprintf("%[3]s", [y])`: "an index",

		`money.minor("4.999", "EUR")`: "would lose digits", `money.minor("4.5", "JPY")`: "would lose digits", `money.minor("4,99", "EUR")`: "not a decimal",
		`money.minor("4", "EURO")`: "declare its decimals", `money.decimal(4, "EURO")`: "declare its decimals", `money.format(4.99, "EUR")`: "whole number",

		`time.clock([0, "Local"])`: "depends on the machine", `time.diff(0, [0, "localtime"])`: "depends on the machine",
		`time.parse_ns("RFC1123", "Thu, 01 Jan 1970 00:00:00 EST")`: "ambiguous", `time.parse_ns("15:04 MST", "10:00 CET")`: "ambiguous",
	} {
		got, err := evaluate(t, source, none.With("x", json.Number("1e5000")).With("y", "text"))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrUndefined) {
			t.Errorf("%s gave %.80s, %v", source, got, err)
		}
	}
}

func TestBinaryArithmeticStaysAsItWas(t *testing.T) {
	t.Parallel()
	scope := none.With("x", json.Number("5e-07")).Under(Binary).With("y", nil)
	const source = `[floor(0.53 * 100), 4.99 * 100 == 499, sprintf("%.2f", [12]), $"{x}", to_number("007")]`
	if got, err := evaluate(t, source, scope); got != "[52 false %!f(int64=12) 5e-07 007]" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAPackageOfOnesOwnMayBeCalledMoney(t *testing.T) {
	t.Parallel()
	program, problems := Compile(map[string][]byte{
		"money.rego": []byte("package money\nformat(cents) := $\"{cents}c\""),
		"p.rego":     []byte("package p\nimport data.money\nallow if money.format(5) == \"5c\""),
		"q.rego":     []byte("package q\nmoney.minor(x) := x\nallow if money.minor(5) == 5"),
		"r.rego":     []byte("package r\nallow if { money := {\"format\": 1}; money.format == 1 }"),
	}, nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for _, name := range []string{"p", "q", "r"} {
		policy, _ := program.Policy(name)
		if result, err := policy.Eval(t.Context(), Input{}); !result.Allow {
			t.Errorf("%s: %v", name, err)
		}
	}
}
