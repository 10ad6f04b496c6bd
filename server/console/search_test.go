package console_test

import (
	"encoding/base64"
	"encoding/csv"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// totalBudget is the window of the testbed's budget, as links name it.
var totalBudget = base64.RawURLEncoding.EncodeToString(must(proto.Marshal(&remitv1.BudgetWindow{
	Grant: "pay-invoices", Counter: "EUR/total", Since: &timestamppb.Timestamp{}, LastSlice: &timestamppb.Timestamp{},
})))

var payeeAndInvoice = tb.Replace("    target: bank\n", "    fields: {payee: params.to, invoice: params.invoice}\n    target: bank\n")

// records reads a CSV by the names of its columns.
func (a answer) records() (records []map[string]string) {
	rows := must(csv.NewReader(strings.NewReader(strings.TrimPrefix(a.is(http.StatusOK).body, "\uFEFF"))).ReadAll())
	for _, row := range rows[1:] {
		record := map[string]string{}
		for i, name := range rows[0] {
			record[name] = row[i]
		}
		records = append(records, record)
	}
	return records
}

func TestSearchGoesByPayeeEffectAndZone(t *testing.T) {
	t.Parallel()
	bed := newBed(t, payeeAndInvoice)
	payer := bed.As("payer")
	paid := payer.Execute(payment("17", "=Müller", 60000))
	bed.As("approver-a").Approve(paid)
	bed.As("approver-b").Approve(paid)
	payer.Await(paid.GetId(), remitv1.State_STATE_SUCCEEDED)
	payer.Execute(payment("18", "Muller", 70000))
	payer.Execute(payment("19", "acme", 2500))
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `UPDATE intents SET effect_at = '2100-01-31T23:30:00Z' WHERE id = $1`, paid.GetId()))

	auditor := signedIn(t, bed, "auditor")
	auditor.get("/search?q=MULL").says("Days and times are in UTC", "2 intents", "Took effect: 1 intent EUR 600.00", "Not final: 1 intent EUR 700.00", "Payee: Muller").lacks("acme")
	auditor.get("/search?most=25.00&unit=EUR").says("1 intent", "acme").lacks("Muller")
	const february = "by=effect&since=2100-02-01&until=2100-02-01"
	auditor.get("/search?" + february).says("No intent matches")
	auditor.get("/search?zone=Europe/Berlin&"+february).says("in Europe/Berlin", "Took effect 1 Feb 2100, 00:30:00 CET")
	rows := auditor.get("/intents.csv?zone=Europe/Berlin&" + february).records()
	for column, want := range map[string]string{
		"field_payee": "'=Müller", "field_invoice": "17", "approvers": "approver-a, approver-b", "grant": "pay-invoices", "bundle": paid.GetBundle(),
		"effect_at": "2100-01-31T23:30:00Z", "effect_local": "2100-02-01 00:30:00", "time_zone": "Europe/Berlin",
	} {
		if len(rows) != 1 || rows[0][column] != want {
			t.Errorf("%s is not %q in %v", column, want, rows)
		}
	}
	for query, cause := range map[string]string{
		"zone=Mars": "no time zone", "least=25": "needs its unit", "least=1.234&unit=EUR": "2 decimal places", "by=luck": "cannot go by", "budget=x": "damaged", "period=x": "damaged",
	} {
		auditor.get("/search?" + query).is(http.StatusBadRequest).says(cause)
		auditor.get("/intents.csv?"+query).is(http.StatusBadRequest).says(cause, "Download CSV")
	}
	must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: paid.GetId()}))
	auditor.get("/intents.csv").says(paid.GetId()).lacks("Müller")
}

var namedControl = regexp.MustCompile(`<(?:input|select)[^>]* name="(\w+)"`)

