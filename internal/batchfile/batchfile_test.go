package batchfile

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const paySchema = `{"type": "object", "additionalProperties": false, "required": ["to", "cents"], "properties": {
	"to": {"type": "string"}, "cents": {"type": "integer"}, "memo": {"type": ["string", "null"]},
	"rate": {"type": "number"}, "urgent": {"type": "boolean"}, "tags": {"type": "array"},
	"address": {"$ref": "#/$defs/address"}, "level": {"enum": [1, 2]}, "loose": true,
	"ref": {"type": "string"}, "REF": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
	"$defs": {"address": {"type": "object", "required": ["zip"], "properties": {"zip": {"type": "string"}, "floor": {"type": "integer"}}}}}`

func payOptions() Options {
	return Options{Action: "pay", Schema: func() (json.RawMessage, error) { return json.RawMessage(paySchema), nil }}
}

// outcome writes each row as its line, key and params, or else the error.
func outcome(file string, options Options) string {
	rows, err := Read(strings.NewReader(file), options)
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, row := range rows {
		texts = append(texts, fmt.Sprintf("%d:%s%s", row.Line, row.Key, row.Params))
	}
	return strings.Join(texts, " ")
}

func utf16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const params = `{"cents":5,"to":"ä"}`
	for name, c := range map[string]struct{ file, want string }{
		"plain":             {"to,cents\nä,5\n", "2:" + params},
		"mark and CRLF":     {"\ufeffto,cents\r\nä,5", "2:" + params},
		"CR alone":          {"to,cents\rä,5\r", "2:" + params},
		"Unicode text":      {utf16("to\tmemo\tcents\r\nä\t\t5\r\n", unicode.LittleEndian, unicode.UseBOM), "2:" + params},
		"big-endian":        {utf16("to,cents\nä,5\n", unicode.BigEndian, unicode.UseBOM), "2:" + params},
		"sep line":          {"\ufeffsep=;\r\nto;cents\r\nä;5\r\n", "3:" + params},
		"quoted sep line":   {"\"sep=|\"\nto|cents\nä|5\n", "3:" + params},
		"sep line of tabs":  {"sep=\t\nto\tcents\nä\t5\n", "3:" + params},
		"semicolons":        {"to;cents\na,b;5\n", `2:{"cents":5,"to":"a,b"}`},
		"blank rows":        {"\n;;\nto;cents\n\n  \nä;5\n;\n;;;\n\n", "6:" + params},
		"spaces and case":   {" To , CENTS \n \"ä\",\u00a05 \n", "2:" + params},
		"empty columns":     {"to,cents,,\nä,5,,,\n", "2:" + params},
		"short row":         {"to,cents,memo\nä,5\n", "2:" + params},
		"quoted newline":    {"to,cents\r\n\"a\r\nb\",1\r\nä,5\r\n", `2:{"cents":1,"to":"a\nb"} 4:` + params},
		"joined files":      {"sep=;\nto;cents\nä;5\n\ufeffsep=;\nTO;Cents;\nä;5\n", "3:" + params + " 6:" + params},
		"leading zeros":     {"to,cents\n007,007\n", `2:{"cents":7,"to":"007"}`},
		"long digits":       {"to,cents\n12345678901234567890,9007199254740991\n", `2:{"cents":9007199254740991,"to":"12345678901234567890"}`},
		"other types":       {"to,cents,rate,urgent,level,loose\na,-0,1.234,TRUE,2,x\n", `2:{"cents":-0,"level":2,"loose":"x","rate":1.234,"to":"a","urgent":true}`},
		"JSON in cells":     {"to;cents;tags;address\na;1;[1, 2];\"{\"\"zip\"\": \"\"01\"\"}\"\n", `2:{"address":{"zip":"01"},"cents":1,"tags":[1,2],"to":"a"}`},
		"dotted names":      {"to,cents,Address.Zip,address.floor\na,1,01,02\nä,5,,\n", `2:{"address":{"floor":2,"zip":"01"},"cents":1,"to":"a"} 3:` + params},
		"case that matters": {"to,cents,ref,REF\na,1,2,3\n", `2:{"REF":3,"cents":1,"ref":"2","to":"a"}`},
		"JSON Lines":        {"\ufeff\r\n" + params + "\r\n\r\n{\"cents\": 9007199254740993}", "2:" + params + ` 4:{"cents":9007199254740993}`},
		"JSON in UTF-16":    {utf16(params+"\r\n", unicode.LittleEndian, unicode.UseBOM), "1:" + params},
	} {
		if got := outcome(c.file, payOptions()); got != c.want {
			t.Errorf("%s: got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAValueIsNeverGuessed(t *testing.T) {
	for _, c := range []struct{ column, cell, cause string }{
		{"REF", "1,234", "has a comma"},
		{"rate", "1.234,50", "has a comma"},
		{"REF", "12.50", "minor units"},
		{"REF", "12.00", "minor units"},
		{"rate", "1.234", "may group thousands"},
		{"REF", "1 234", "in groups"},
		{"REF", "1'234", "in groups"},
		{"REF", "1.2E+11", "scientific notation"},
		{"memo", "1,23457E+11", "scientific notation"},
		{"rate", "1e3", "scientific notation"},
		{"REF", "€12", "currency"},
		{"REF", "12 EUR", "currency"},
		{"REF", "(12)", "not a number"},
		{"REF", "9007199254740993", "would lose"},
		{"rate", "0.12345678901234567890123", "would lose"},
		{"memo", "M\xfcller", "not UTF-8"},
		{"memo", "M\ufffdller", "U+FFFD"},
		{"memo", "#REF!", "spreadsheet's error"},
		{"memo", `"=""007"""`, "formula"},
		{"urgent", "x", "neither true nor false"},
		{"tags", "a, b", "JSON array"},
		{"address", "[]", "JSON object"},
		{"loose", "12", "could be text"},
	} {
		got := outcome("\ufeffto;cents;"+c.column+"\n\na;1;"+c.cell+"\n", payOptions())
		if !strings.HasPrefix(got, "line 3, column 3 ("+c.column+"): ") || !strings.Contains(got, c.cause) {
			t.Errorf("%q under %s: got %s; want %q", c.cell, c.column, got, c.cause)
		}
	}
}

func TestABadFileIsRefusedWithItsPlace(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "it is empty",
		",,\n":                                 "it is empty",
		"to,cents\n,\n":                        "no rows",
		"PK\x03\x04":                           "workbook",
		"t\x00o\x00":                           "line 1: it has a NUL byte",
		`[{"to": "a"}]`:                        "JSON array",
		"to,cents;memo\n":                      "line 1: the header has both",
		"to,cents,name\n":                      `line 1, column 3: pay has no param "name"`,
		"to,cents,To\n":                        `line 1, column 3: "To" repeats column 1`,
		"to,cents,address,address.zip\n":       "repeats column 3",
		"to,cents,Ref\n":                       "could be REF or ref",
		"\nto\na\n":                            "line 2: the header has no column cents",
		"to,cents\na\n":                        "line 2, column 2 (cents): it is empty",
		"to,cents\na,1,234\n":                  "line 2, column 2 (cents): the row has more cells",
		"to,cents,memo\na,1,234,\n":            "1,234 may be one number",
		"to,cents,\na,1,234\n":                 `line 2, column 3: "234" has no header`,
		"to,cents\na,1\ncents,to\n":            "line 3: it repeats the header in another order",
		"to,cents\na,1\nb,\"2\nc,3\n":          "line 3, column 2: a quote is not closed",
		"to,cents\n5\" disk,1\n":               "line 2, column 1: it has a quote",
		"to,cents\n\"a\nb\",1\nc,x\n":          "line 4, column 2",
		"to,cents\na,x\nb,1\nc,y\n":            "negative\nline 4, column 2",
		"{\"to\": \"a\"}\n{\"to\": x}\n":       "line 2, column 8: invalid character",
		"{\"to\": \"\xfc\"}":                   "line 1, column 9: it has bytes that are not UTF-8",
		"{}\nnull\n":                           "line 2: each line must be",
		"{\n  \"to\": \"a\"\n}\n":              "one whole JSON object",
		"{}\n{\"to\": \"a\", \"to\": \"b\"}\n": "line 2: to is given twice",
	} {
		if got := outcome(file, payOptions()); !strings.Contains(got, want) {
			t.Errorf("%q: got %s; want %q", file, got, want)
		}
	}
}

func TestKeysComeFromAColumn(t *testing.T) {
	for _, c := range []struct{ column, file, want string }{
		{"id", "ID,Name,to,cents\nk1,\xfc,a,1\n", `2:k1{"cents":1,"to":"a"}`},
		{"to", "to,cents\na,1\n", `2:a{"cents":1,"to":"a"}`},
		{"id", "id,to,cents\n,a,1\n", "line 2, column 1 (id): it is empty, and must hold the row's key"},
		{"id", "to,cents\na,1\n", `line 1: the header has no column "id" for --key-column`},
		{"name", `{"name": 12345678901234567890, "to": "a"}`, `1:12345678901234567890{"to":"a"}`},
		{"to", `{"cents": 1}`, "line 1: the param to must hold the row's key, as a string or a whole number"},
	} {
		options := payOptions()
		options.KeyColumn = c.column
		options.Ignore = []string{"name"}
		if got := outcome(c.file, options); got != c.want {
			t.Errorf("%q: got %s; want %s", c.file, got, c.want)
		}
	}
}

func TestWholeProposals(t *testing.T) {
	whole := `{"action": "a", "params": {"n": 1}, "idempotency_key": "k", "purpose": "p", "note": "n", "evidence": {"s": "h"}}`
	rows, err := Read(strings.NewReader(whole), Options{})
	want := []Row{{Line: 1, Action: "a", Params: json.RawMessage(`{"n": 1}`), Key: "k", Purpose: "p", Note: "n", Evidence: map[string]string{"s": "h"}}}
	if !reflect.DeepEqual(rows, want) {
		t.Errorf("got %v, %v", rows, err)
	}
	for file, want := range map[string]string{
		`{"to": "a"}`:                  `line 1: it has no "action"`,
		`{"action": "a", "parms": {}}`: `line 1: "parms": a proposal has only`,
		`{"action": 1}`:                "must be a string",
		"to,cents\n":                   "--action",
	} {
		if got := outcome(file, Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %s; want %q", file, got, want)
		}
	}
}

// endless never reaches its end.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAllIsBounded(t *testing.T) {
	full := "to,cents\n" + strings.Repeat("a,1\n", 10_000)
	if rows, err := Read(strings.NewReader(full+",\n"), payOptions()); len(rows) != 10_000 {
		t.Errorf("%d rows, %v", len(rows), err)
	}
	for want, file := range map[string]io.Reader{
		"line 10002: a batch holds at most 10000": strings.NewReader(full + "a,1\n"),
		"line 10001: a batch holds at most 10000": strings.NewReader(strings.Repeat("{}\n", 20_000)),
		"more problems from line 22 on":           strings.NewReader("to,cents\n" + strings.Repeat("a,x\n", 100)),
		"line 2: the row is longer than 1 MiB":    strings.NewReader("to,cents\na,1" + strings.Repeat(",", 2*maxRowBytes)),
		"blank lines":                             strings.NewReader("to,cents\na,1" + strings.Repeat("\n", 2*maxRowBytes) + "b,2\n"),
		"larger than 32 MiB":                      endless{},
	} {
		if rows, err := Read(file, payOptions()); rows != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %d rows and %.200v; want %q", len(rows), err, want)
		}
	}
}
