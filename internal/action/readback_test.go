package action_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/intent"
)

const (
	firstPage = "/payments?reference=int_1"
	ours      = `{"cents":60000,"id":"p1","reference":"int_1","status":"settled","to":"acme"}`
	theirs    = `{"id":"p0","reference":"other"}`
)

// list serves pages of payments, each leading to the next. A page that begins with ! is served as it stands.
func list(contents ...string) *pages {
	target := &pages{bodies: map[string]string{}}
	for i, path := 0, firstPage; i < len(contents); i++ {
		next := fmt.Sprint("/payments?page=", i+2)
		link := `"` + next + `"`
		if i == len(contents)-1 {
			link = "null"
		}
		body, raw := strings.CutPrefix(contents[i], "!")
		if !raw {
			body = `{"payments":[` + body + `],"next":` + link + `}`
		}
		if contents[i] != "!500" {
			target.bodies[path] = body
		}
		path = next
	}
	return target
}

func TestWhatAReadbackFindsInATargetsRecords(t *testing.T) {
	t.Parallel()
	i := bind(t, example(t), payment)
	edit := func(old, with string) string { return strings.Replace(ours, old, with, 1) }
	for name, c := range map[string]struct {
		target *pages
		want   intent.Found
		says   string
	}{
		"empty":                      {list(""), intent.FoundNothing, ""},
		"only others":                {list(theirs, "", theirs), intent.FoundNothing, ""},
		"on page 3":                  {list(theirs, theirs, theirs+","+ours), intent.FoundSucceeded, ""},
		"processing":                 {list(edit("settled", "processing")), intent.FoundProcessing, ""},
		"declined":                   {list(edit("settled", "declined")), intent.FoundFailed, ""},
		"on two pages":               {list(ours, ours), intent.FoundSucceeded, ""},
		"changed between pages":      {list(edit("settled", "processing"), ours), intent.FoundUnclear, "changed"},
		"twice on one page":          {list(ours + "," + ours), intent.FoundSeveral, ""},
		"twice on the second page":   {list(ours, ours+","+ours), intent.FoundSeveral, ""},
		"two records":                {list(ours, "", edit("p1", "p2")), intent.FoundSeveral, ""},
		"another amount":             {list(edit("60000", "6000")), intent.FoundDisagrees, ""},
		"amount as text":             {list(edit("60000", `"60000"`)), intent.FoundDisagrees, ""},
		"no amount":                  {list(edit(`"cents":60000,`, "")), intent.FoundUnclear, "readback.agrees: a value is undefined"},
		"strange status":             {list(edit("settled", "secret")), intent.FoundUnclear, "no line of status"},
		"found, then an error":       {list(ours, "!500"), intent.FoundUnclear, "page 2"},
		"found after an odd record":  {list(`{"secret":1},` + ours), intent.FoundUnclear, "readback.match"},
		"500":                        {list("!500"), intent.FoundError, "page 1"},
		"500 on page 2":              {list(theirs, "!500"), intent.FoundError, "page 2"},
		"another shape":              {list(`!{"data":[],"next":null}`), intent.FoundError, "readback.records: a value is undefined"},
		"null records":               {list(`!{"payments":null,"next":null}`), intent.FoundError, "not a list"},
		"records as an object":       {list(`!{"payments":{},"next":null}`), intent.FoundError, "not a list"},
		"a page of HTML":             {list(`!"<html>secret"`), intent.FoundError, ""},
		"an odd record":              {list(theirs + `,{"ref":"int_1"}`), intent.FoundError, "readback.match: a value is undefined"},
		"no word on more":            {list(`!{"payments":[]}`), intent.FoundError, "readback.more"},
		"next is a bare cursor":      {list(`!{"payments":[],"next":"secret"}`), intent.FoundError, "readback.next"},
		"next is empty":              {list(`!{"payments":[],"next":""}`), intent.FoundError, "readback.next"},
		"next climbs":                {list(`!{"payments":[],"next":"/a/%2e%2e/b"}`), intent.FoundError, "segment"},
		"a loop":                     {list("", `!{"payments":[],"next":"?page=2"}`), intent.FoundError, "already read"},
		"as many pages as the limit": {list(make([]string, 100)...), intent.FoundNothing, ""},
		"one more":                   {list(make([]string, 101)...), intent.FoundError, "past 100 pages"},
	} {
		got := must(i.ReadBack(t.Context(), c.target, connector.Envelope{}))
		if got.Found != c.want || !strings.Contains(got.Message, c.says) || strings.Contains(got.Message, "secret") {
			t.Errorf("%s: got %s (%s), want %s", name, got.Found, got.Message, c.want)
		}
		if none := c.want == intent.FoundNothing || c.want == intent.FoundError; none != (got.Record == nil) ||
			c.want == intent.FoundSucceeded && string(got.Record) != ours || c.want == intent.FoundSeveral && !strings.HasPrefix(string(got.Record), "["+ours+",") {
			t.Errorf("%s: the record is %s", name, got.Record)
		}
	}
	if _, err := i.ReadBack(t.Context(), &pages{err: connector.ErrMoved}, connector.Envelope{}); !errors.Is(err, connector.ErrMoved) {
		t.Errorf("got %v", err)
	}
}

