package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// wideFolder has 50 actions, each with a grant. Every team grants to the same principal of the root too.
func wideFolder(t testing.TB, team string, edits ...tb.Edit) bundle.Files {
	files := tb.Folder(t, team, append(edits, tb.Replace("group:"+team+"-approvers", "group:security"))...)
	_, rest, _ := strings.Cut(string(files["remit.yaml"]), "actions:\n")
	declaration, _, _ := strings.Cut(rest, "grants:\n")
	for i := 1; i < 50; i++ {
		name := fmt.Sprintf("%s.pay%d", team, i)
		files["actions/"+name+".yaml"] = fmt.Appendf(nil, "actions:\n%sgrants:\n  %s: {to: stranger, rights: [propose, execute], actions: [%[2]s], resources: ['*']}\n",
			strings.Replace(declaration, team+".pay", name, 1), name)
	}
	return files
}

// wideRoot declares billing, payroll and more teams, up to so many.
func wideRoot(t testing.TB, teams int, edits ...tb.Edit) (root bundle.Files, names []string) {
	names = []string{"billing", "payroll"}[:min(teams, 2)]
	more := "teams:\n"
	for i := len(names); i < teams; i++ {
		name := fmt.Sprintf("team%03d", i)
		names = append(names, name)
		more += fmt.Sprintf("  %s: {secrets: [%s_*], addresses: ['http://127.0.0.1:*']}\n", name, strings.ToUpper(name))
	}
	return tb.Root(t, append(edits, tb.File("teams.yaml", more))...), names
}

func wideBundle(t testing.TB, teams int) bundle.Files {
	root, names := wideRoot(t, teams)
	parts := map[string]bundle.Files{"": root}
	for _, team := range names {
		parts[team] = wideFolder(t, team)
	}
	return bundle.Join(parts)
}

// bundleBytes adds up the rows that hold bundles.
func bundleBytes(t testing.TB, url string) (size int64) {
	db := must(pgx.Connect(t.Context(), url))
	defer db.Close(t.Context())
	for _, table := range []string{"bundles", "bundle_files", "part_files", "file_contents"} {
		size += must(pgx.CollectOneRow(must(db.Query(t.Context(), `SELECT coalesce(sum(length(r::text)), 0) FROM `+table+` r`)), pgx.RowTo[int64]))
	}
	return size
}

func TestATeamsChangeStoresOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	list := tb.File("data/list.json", `["`+strings.Repeat("x", 100_000)+`"]`)
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", list))
	bed.As("billing-admin").ApplyTeam("billing", tb.Folder(t, "billing", list))
	before := bundleBytes(t, bed.DatabaseURL)
	bed.As("billing-admin").ApplyTeam("billing", tb.Folder(t, "billing", list, noting("new")))
	if grown := bundleBytes(t, bed.DatabaseURL) - before; grown > 2000 || before < 100_000 {
		t.Errorf("%d bytes grew by %d", before, grown)
	}
}

// BenchmarkTeams sets 100 teams of 50 actions beside one.
func BenchmarkTeams(b *testing.B) {
	for _, teams := range []int{1, 100} {
		b.Run("teams="+strconv.Itoa(teams), func(b *testing.B) {
			began := time.Now()
			bed := tb.NewTeams(b, tb.Options{DatabaseURL: durable(b), Files: wideBundle(b, teams)})
			b.Logf("the first bundle took %s", time.Since(began))
			follower := bed.Start()
			shared, admin, operator := bed.As("stranger"), bed.As("billing-admin"), bed.As("operator")
			must(operator.Identity.GetCaller(b.Context(), &remitv1.GetCallerRequest{}))
			next := 0
			payment := func() *remitv1.Proposal {
				next++
				p := tb.TeamPayment("billing", strconv.Itoa(next), 1)
				p.Action += "7"
				return p
			}
			b.Run("preview", func(b *testing.B) {
				for b.Loop() {
					must(shared.Intents.Preview(b.Context(), &remitv1.PreviewRequest{Proposal: payment()}))
				}
			})
			b.Run("execute", func(b *testing.B) {
				for b.Loop() {
					tb.Is(b, shared.Execute(payment()), succeeded)
				}
			})
			// Each of these ends when another replica has the change too.
			b.Run("apply", func(b *testing.B) {
				before := bundleBytes(b, bed.DatabaseURL)
				for b.Loop() {
					next++
					admin.ApplyTeam("billing", wideFolder(b, "billing", noting(strconv.Itoa(next))))
					must(0, follower.Parts().Authority.Sync(b.Context()))
				}
				b.ReportMetric(float64(bundleBytes(b, bed.DatabaseURL)-before)/float64(b.N), "stored-B/op")
			})
			for name, edit := range map[string]func() tb.Edit{
				"other-rego": func() tb.Edit { return noting(strconv.Itoa(next)) },
				"principal":  func() tb.Edit { return tb.File("more.yaml", fmt.Sprintf("principals: {new%d: {kind: human}}", next)) },
			} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						next++
						root, _ := wideRoot(b, teams, edit())
						operator.ApplyTeam("", root)
						must(0, follower.Parts().Authority.Sync(b.Context()))
					}
				})
			}
		})
	}
}
