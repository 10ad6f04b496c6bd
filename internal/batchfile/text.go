package batchfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// readText decodes a file by its byte order mark. Bytes that are not UTF-8 stay as they are, so that
// checkText can refuse them where their line and column are known.
func readText(file io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(raw) > maxFileBytes:
		return nil, fmt.Errorf("it is larger than %d MiB; split it", maxFileBytes>>20)
	case bytes.HasPrefix(raw, []byte("PK\x03\x04")), bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")):
		return nil, errors.New("it is a workbook or an archive; save the sheet as CSV UTF-8")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n")) // as "CSV (Macintosh)" ends its lines
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return nil, atLine(line, errors.New("it has a NUL byte, so the file is binary, or UTF-16 with no byte order mark; save it as UTF-8"))
	}
	return text, nil
}

// checkText refuses text whose characters are not known, or were lost before it got here.
func checkText(text string) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("it has bytes that are not UTF-8; save the file as UTF-8, which Excel calls CSV UTF-8")
	case strings.ContainsRune(text, utf8.RuneError):
		return errors.New("it has U+FFFD, which stands for a character that a conversion has lost; export the file again as UTF-8")
	}
	return nil
}

// trim also removes the byte order mark that joining two files leaves in the middle.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)) }
