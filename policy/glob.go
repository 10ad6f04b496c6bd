package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gobwas/glob/syntax"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
)

// withoutBacktracking makes glob.match a call of regex.match, whose time is linear in the text. OPA's own
// backtracks and cannot be stopped: for "*-*-*-*-*.csv*" and 300 dashes it takes over a gigabyte.
func withoutBacktracking(original topdown.BuiltinFunc) topdown.BuiltinFunc {
	return func(context topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		if _, ours := context.Cancel.(*evaluation); !ours {
			return original(context, operands, iter)
		}
		glob, err := builtins.StringOperand(operands[0].Value, 1)
		if err != nil {
			return err
		}
		delimiters, err := delimitersOf(operands[1].Value)
		if err != nil {
			return err
		}
		if _, err := builtins.StringOperand(operands[2].Value, 3); err != nil {
			return err
		}
		pattern, err := globAsRegexp(string(glob), delimiters)
		if err != nil {
			return fmt.Errorf("the pattern is not valid: %w", err)
		}
		match := topdown.GetBuiltin(ast.RegexMatch.Name)
		return match(context, []*ast.Term{ast.StringTerm(pattern), operands[2]}, iter)
	}
}

// delimitersOf follows OPA: null means none, and an empty list means a dot.
func delimitersOf(operand ast.Value) (string, error) {
	switch list := operand.(type) {
	case ast.Null:
		return "", nil
	case *ast.Array:
		if list.Len() == 0 {
			return ".", nil
		}
		delimiters, err := builtins.RuneSliceOperand(list, 2)
		return string(delimiters), err
	}
	return "", builtins.NewOperandTypeErr(2, operand, "array", "null")
}

// globAsRegexp reads a glob with the lexer that OPA uses. Compiling the result finds a range that runs backwards.
func globAsRegexp(glob, delimiters string) (string, error) {
	letter := "."
	if delimiters != "" {
		letter = "[^" + inClass(delimiters) + "]"
	}
	fixed := [...]string{
		syntax.Any: letter + "*", syntax.Super: ".*", syntax.Single: letter,
		syntax.TermsOpen: "(?:", syntax.TermSeparator: "|", syntax.TermsClose: ")",
		syntax.RangeOpen: "[", syntax.Not: "^", syntax.RangeBetween: "-", syntax.RangeClose: "]",
	}
	var pattern strings.Builder
	var previous syntax.TokenType
	openGroups := 0
	lexer := syntax.NewLexer(glob)
	for token := lexer.Next(); token.Type != syntax.EOF; token = lexer.Next() {
		startsClass := previous == syntax.RangeOpen || previous == syntax.Not
		previous = token.Type
		switch {
		case token.Type == syntax.Error:
			return "", errors.New(token.Data)
		case token.Type == syntax.RangeClose && startsClass:
			return "", errors.New("there is nothing between [ and ]")
		case token.Type == syntax.Text && startsClass, token.Type == syntax.RangeLo, token.Type == syntax.RangeHi:
			pattern.WriteString(inClass(token.Data))
		case token.Type == syntax.Text:
			pattern.WriteString(regexp.QuoteMeta(token.Data))
		case token.Type == syntax.TermsOpen:
			openGroups++
		case token.Type == syntax.TermsClose:
			openGroups--
		}
		pattern.WriteString(fixed[token.Type])
	}
	if openGroups > 0 {
		return "", errors.New("a { is not closed")
	}
	return `(?s)\A` + pattern.String() + `\z`, nil
}

// inClass writes letters so that none has a meaning of its own between brackets.
func inClass(letters string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(letters), "-", `\-`)
}
