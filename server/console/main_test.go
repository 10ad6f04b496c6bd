package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBed(t testing.TB, edits ...tb.Edit) *tb.Bed {
	return tb.New(t, tb.Options{Configure: func(c *server.Config) { c.LocalURL = true }}, edits...)
}

func payment(invoice, to string, cents int64) *remitv1.Proposal {
	p := tb.Payment(invoice, cents)
	p.Params.Fields["to"] = structpb.NewStringValue(to)
	return p
}

// person is a browser with no JavaScript.
type person struct {
	t      testing.TB
	base   string
	client *http.Client
	// shownTo is who the last page was made for. Its forms would say so.
	shownTo string
}

func nobody(t testing.TB, bed *tb.Bed) *person {
	return &person{t: t, base: bed.PublicURL(), client: &http.Client{Jar: must(cookiejar.New(nil))}}
}

func signedIn(t testing.TB, bed *tb.Bed, principal string) *person {
	t.Helper()
	p := nobody(t, bed)
	p.post("/signin", "token", bed.Token(principal)).is(http.StatusOK).says("Sign out")
	return p
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	// at is where the redirects ended.
	at   string
	body string
}

func (p *person) do(request *http.Request) answer {
	resp, err := p.client.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	body := string(must(io.ReadAll(resp.Body)))
	if match := shownTo.FindStringSubmatch(body); match != nil {
		p.shownTo = html.UnescapeString(match[1])
	}
	if len(changingForm.FindAllString(body, -1)) != strings.Count(body, `name="shown-to"`) {
		p.t.Errorf("%s has a form that does not say who it was shown to", resp.Request.URL)
	}
	return answer{p.t, resp.StatusCode, resp.Header, resp.Request.URL.RequestURI(), body}
}

var (
	shownTo      = regexp.MustCompile(`data-shown-to="([^"]*)"`)
	changingForm = regexp.MustCompile(`method="post" action="/(?:[^s]|s[^i])`)
)

func (p *person) get(path string) answer {
	return p.do(must(http.NewRequest(http.MethodGet, p.base+path, nil)))
}

func (p *person) form(path string, pairs ...string) *http.Request {
	values := url.Values{"shown-to": {p.shownTo}}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	request := must(http.NewRequest(http.MethodPost, p.base+path, strings.NewReader(values.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (p *person) post(path string, pairs ...string) answer { return p.do(p.form(path, pairs...)) }

var tags = regexp.MustCompile(`<[^>]*>`)

func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(a.body, ""))), " ")
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d: %s", a.at, a.status, status, a.text())
	}
	return a
}

func (a answer) says(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(a.text(), phrase) {
			a.t.Errorf("%s does not say %q: %s", a.at, phrase, a.text())
		}
	}
	return a
}

func (a answer) lacks(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.text()+a.body, phrase) {
			a.t.Errorf("%s has %q: %s", a.at, phrase, a.text())
		}
	}
	return a
}

func (a answer) isAt(path string) answer {
	a.t.Helper()
	if a.at != path {
		a.t.Fatalf("ended at %s, want %s: %s", a.at, path, a.text())
	}
	return a
}
