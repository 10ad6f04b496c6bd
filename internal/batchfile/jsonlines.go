package batchfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/canonical"
)

// object keeps its values as they were written, so that no number is rounded here.
type object = map[string]json.RawMessage

func readJSONLines(text []byte, options Options, found *collector) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if trim(string(line)) == "" {
			continue
		}
		row := Row{Line: number, Action: options.Action}
		if !found.add(row.fromJSON(strings.TrimPrefix(string(line), byteOrderMark), options)) {
			return
		}
	}
}

func (r Row) fromJSON(line string, options Options) (Row, error) {
	fields, err := parseObject(r.Line, line)
	if err != nil {
		return r, err
	}
	if options.KeyColumn != "" {
		r.Key, err = keyOf(fields, options)
		if err != nil {
			return r, atLine(r.Line, err)
		}
	}
	for _, name := range options.Ignore {
		delete(fields, name)
	}
	if options.Action != "" {
		r.Params, err = json.Marshal(fields)
	} else {
		err = r.readProposal(fields)
	}
	if err != nil {
		return r, atLine(r.Line, err)
	}
	return r, nil
}

func parseObject(number int, line string) (object, error) {
	if len(line) > maxRowBytes {
		return nil, atLine(number, errLongRow)
	}
	atOffset := func(offset int, problem error) error {
		return fmt.Errorf("line %d, column %d: %w", number, 1+utf8.RuneCountInString(line[:offset]), problem)
	}
	if at := strings.IndexRune(line, utf8.RuneError); at >= 0 { // it finds bytes that are not UTF-8 too
		return nil, atOffset(at, checkText(line))
	}
	var fields object
	err := json.Unmarshal([]byte(line), &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, atOffset(max(int(syntax.Offset)-1, 0), fmt.Errorf("%w; each line must be one whole JSON object", err))
	}
	if err != nil || fields == nil {
		return nil, atLine(number, errors.New("each line must be one whole JSON object"))
	}
	anyNumber := func(json.Number) bool { return true }
	if repeated := canonical.FirstAltered([]byte(line), anyNumber); repeated != nil {
		return nil, atLine(number, fmt.Errorf("%s is given twice; keep one", repeated.Field()))
	}
	return fields, nil
}

// keyOf finds the key among a row's params.
func keyOf(fields object, options Options) (string, error) {
	params := fields
	if options.Action == "" {
		params = nil
		_ = json.Unmarshal(fields["params"], &params) // what is no object has no key
	}
	written := params[options.KeyColumn]
	if wholeNumber.Match(written) {
		return string(written), nil
	}
	var key string
	if json.Unmarshal(written, &key) != nil || key == "" {
		return "", fmt.Errorf("the param %s must hold the row's key, as a string or a whole number", options.KeyColumn)
	}
	return key, nil
}

func (r *Row) readProposal(fields object) error {
	if fields["action"] == nil {
		return errors.New(`it has no "action"; for rows that are only params, give --action`)
	}
	r.Params = json.RawMessage("{}")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := r.readField(name, fields[name]); err != nil {
			return fmt.Errorf("%.64q: %w", name, err)
		}
	}
	return nil
}

func (r *Row) readField(name string, value json.RawMessage) error {
	switch name {
	case "action":
		return readString(value, &r.Action)
	case "params":
		r.Params = value
	case "idempotency_key", "idempotencyKey": // the API takes both
		if r.Key != "" {
			return errors.New("the row has a key already; keep one")
		}
		return readString(value, &r.Key)
	case "purpose":
		return readString(value, &r.Purpose)
	case "note":
		return readString(value, &r.Note)
	case "evidence":
		if json.Unmarshal(value, &r.Evidence) != nil {
			return errors.New("it must be an object with a handle for each slot")
		}
	default:
		return errors.New("a proposal has only action, params, idempotency_key, purpose, note and evidence")
	}
	return nil
}

func readString(value json.RawMessage, into *string) error {
	if json.Unmarshal(value, into) != nil {
		return errors.New("it must be a string")
	}
	return nil
}
