package policy

import (
	"fmt"
	"path"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
)

// checkLiterals warns of a call that is sure to fail, because of an argument that is spelt out.
func (i *inspector) checkLiterals(function string, arguments []known, at *ast.Location) {
	var err error
	switch function {
	case "sprintf":
		err = tryFormat(arguments[0], arguments[1])
	case "money.minor", "money.decimal":
		unit, isText := arguments[1].text()
		if _, found := i.program.units.Decimals(unit); isText && !found {
			err = unknownUnit(unit)
		}
	case "time.add_date", "time.clock", "time.date", "time.diff", "time.format", "time.weekday":
		for _, argument := range arguments {
			if moment, _ := argument.list(); len(moment) > 1 && err == nil {
				err = tryZone(moment[1])
			}
		}
	case "data.lib.hours.within":
		err = tryZone(arguments[len(arguments)-1].at(constant(ast.String("zone"))))
	}
	if err != nil {
		i.warnf(at, "%s cannot work here: %v", function, err)
	}
}

func tryZone(value known) error {
	zone, _ := value.text()
	if zone == "" {
		return nil
	}
	if err := refuseHostZone(zone); err != nil {
		return err
	}
	if _, err := time.LoadLocation(zone); err != nil || path.Clean(zone) != zone {
		return fmt.Errorf("%.80q is not a time zone; name one, such as Europe/Paris or UTC", zone)
	}
	return nil
}

// maxTriedFormat bounds the work of trying a format, each of whose verbs can ask for a megabyte.
const maxTriedFormat = 1024

// tryFormat formats a stand-in for each value.
func tryFormat(format, values known) error {
	text, isText := format.text()
	items, isList := values.list()
	if !isText || !isList || len(text) > maxTriedFormat {
		return nil
	}
	args := make([]any, len(items))
	for at, item := range items {
		var err error
		args[at], err = standIn(item)
		if err != nil {
			return err
		}
	}
	return checkFormat(text, args)
}

// standIn fits every verb that the value could fit.
func standIn(value known) (any, error) {
	switch {
	case value.constant != nil && ast.IsScalar(value.constant):
		return formattable(value.constant)
	case value.kind == KindNumber:
		return smallWhole(0), nil
	case value.kind == KindBoolean:
		return truth(true), nil
	case value.kinds()&(KindNumber|KindBoolean) == 0:
		return "", nil
	}
	return anything(0), nil
}

// anything fits any verb. It is an integer, so that it can also be a width.
type anything int

func (anything) Format(fmt.State, rune) {}
