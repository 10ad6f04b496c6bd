package batchfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// kinds is a set of JSON's types. Null is not among them, since an empty cell leaves its param out.
type kinds uint8

const (
	stringKind kinds = 1 << iota
	integerKind
	numberKind
	booleanKind
	objectKind
	arrayKind

	everyKind = stringKind | integerKind | numberKind | booleanKind | objectKind | arrayKind
)

var kindsByName = map[string]kinds{
	"string": stringKind, "integer": integerKind, "number": numberKind, "boolean": booleanKind, "object": objectKind, "array": arrayKind,
}

func (k kinds) has(other kinds) bool { return k&other != 0 }

func (k kinds) numeric() bool { return k.has(integerKind | numberKind) }

// kindOf is the type of a JSON value. It is zero for null, and for what is not JSON.
func kindOf(value []byte) kinds {
	if !json.Valid(value) {
		return 0
	}
	switch value[0] {
	case 'n':
		return 0
	case '"':
		return stringKind
	case 't', 'f':
		return booleanKind
	case '{':
		return objectKind
	case '[':
		return arrayKind
	}
	if wholeNumber.Match(value) {
		return integerKind
	}
	return numberKind
}

// What a spreadsheet writes in place of a value. Each would pass for a string.
var (
	rounded      = regexp.MustCompile(`^-?\d([.,]\d+)?E\+\d+$|^-?\d[.,]\d+e\+\d+$`)
	formulaError = regexp.MustCompile(`^#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|####+)$`)
	textFormula  = regexp.MustCompile(`^=".*"$`)
)

// read turns a cell into JSON. It returns nil for a cell that is not to be sent.
func (c column) read(cell string, separator rune) (json.RawMessage, error) {
	switch {
	case c.path == nil && !c.holdsKey:
		return nil, nil
	case cell == "" && c.holdsKey:
		return nil, errors.New("it is empty, and must hold the row's key")
	case cell == "" && c.required:
		return nil, errors.New("it is empty, and the action requires it")
	case cell == "":
		return nil, nil
	}
	if err := checkText(cell); err != nil {
		return nil, err
	}
	err := checkIntact(cell)
	var value json.RawMessage
	if err == nil && c.path != nil {
		value, err = c.kinds.read(cell, separator)
	}
	if err != nil {
		return nil, fmt.Errorf("%.40q %w", cell, err)
	}
	return value, nil
}

func checkIntact(cell string) error {
	switch {
	case rounded.MatchString(cell):
		return errors.New("is in scientific notation, to which a spreadsheet rounds long numbers; format the column as text, and enter the digits again")
	case formulaError.MatchString(cell):
		return errors.New("is a spreadsheet's error, not a value; mend the cell")
	case textFormula.MatchString(cell):
		return errors.New("is a formula; write the value alone")
	}
	return nil
}

// read gives a cell the one type in which it can be read.
func (k kinds) read(cell string, separator rune) (json.RawMessage, error) {
	if !k.has(stringKind) {
		return k.readNonString(cell, separator)
	}
	_, isBoolean := booleans[strings.ToLower(cell)]
	couldBeOther := k.numeric() && numberLike.MatchString(cell) ||
		k.has(booleanKind) && isBoolean ||
		k.has(kindOf([]byte(cell))&(objectKind|arrayKind))
	if couldBeOther {
		return nil, errors.New("could be text or another type, and the action's schema allows both; use JSON Lines, which says which")
	}
	return json.Marshal(cell)
}

var booleans = map[string]bool{"true": true, "false": false}

func (k kinds) readNonString(cell string, separator rune) (json.RawMessage, error) {
	truth, isBoolean := booleans[strings.ToLower(cell)]
	switch {
	case k.has(booleanKind) && isBoolean:
		return json.Marshal(truth)
	case k.has(kindOf([]byte(cell)) & (objectKind | arrayKind)):
		return json.RawMessage(cell), nil
	case k.numeric():
		return readNumber(cell, k.has(numberKind), separator)
	case k.has(booleanKind):
		return nil, errors.New("is neither true nor false")
	case k.has(arrayKind):
		return nil, errors.New(`is not a JSON array, such as ["a", "b"]`)
	}
	return nil, errors.New(`is not a JSON object, such as {"name": "value"}`)
}
