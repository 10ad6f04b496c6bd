// Package batchfile reads the members of a batch from JSON Lines or CSV, as people save them.
//
// It is generous about form: encodings, line endings, separators, spaces and blank rows. It is strict
// about meaning: a value that could be read in two ways, or that a spreadsheet has mangled, is refused
// with its line and column. A guess could pay the wrong amount.
//
// A file whose first character is { is JSON Lines, and is taken as it is written. Any other is CSV, whose
// header names an action's params. The action's schema gives each cell its type.
package batchfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/remit/remit/internal/batch"
)

const (
	// maxFileBytes is twice what the server takes, since UTF-16 doubles a file's size.
	maxFileBytes = 32 << 20
	// maxRowBytes bounds what parsing one row can allocate.
	maxRowBytes = 1 << 20
	// maxProblems is how many bad rows are named before reading stops.
	maxProblems = 20
)

// Options say how to read a file.
type Options struct {
	// Action is that of every row. If it is empty, the rows are whole proposals in JSON.
	Action string
	// Schema returns the JSON Schema of that action's params. It is called only for CSV.
	Schema func() (json.RawMessage, error)
	// KeyColumn, if set, holds each member's idempotency key. It is a param too if the action has one of its name.
	KeyColumn string
	// Ignore names the columns that are not to be sent.
	Ignore []string
}

// Row is one member.
type Row struct {
	// Line is where the row begins in the file, from 1.
	Line     int
	Action   string
	Params   json.RawMessage
	Key      string
	Purpose  string
	Note     string
	Evidence map[string]string
}

// Read returns all of a file's rows, or none. Its error has a line for each problem.
func Read(file io.Reader, options Options) ([]Row, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	var found collector
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return nil, errors.New("it is empty")
	case start[0] == '{':
		readJSONLines(text, options, &found)
	case start[0] == '[':
		return nil, errors.New("it is a JSON array; write one object on each line, as `jq -c '.[]'` does")
	case options.Action == "":
		return nil, errors.New("it is not JSON Lines; for CSV, name the action of its rows with --action")
	default:
		if err := readCSV(text, options, &found); err != nil {
			return nil, err
		}
	}
	return found.result()
}

// collector gathers a file's rows and problems, up to their bounds.
type collector struct {
	rows     []Row
	problems []error
}

// add takes a row, or what is wrong with it. It reports whether reading should go on.
func (c *collector) add(row Row, problem error) bool {
	switch {
	case len(c.rows)+len(c.problems) == batch.MaxSize:
		c.problems = append(c.problems, atLine(row.Line, fmt.Errorf("a batch holds at most %d rows, and this is one more; split the file", batch.MaxSize)))
		return false
	case problem == nil:
		c.rows = append(c.rows, row)
	case len(c.problems) == maxProblems:
		c.problems = append(c.problems, fmt.Errorf("there are more problems from line %d on", row.Line))
		return false
	default:
		c.problems = append(c.problems, problem)
	}
	return true
}

func (c *collector) result() ([]Row, error) {
	switch {
	case len(c.problems) > 0:
		return nil, errors.Join(c.problems...)
	case len(c.rows) == 0:
		return nil, errors.New("it has no rows below its header")
	}
	return c.rows, nil
}

func atLine(line int, problem error) error { return fmt.Errorf("line %d: %w", line, problem) }

var errLongRow = fmt.Errorf("the row is longer than %d MiB", maxRowBytes>>20)