func TestTheSearchFormShowsEveryFilterAndTheCSVGoesByIt(t *testing.T) {
	t.Parallel()
	bed := newBed(t, payeeAndInvoice)
	query := must(url.ParseQuery("q=a&field=payee&state=denied,failed&by=effect&since=2030-01-01&until=2030-01-02&zone=Asia/Tokyo&min=1&max=2&unit=EUR" +
		"&action=a&resource=r&principal=p&proposer=p&approver=p&period=2030-01-01T00:00:00Z/2030-01-02T00:00:00Z&budget=" + totalBudget))
	page := signedIn(t, bed, "auditor").get("/search?" + query.Encode()).is(http.StatusOK).lacks(`href="/intents.csv`)
	_, form, _ := strings.Cut(page.body, `<form id="filters"`)
	form, _, _ = strings.Cut(form, "</form>")
	for _, control := range namedControl.FindAllStringSubmatch(form, -1) {
		query.Del(control[1])
	}
	if len(query) > 0 || strings.Contains(form, `type="hidden"`) {
		t.Errorf("the form does not show %v, or hides a filter", query)
	}
	for _, want := range []string{`formaction="/intents.csv"`, `value="DENIED,FAILED" selected`, `value="payee" selected`} {
		if !strings.Contains(form, want) {
			t.Errorf("the form lacks %s", want)
		}
	}
}

func TestAnEmptySearchSaysWhatTheReaderCannotSee(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.File("more.yaml", `grants: {cards: {to: stranger, rights: [inspect], actions: ["*"], resources: [card/*]}}`))
	signedIn(t, bed, "auditor").get("/search").says("No intents yet")
	bed.As("payer").Execute(payment("1", "acme", 1))
	signedIn(t, bed, "operator").get("/search").says("You may not see others' intents", "inspect").lacks("No intents yet")
	signedIn(t, bed, "stranger").get("/search").says("No intents that you may see", "only a part").lacks("No intents yet")
}

var (
	countLink = regexp.MustCompile(`href="(/search\?[^"]*)">(?:<b>)?(\d+)<`)
	shareLink = regexp.MustCompile(`(?s)href="(/search\?[^"]*proposer[^"]*)">.*?<td>(\d+)</td>`)
	splitLink = regexp.MustCompile(`href="(/budgets\?[^"]*)"`)
)

// followCounts checks that each number on a page leads to just so many intents.
func (p *person) followCounts(page answer, links *regexp.Regexp) (followed int) {
	p.t.Helper()
	for _, link := range links.FindAllStringSubmatch(page.body, -1) {
		found := p.get(html.UnescapeString(link[1])).is(http.StatusOK)
		if rows := strings.Count(found.body, `class="row"`); strconv.Itoa(rows) != link[2] {
			p.t.Errorf("%s lists %d intents, and %s were counted", found.at, rows, link[2])
		}
		followed++
	}
	return followed
}

func TestBudgetsAndOutcomesLeadToWhatTheyCounted(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Replace("[propose, execute]", "[propose, execute, delegate]"))
	payer := bed.As("payer")
	made := must(payer.Authority.Delegate(t.Context(), &remitv1.DelegateRequest{
		Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "worker"}, Ttl: durationpb.New(time.Hour),
		Budgets: []*remitv1.Budget{{Limit: &remitv1.Budget_Count{Count: 5}, Rolling: durationpb.New(time.Hour)}},
	}))
	worker := bed.With(made.GetToken())
	payer.Execute(payment("1", "acme", 1000))
	payer.Execute(payment("2", "blocked", 1))
	worker.Execute(payment("3", "acme", 200))
	worker.Execute(payment("4", "acme", 30))
	worker.Execute(payment("5", "acme", 60000))

	for who, shares := range map[string]int{"approver-a": 3, "auditor": 3, "operator": 0} {
		p := signedIn(t, bed, who)
		budgets := p.get("/budgets").says("payer/worker delegated by payer", "pay-invoices held by payer")
		if strings.Contains(budgets.text(), made.GetGrant().GetName()) {
			t.Errorf("a sub-agent goes by its grant's name: %s", budgets.text())
		}
		for _, link := range splitLink.FindAllStringSubmatch(budgets.body, -1) {
			shares -= p.followCounts(p.get(html.UnescapeString(link[1])).is(http.StatusOK), shareLink)
		}
		if shares != 0 {
			t.Errorf("%s misses %d shares", who, shares)
		}
	}
	split := "/budgets?budget=" + totalBudget
	signedIn(t, bed, "operator").get(split).says("Another EUR 12.30")
	auditor := signedIn(t, bed, "auditor")
	auditor.get(split).says("payer/worker EUR 2.30 EUR 0.00 2")
	if n := auditor.followCounts(auditor.get("/outcomes").says("payer/worker 2 1 0"), countLink); n < 10 {
		t.Errorf("only %d numbers are links", n)
	}
	auditor.followCounts(auditor.get("/outcomes?proposer=payer&span=hour").says("1Succeeded").lacks("worker"), countLink)
}
