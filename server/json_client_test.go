package server_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
)

// jsonClient calls the HTTP port, and holds all that it reads to the OpenAPI document.
type jsonClient struct {
	t        *testing.T
	bed      *tb.Bed
	document *apiDocument
}

func newJSONClient(t *testing.T, bed *tb.Bed) jsonClient {
	return jsonClient{t: t, bed: bed, document: fetchDocument(t, bed.Replica)}
}

// jsonAnswer is an answer whose headers have come.
type jsonAnswer struct {
	*http.Response
	client jsonClient
	path   string
	lines  *bufio.Reader
}

// call sends no credential for the principal "". The method is SERVICE/METHOD.
func (c jsonClient) call(principal, method, body string, header http.Header) jsonAnswer {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), tb.Patience)
	c.t.Cleanup(cancel)
	path := "/remit.v1." + method
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.bed.HTTPAddr()+path, strings.NewReader(body)))
	if header != nil {
		req.Header = header.Clone()
	}
	if principal != "" {
		req.Header.Set("Authorization", "Bearer "+c.bed.Token(principal))
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { resp.Body.Close() })
	return jsonAnswer{Response: resp, client: c, path: path, lines: bufio.NewReader(resp.Body)}
}

// next reads a line with its line feed, if it has one. At a clean end it gives "".
func (a jsonAnswer) next() string {
	t := a.client.t
	t.Helper()
	line, err := a.lines.ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		t.Fatalf("reading %s: %v", a.path, err)
	}
	if line != "" {
		a.client.document.checkAnswer(t, a.path, a.Response, line)
	}
	return line
}

// rest reads to the end.
func (a jsonAnswer) rest() []string {
	a.client.t.Helper()
	var lines []string
	for line := a.next(); line != ""; line = a.next() {
		lines = append(lines, line)
	}
	return lines
}
