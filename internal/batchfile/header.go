package batchfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxColumns bounds the work for each row. Empty columns at the end of the header do not count.
const maxColumns = 1000

// table is what a header says about the rows below it.
type table struct {
	action    string
	separator rune
	columns   []column
	// names is the header as namesIn gives it.
	names       []string
	sortedNames []string
}

// column is one cell of the header.
type column struct {
	// name is as the file has it.
	name string
	param
	holdsKey bool
}

func newTable(header record, separator rune, options Options) (*table, error) {
	written, err := options.Schema()
	if err != nil {
		return nil, err
	}
	params, err := parseSchema(written)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", options.Action, err)
	}
	t := &table{action: options.Action, separator: separator, names: namesIn(header)}
	if len(t.names) > maxColumns {
		return nil, atLine(header.line, fmt.Errorf("the header has more than %d columns", maxColumns))
	}
	t.sortedNames = slices.Sorted(slices.Values(t.names))
	for i, name := range header.cells[:min(len(header.cells), maxColumns)] {
		c, err := newColumn(name, params, options)
		if err == nil {
			err = t.checkNew(c)
		}
		if err != nil {
			return nil, t.atCell(header.line, i, err)
		}
		t.columns = append(t.columns, c)
	}
	if err := t.checkComplete(params, options); err != nil {
		return nil, atLine(header.line, err)
	}
	return t, nil
}

func newColumn(name string, params schema, options Options) (column, error) {
	c := column{name: name}
	if name == "" {
		return c, nil
	}
	named := func(other string) bool { return strings.EqualFold(name, trim(other)) }
	c.holdsKey = named(options.KeyColumn)
	if slices.ContainsFunc(options.Ignore, named) {
		return c, nil
	}
	if err := checkText(name); err != nil {
		return c, err
	}
	var err error
	c.param, err = params.find(name)
	switch {
	case err != nil, c.path != nil, c.holdsKey:
		return c, err
	case params.open():
		c.param = params.undeclared(name)
		return c, nil
	}
	return c, fmt.Errorf("%s has no param %.64q; the first row must name its params (%s), so delete a title above the header, or leave the column out with --ignore-column",
		options.Action, name, strings.Join(params.names(), ", "))
}

// checkNew refuses a column that gives what an earlier one gives, or a part of it.
func (t *table) checkNew(c column) error {
	for i, earlier := range t.columns {
		shared := min(len(c.path), len(earlier.path))
		overlaps := shared > 0 && slices.Equal(c.path[:shared], earlier.path[:shared])
		if overlaps || c.holdsKey && earlier.holdsKey {
			return fmt.Errorf("%.64q repeats column %d (%.64s); keep one", c.name, i+1, earlier.name)
		}
	}
	return nil
}

func (t *table) checkComplete(params schema, options Options) error {
	if options.KeyColumn != "" && !slices.ContainsFunc(t.columns, func(c column) bool { return c.holdsKey }) {
		return fmt.Errorf("the header has no column %q for --key-column", options.KeyColumn)
	}
	for _, name := range params.required() {
		if !slices.ContainsFunc(t.columns, func(c column) bool { return c.path != nil && c.path[0] == name }) {
			return fmt.Errorf("the header has no column %s, which %s requires", name, t.action)
		}
	}
	if !slices.ContainsFunc(t.columns, func(c column) bool { return c.path != nil || c.holdsKey }) {
		return errors.New("every column is ignored")
	}
	return nil
}
