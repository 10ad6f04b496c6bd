package batchfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// record is one row of CSV, with the spaces around its cells removed.
type record struct {
	cells []string
	// line is where it begins. A quoted cell may go on over more.
	line int
}

// records splits CSV into the rows that have something in them.
type records struct {
	reader *csv.Reader
	// allowance is how much more the present row may read.
	allowance *io.LimitedReader
}

func newRecords(text []byte) (*records, error) {
	separator, err := separatorOf(text)
	if err != nil {
		return nil, err
	}
	r := &records{allowance: &io.LimitedReader{R: bytes.NewReader(text)}}
	r.reader = csv.NewReader(r.allowance)
	r.reader.Comma = separator
	r.reader.FieldsPerRecord = -1
	r.reader.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return r, nil
}

var (
	// separatorLine is how a file tells Excel its separator.
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*\r?\n?$`)
	quotedText    = regexp.MustCompile(`"[^"]*"`)
)

// separatorOf goes by the header alone, since values may hold any of the separators.
func separatorOf(text []byte) (rune, error) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(line) > maxRowBytes {
			return 0, atLine(number, errLongRow)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if stated := separatorLine.FindSubmatch(line); stated != nil {
			return rune(stated[1][0]), nil
		}
		header := string(quotedText.ReplaceAll(line, nil))
		switch {
		case strings.Contains(header, ",") && strings.Contains(header, ";"):
			return 0, atLine(number, errors.New("the header has both commas and semicolons; say which separates the columns with a first line such as sep=;"))
		case strings.Contains(header, ";"):
			return ';', nil
		case strings.Contains(header, "\t") && !strings.Contains(header, ","):
			return '\t', nil
		}
		break
	}
	return ',', nil
}

// next returns io.EOF after the last record. No record can be trusted after any other error.
func (r *records) next() (record, error) {
	for {
		r.allowance.N = maxRowBytes
		cells, err := r.reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return record{line: broken.StartLine}, quoteProblem(broken.StartLine, len(cells), broken.Err)
		}
		if errors.Is(err, io.EOF) && r.allowance.N == 0 {
			return record{}, fmt.Errorf("it has over %d MiB of blank lines; remove them", maxRowBytes>>20)
		}
		if err != nil {
			return record{}, err
		}
		line, _ := r.reader.FieldPos(0)
		if r.allowance.N == 0 {
			return record{line: line}, atLine(line, errLongRow)
		}
		if strings.HasPrefix(strings.ToLower(trim(cells[0])), "sep=") && separatorLine.MatchString(r.joined(cells)) {
			continue
		}
		for i := range cells {
			cells[i] = trim(cells[i])
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			return record{cells: cells, line: line}, nil
		}
	}
}

func (r *records) joined(cells []string) string {
	return strings.TrimPrefix(strings.Join(cells, string(r.reader.Comma)), byteOrderMark)
}

func quoteProblem(line, index int, cause error) error {
	problem := "a quote is not closed, or something follows the closing quote"
	if errors.Is(cause, csv.ErrBareQuote) {
		problem = "it has a quote in a value that is not quoted"
	}
	return fmt.Errorf(`line %d, column %d: %s; put the whole value in quotes, and write "" for a quote inside it`, line, index+1, problem)
}
