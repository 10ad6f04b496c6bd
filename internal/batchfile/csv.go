package batchfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

func readCSV(text []byte, options Options, found *collector) error {
	rows, err := newRecords(text)
	if err != nil {
		return err
	}
	header, err := rows.next()
	if errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	}
	if err != nil {
		return err
	}
	t, err := newTable(header, rows.reader.Comma, options)
	if err != nil {
		return err
	}
	for {
		r, err := rows.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			found.add(Row{Line: r.line}, err)
			return nil
		case slices.Equal(namesIn(r), t.names):
			// Files that were joined repeat their header.
		case !found.add(t.row(r)):
			return nil
		}
	}
}

// namesIn reads a record as a header would be compared: without case, and without empty cells at its end.
func namesIn(r record) []string {
	var names []string
	for _, cell := range r.cells {
		names = append(names, strings.ToLower(cell))
	}
	for names[len(names)-1] == "" { // a record has at least one cell that is not empty
		names = names[:len(names)-1]
	}
	return names
}

func (t *table) row(r record) (Row, error) {
	row := Row{Line: r.line, Action: t.action}
	if err := t.checkShape(r); err != nil {
		return row, err
	}
	var params paramTree
	for i, c := range t.columns {
		cell := ""
		if i < len(r.cells) { // Excel leaves out empty cells at the end of a row
			cell = r.cells[i]
		}
		value, err := c.read(cell, t.separator)
		if err != nil {
			return row, t.atCell(r.line, i, err)
		}
		if value != nil {
			params.set(c.path, value)
		}
		if c.holdsKey {
			row.Key = cell
		}
	}
	row.Params = params.encode()
	return row, nil
}

// checkShape refuses a row whose cells are not under the names that they belong to.
func (t *table) checkShape(r record) error {
	if slices.Equal(slices.Sorted(slices.Values(namesIn(r))), t.sortedNames) {
		return atLine(r.line, errors.New("it repeats the header in another order; give all rows the same order of columns"))
	}
	tooLong := len(r.cells) > len(t.columns)
	for i, cell := range r.cells {
		named := i < len(t.columns) && t.columns[i].name != ""
		switch {
		case !named && cell != "":
			return t.atCell(r.line, i, fmt.Errorf("%.40q has no header above it; if a value holds %q, put it in quotes", cell, t.separator))
		case named && tooLong && t.separator == ',' && t.columns[i].kinds.numeric() && splitNumber.MatchString(cell+","+r.cells[i+1]):
			return t.atCell(r.line, i, fmt.Errorf("the row has more cells than the header, and %.40s,%s may be one number; write it without a comma", cell, r.cells[i+1]))
		}
	}
	return nil
}

// splitNumber is a number such as 1,234 or 12,50, which a comma has cut in two.
var splitNumber = regexp.MustCompile(`^[+-]?[\d.]+,\d{1,3}(\.\d+)?$`)

func (t *table) atCell(line, index int, problem error) error {
	if index < len(t.columns) && t.columns[index].name != "" {
		return fmt.Errorf("line %d, column %d (%.64s): %w", line, index+1, t.columns[index].name, problem)
	}
	return fmt.Errorf("line %d, column %d: %w", line, index+1, problem)
}

// paramTree builds an object from values at paths. The zero value is an empty object.
type paramTree struct {
	value    json.RawMessage
	branches map[string]*paramTree
}

func (p *paramTree) set(path []string, value json.RawMessage) {
	if len(path) == 0 {
		p.value = value
		return
	}
	if p.branches == nil {
		p.branches = map[string]*paramTree{}
	}
	if p.branches[path[0]] == nil {
		p.branches[path[0]] = &paramTree{}
	}
	p.branches[path[0]].set(path[1:], value)
}

func (p *paramTree) encode() json.RawMessage {
	if p.value != nil {
		return p.value
	}
	fields := object{}
	for name, branch := range p.branches {
		fields[name] = branch.encode()
	}
	encoded, _ := json.Marshal(fields) // each value is valid JSON
	return encoded
}
