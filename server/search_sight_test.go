package server_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var narrowReaders = tb.File("readers.yaml", `
principals: {r0: {kind: human}, r1: {kind: human}, r2: {kind: human}, r3: {kind: human}, r4: {kind: agent}}
grants:
  any: {to: stranger, rights: [propose], actions: ["*"], resources: ["*"]}
  r0: {to: r0, rights: [approve], actions: ["*"], resources: [account/ops]}
  r1: {to: r1, rights: [inspect], actions: [payment.*], resources: ["*"], purposes: [rent*], max_amount: {EUR: 500}}
  r1b: {to: r1, rights: [resolve], actions: [payment.*], resources: [account/h_]}
  r2: {to: r2, rights: [inspect], actions: ["*"], resources: ["*"], max_amount: {USD: 500}}
  r3: {to: r3, rights: [inspect, delegate], actions: ["*"], resources: ["*"], budgets: [{unit: EUR, amount: 1, per: day}]}`)

func TestAListHasJustWhatGetShows(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, narrowReaders)
	must(bed.As("r3").Authority.Delegate(t.Context(), &remitv1.DelegateRequest{
		Parent: "r3", Subject: &remitv1.DelegateRequest_To{To: "r4"}, Rights: []string{"inspect"}, Resources: []string{"account/h*"}, MaxAmount: map[string]int64{"EUR": 700},
	}))
	random := rand.New(rand.NewPCG(20, 2))
	var all []string
	for i := range 40 {
		p := withParam(tb.Payment(fmt.Sprint(i), 498+random.Int64N(5)+200*random.Int64N(2)), "from", []string{"ops", "hr", "h_"}[random.IntN(3)])
		p.Purpose = []string{"", "rent", "rental", "fees"}[random.IntN(4)]
		all = append(all, bed.As("stranger").Propose(p).GetId())
	}
	slices.Reverse(all)
	for _, who := range []string{"r0", "r1", "r2", "r3", "r4", "operator"} {
		reader := bed.As(who).Intents
		want := slices.DeleteFunc(slices.Clone(all), func(id string) bool {
			_, err := reader.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: id})
			return err != nil
		})
		if got := idsOf(must(reader.ListIntents(t.Context(), &remitv1.ListIntentsRequest{})).GetIntents()...); !slices.Equal(got, want) {
			t.Errorf("%s lists %d and can get %d", who, len(got), len(want))
		}
	}
}

func TestManyHiddenMatchesNeitherShowNorHideAnything(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, narrowReaders, tb.Replace("    summary:", "    fields: {payee: params.to}\n    summary:"))
	seen := bed.As("stranger").Propose(tb.Payment("seen", 5))
	hidden := bed.As("stranger").Propose(withParam(withParam(tb.Payment("hidden", 5), "from", "payroll"), "to", "Geheim"))
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `CREATE TEMP TABLE copies AS SELECT n, i.* FROM generate_series(1, 5500) n, intents i WHERE id = '`+hidden.GetId()+`';
		UPDATE copies SET id = 'in_' || translate(left(md5(n::text), 26), '0189', 'wxyz'), due = NULL;
		ALTER TABLE copies DROP n;
		INSERT INTO intents SELECT * FROM copies;
		INSERT INTO intent_fields SELECT c.proposed_at, c.id, names, words, grams FROM copies c, intent_fields w WHERE w.id = '`+hidden.GetId()+`'`))
	bed.Vouch()
	reader := bed.As("r0").Intents
	for text, want := range map[string][]string{"": idsOf(seen), "geheim": nil, "geheix": nil} {
		page := must(reader.ListIntents(t.Context(), &remitv1.ListIntentsRequest{Text: text, Counting: remitv1.Counting_COUNTING_QUICK}))
		if !slices.Equal(idsOf(page.GetIntents()...), want) || page.GetNextPageToken() != "" || page.GetTotals().GetPartial() {
			t.Errorf("%q gives %v", text, page)
		}
	}
	for _, mistake := range []*remitv1.ListIntentsRequest{
		{Text: "acme", Field: "paye"}, {AtLeast: "50", AtMost: "10", Unit: "EUR"}, {AtLeast: "12 50", Unit: "EUR"},
	} {
		_, err := reader.ListIntents(t.Context(), mistake)
		tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	}
}
