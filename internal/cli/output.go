package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/plaintext"
)

// printer writes a command's output. Whatever passes through it reaches a terminal as plain text.
type printer struct {
	w    io.Writer
	json bool  // --json was given
	err  error // the first write that failed
}

func (p *printer) write(text string) {
	_, err := io.WriteString(p.w, text)
	p.err = cmp.Or(p.err, err)
}

// linef prints exactly one line, whatever its arguments hold.
func (p *printer) linef(format string, args ...any) {
	p.write(plain(fmt.Sprintf(format, args...)) + "\n")
}

// table prints rows in aligned columns. A header is just the first row.
func (p *printer) table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.write(strings.TrimRight(line, " \n") + "\n")
	}
}

// show prints value as one line of JSON under --json, and otherwise calls text.
func (p *printer) show(value any, text func()) {
	if !p.json {
		text()
		return
	}
	encoded, err := toJSON(value)
	p.err = cmp.Or(p.err, err)
	p.write(encoded + "\n")
}

// toJSON is compact JSON with hidden characters escaped. A message takes protobuf's JSON form.
func toJSON(value any) (string, error) {
	if message, ok := value.(proto.Message); ok {
		encoded, err := protojson.Marshal(message)
		if err != nil {
			return "", err
		}
		value = json.RawMessage(encoded) // encoding it again removes protojson's random spaces
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return plaintext.Escape(strings.TrimSuffix(encoded.String(), "\n"), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}), err
}

// plain spells out every character that could move the cursor, turn text around or go unseen.
func plain(text string) string { return plaintext.Line(text) }

// plainLines is plain for a text of several lines. It indents, so that none can pass for a new message.
func plainLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = plain(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n  ")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes text for a command that the user is to paste.
func shellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// csv prints one record, on one line. No cell of it can become a formula.
func (p *printer) csv(cells ...string) { p.write(plaintext.CSV(cells...)) }