func TestAMissingFieldIsNeverAnAnswer(t *testing.T) {
	t.Parallel()
	for match, want := range map[string]intent.Found{
		"not record.other":                               intent.FoundError,
		"record.other != 1":                              intent.FoundError,
		"record.other == 1 or false":                     intent.FoundError,
		"record.n == 1 and record.other == 1":            intent.FoundError,
		"record.n == 1; record.other == 1":               intent.FoundError,
		"record.n":                                       intent.FoundError,
		"record.n == 2 and record.other == 1":            intent.FoundNothing,
		"not record.n == 1":                              intent.FoundNothing,
		`object.get(record, "other", "") == intent_id`:   intent.FoundNothing,
		"record.n == 1 or record.other == 1":             intent.FoundSucceeded,
		"(record.n == 2 or record.n == 1) and not false": intent.FoundSucceeded,
	} {
		a := declare(t, "readback: {path: /x, records: response.body, agrees: 'true', match: '"+match+"'}")
		if got := must(bind(t, a, "{}").ReadBack(t.Context(), &pages{bodies: map[string]string{"/x": `[{"n":1}]`}}, connector.Envelope{})); got.Found != want {
			t.Errorf("%s: got %+v, want %s", match, got, want)
		}
	}
}

func TestAComprehensionOverAMissingListIsNotEmpty(t *testing.T) {
	t.Parallel()
	i := bind(t, declare(t, "readback: {path: /x, records: '[edge.node | some edge in response.body.edges]', match: record == intent_id, agrees: 'true'}"), "{}")
	for body, want := range map[string]intent.Found{
		`{"edges":[]}`: intent.FoundNothing, `{"edges":[{"node":"int_1"}]}`: intent.FoundSucceeded, `{"errors":[]}`: intent.FoundError,
	} {
		if got := must(i.ReadBack(t.Context(), &pages{bodies: map[string]string{"/x": body}}, connector.Envelope{})); got.Found != want {
			t.Errorf("%s: got %+v, want %s", body, got, want)
		}
	}
}

func TestReadBackByLinks(t *testing.T) {
	t.Parallel()
	const readback, second = "readback: {path: /x, records: response.body, match: record.id == intent_id, agrees: 'true'", "http://127.0.0.1:1/x?page=2"
	target := &pages{bodies: map[string]string{"/x": `[]`, second: `[{"id":"int_1"}]`}, links: map[string]map[string]string{"/x": {"next": second}}}
	for paging, want := range map[string]intent.Found{
		`, more: '"next" in object.keys(response.links)', next: response.links.next}`: intent.FoundSucceeded,
		"}": intent.FoundError,
	} {
		if got := must(bind(t, declare(t, readback+paging), "{}").ReadBack(t.Context(), target, connector.Envelope{})); got.Found != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestBuiltInReadBacks(t *testing.T) {
	t.Parallel()
	sql := bind(t, declare(t, "target: db", "call: {sql: DELETE FROM t}"), "{}")
	for body, want := range map[string]intent.Found{
		`{"records":[]}`: intent.FoundNothing, `{"records":[{"row_count":1,"rows":[]}]}`: intent.FoundSucceeded, `{}`: intent.FoundError,
	} {
		target := &pages{bodies: map[string]string{"": body}}
		if got := must(sql.ReadBack(t.Context(), target, connector.Envelope{})); got.Found != want || target.asked[0] != nil {
			t.Errorf("%s: got %+v after %+v", body, got, target.asked)
		}
	}

	grpc := bind(t, declare(t, "target: rpc", "call: {json: params}", "readback: {match: record.id == intent_id, agrees: record.n == params.n}"), `{"n":1}`)
	target := &pages{bodies: map[string]string{"": `{"records":[],"next_page_token":"t"}`, "t": `{"records":[{"id":"int_1","n":1}],"next_page_token":""}`}}
	got := must(grpc.ReadBack(t.Context(), target, connector.Envelope{}))
	if got.Found != intent.FoundSucceeded || *target.asked[1].(*grpcconn.Request) != (grpcconn.Request{PageToken: "t"}) {
		t.Errorf("got %+v after %+v", got, target.asked)
	}
}
