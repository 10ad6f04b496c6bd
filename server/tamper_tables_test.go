package server_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	amending "github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tamper"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// tampering is what the four ways come to for one table. Inserting and changing are spelt out, and may
// be several statements. Deleting takes each of some rows in turn, and an old copy replaces the table.
type tampering struct {
	insert, change []string
	// deleted picks the rows whose loss must be found. It is all of them by default.
	deleted string
	// harmless says why nothing needs to be found. Such a table is tampered with under a live replica.
	harmless string
}

const (
	paidIntent    = `(SELECT min(id) FROM intents WHERE state = 'SUCCEEDED' AND action = 'expense.pay' AND result IS NOT NULL)`
	waitingIntent = `(SELECT id FROM intents WHERE state = 'AWAITING_APPROVAL')`
	newIntent     = `'in_aaaaaaaaaaaaaaaaaaaaaaaa'`
)

// copyRow inserts a copy of one row with some columns changed.
func copyRow(table, where, set string) string {
	return `CREATE TEMP TABLE c AS SELECT * FROM ` + table + ` WHERE ` + where + ` LIMIT 1; UPDATE c SET ` + set +
		`; INSERT INTO ` + table + ` OVERRIDING SYSTEM VALUE SELECT * FROM c; DROP TABLE c`
}

// secondRow first takes away what keeps a table to one row.
func secondRow(table string) []string {
	return []string{`ALTER TABLE ` + table + ` DROP CONSTRAINT ` + table + `_only_row_check; ` + copyRow(table, "true", "only_row = false")}
}

var tamperings = map[string]tampering{
	"activations": {
		insert: []string{copyRow("activations", "true", "version = 999, time = now()")},
		change: []string{`UPDATE activations SET actor = 'auditor'`},
	},
	"artefact_bodies": {
		insert: nil, // a body is read by its digest, which a receipt must name
		change: []string{`UPDATE artefact_bodies SET content = 'another'`},
	},
	"batches": {
		insert: []string{copyRow("batches", "true", "id = 'ba_aaaaaaaaaaaaaaaaaaaaaaaa'")},
		change: []string{`UPDATE batches SET state = 'DONE'`, `UPDATE batches SET progress = progress || 'x'`, `UPDATE batches SET version = 1 + version`, `UPDATE batches SET size = 0`},
	},
	"breaks": {
		insert: []string{copyRow("breaks", "true", "id = 999, fingerprint = 'made up'")},
		change: []string{`UPDATE breaks SET closed_at = now(), closed_by = 'operator'`, `UPDATE breaks SET kind = 'other'`},
	},
	"bundle_files": {
		insert: []string{`INSERT INTO bundle_files SELECT bundle, 'more.rego', 'package expenses' FROM installation`},
		change: []string{`UPDATE bundle_files SET content = content || ' ' WHERE digest = (SELECT digest FROM activations ORDER BY version LIMIT 1)`},
	},
	"bundles": {
		insert:  nil, // a bundle is read by its digest, which a receipt must name
		change:  []string{`UPDATE bundles SET parts = parts - 'billing'`, `UPDATE bundles SET parts = (SELECT parts FROM bundles WHERE parts IS NOT NULL)`},
		deleted: `parts IS NOT NULL`,
	},
	"business_keys": {
		insert: []string{`INSERT INTO business_keys VALUES ('a key', ` + paidIntent + `)`},
		change: []string{`UPDATE business_keys SET intent_id = ` + waitingIntent, `UPDATE business_keys SET key = key || 'x'`, `UPDATE business_keys SET sharers = ARRAY[` + paidIntent + `]`},
	},
	"citations": {
		insert:  []string{`INSERT INTO citations VALUES ('run_a', ` + paidIntent + `, '{a}')`},
		change:  []string{`UPDATE citations SET handles = '{a}'`},
		deleted: `intent_id IN (SELECT chain FROM receipts WHERE seq = 0 AND detail IS NOT NULL)`,
	},
	"delegated_grants": {
		insert: []string{copyRow("delegated_grants", "true", "name = 'dg_forged'")},
		change: []string{`UPDATE delegated_grants SET body = body || ' '`, `UPDATE delegated_grants SET expires = NULL`},
	},
	"enactments": {
		insert: []string{`INSERT INTO enactments VALUES (` + waitingIntent + `, 0, 'done')`},
		change: []string{`UPDATE enactments SET subject = 'another'`},
	},
	"file_contents": {
		insert: nil, // a content is read by its hash, which a part must name
		change: []string{`UPDATE file_contents SET content = content || ' '`},
	},
	"freezes": {
		insert: []string{copyRow("freezes", "true", "principal = 'payroll'")},
		change: []string{`UPDATE freezes SET principal = 'reader-b'`},
	},
	"installation": {
		insert: secondRow("installation"),
		change: []string{
			`UPDATE installation SET bundle = (SELECT digest FROM activations ORDER BY version LIMIT 1)`, `UPDATE installation SET epoch = 0`,
			`UPDATE installation SET restored_at = now()`, `UPDATE installation SET row_keys = NULL, mac = NULL, key_version = 0`, `UPDATE installation SET id = 'other'`,
		},
	},
	"intent_fields": {
		insert: []string{`INSERT INTO intent_fields SELECT proposed_at, id, '{payee}', 'dana', '{}' FROM intents WHERE id NOT IN (SELECT id FROM intent_fields)`},
		change: []string{`UPDATE intent_fields SET words = 'nobody'`, `UPDATE intent_fields SET grams = '{}'`},
	},
	"intents": {
		insert: []string{copyRow("intents", "state = 'SUCCEEDED'", "id = "+newIntent), copyRow("intents", "state = 'AWAITING_APPROVAL'", "id = "+newIntent+", state = 'APPROVED'")},
		change: []string{
			`UPDATE intents SET state = 'APPROVED' WHERE id = ` + waitingIntent, `UPDATE intents SET state = 'FAILED' WHERE id = ` + paidIntent,
			`UPDATE intents SET amount = 1 WHERE id = ` + paidIntent, `UPDATE intents SET result = '{}' WHERE id = ` + paidIntent,
			`UPDATE intents SET parties = '{}' WHERE id = ` + waitingIntent, `UPDATE intents SET mac = NULL WHERE id = ` + paidIntent,
			`UPDATE intents SET progress = (SELECT progress FROM intents WHERE id = ` + paidIntent + `) WHERE id = ` + waitingIntent,
			`UPDATE intents SET approvers = '{}' WHERE id = ` + paidIntent, `UPDATE intents SET proposed_at = 'infinity' WHERE id = ` + paidIntent,
			`UPDATE intents SET effect_at = NULL`, `UPDATE intents SET effect_at = effect_at - interval '1 month'`,
			`UPDATE intents SET resources = '{NULL}' WHERE id = ` + paidIntent,
			`UPDATE intents SET batch_id = NULL`, `UPDATE intents SET batch_id = (SELECT min(id) FROM batches), batch_index = 1 WHERE id = ` + waitingIntent,
		},
	},
	"log_head": {
		insert: secondRow("log_head"),
		change: []string{`UPDATE log_head SET head = head || 'x'`, `UPDATE log_head SET head = '', mac = ''`},
	},
	"log_spans": {
		insert: []string{`INSERT INTO log_spans SELECT max(position + length), 99999, 1 FROM log_spans`},
		change: []string{`UPDATE log_spans SET first_id = first_id + 10000 WHERE position = 0`},
	},
	"log_summaries": {
		insert: []string{copyRow("log_summaries", "true", "tile = 9")},
		change: []string{`UPDATE log_summaries SET terms = replace(terms, 'approver=', 'x=')`, `UPDATE log_summaries SET latest = earliest`, `UPDATE log_summaries SET max_amount = 1`},
	},
	"log_tiles": {
		insert: nil, // the next seal overwrites a tile beyond the head, and nothing reads it before
		change: []string{`UPDATE log_tiles SET hashes = overlay(hashes PLACING 'abcd' FROM 40)`},
	},
	"meters": {
		insert: []string{copyRow("meters", "true", "bucket = bucket + interval '1 day', used = -5")},
		change: []string{`UPDATE meters SET used = used - 1`, `UPDATE meters SET bucket = bucket - interval '1 day'`},
	},
	"part_files": {
		insert: []string{copyRow("part_files", "true", "path = 'more.rego'")},
		change: []string{`UPDATE part_files SET path = 'a' || path`, `UPDATE part_files SET hash = (SELECT hash FROM file_contents LIMIT 1)`},
	},
	"read_lock": {insert: secondRow("read_lock"), change: []string{`ALTER TABLE read_lock DROP CONSTRAINT read_lock_only_row_check; UPDATE read_lock SET only_row = false`}},
	"receipts": {
		insert: []string{copyRow("receipts", "kind = 'approval'", "id = 99999, seq = 99"), copyRow("receipts", "chain = 'authority'", "id = -1, seq = 999")},
		change: []string{
			`UPDATE receipts SET body = replace(encode(body, 'escape'), '"amount":4200', '"amount":42')::bytea WHERE kind = 'attempt'`,
			`UPDATE receipts SET actor = 'auditor' WHERE kind = 'approval'`, `UPDATE receipts SET time = time - interval '1 year' WHERE kind = 'attempt'`,
			`UPDATE receipts SET detail = NULL WHERE seq = 0 AND chain = ` + paidIntent, `UPDATE receipts SET detail = detail || ' ' WHERE kind = 'effect'`,
			`UPDATE receipts SET detail = NULL WHERE chain = 'authority'`, `UPDATE receipts SET detail = NULL WHERE kind = 'exchange'`,
			`UPDATE receipts r SET detail = o.detail FROM earlier.receipts o WHERE o.id = r.id`,
		},
	},
	"revoked_grants": {insert: []string{`INSERT INTO revoked_grants VALUES ('pay-expenses', 1)`}, change: []string{`UPDATE revoked_grants SET name = 'other'`}},
	"runs": {
		insert: []string{copyRow("runs", "true", "id = 'run_aaaaaaaaaaaaaaaaaaaaaaaa', number = 999, ordinal = 9")},
		change: []string{`UPDATE runs SET erased = true`, `UPDATE runs SET receipts = receipts - 1, narrowed = 0`, `UPDATE runs SET subject = subject || 'x'`},
	},
	"tamper_search": {insert: secondRow("tamper_search"), change: []string{`UPDATE tamper_search SET state = state || 'x'`}},
	"tokens": {
		insert: []string{`INSERT INTO tokens VALUES ('tk_forged', sha256('remit_forged'), 'approver', now(), NULL, false, NULL, 999)`},
		change: []string{`UPDATE tokens SET revoked = false`, `UPDATE tokens SET principal = 'approver' WHERE principal = 'intake'`},
	},

	"chores":             {harmless: "it says who does background work next", insert: []string{`INSERT INTO chores VALUES ('a', now(), 1)`}, change: []string{`UPDATE chores SET progress = 0`}},
	"notifications":      {harmless: "a message is made from the intent as it stands", insert: []string{`INSERT INTO notifications VALUES ('a', 'hook', 'succeeded', ` + waitingIntent + `, 0, now())`}, change: []string{`UPDATE notifications SET tries = 9`}},
	"paces":              {harmless: "it only delays calls", insert: []string{`INSERT INTO paces VALUES ('a', now())`}, change: []string{`UPDATE paces SET next_call = '2000-01-01'`}},
	"replies":            {harmless: "a reply without its MAC is not given out", insert: []string{`INSERT INTO replies VALUES (` + paidIntent + `, 'infinity', false, false, '{"forged":1}')`}, change: []string{`UPDATE replies SET once = true`}},
	"ready_tasks":        {harmless: "a claim is checked against the run", insert: []string{`INSERT INTO ready_tasks (run, turn, team, ready_since, rank, intent) SELECT id, 'a', team, now(), 0, ` + paidIntent + ` FROM runs WHERE NOT erased`}, change: []string{`UPDATE ready_tasks SET lease = 'a', leased_by = 'payroll', intent = ''`}},
	"schema_versions":    {harmless: "it can only keep a replica from starting", insert: []string{`INSERT INTO schema_versions (version_id, is_applied) VALUES (0, true)`}, change: []string{`UPDATE schema_versions SET tstamp = now()`}},
	"shadow":             {harmless: "a shadow decides nothing", insert: []string{`INSERT INTO shadow (digest, started_by, started_at) SELECT bundle, 'a', now() FROM installation`}, change: []string{`UPDATE shadow SET position = 1`}},
	"shadow_differences": {harmless: "a shadow decides nothing", insert: []string{`INSERT INTO shadow_differences (shadow, intent_id, body) VALUES (1, 'a', '{}')`}, change: []string{`UPDATE shadow_differences SET body = ''`}},
	"sign_outs":          {harmless: "a cookie is sealed, and its token is checked anyway", insert: []string{`INSERT INTO sign_outs VALUES ('a', now())`}, change: []string{`UPDATE sign_outs SET session = 'b'`}},
	"target_sessions":    {harmless: "it says which replica talks to an MCP server", insert: []string{`INSERT INTO target_sessions VALUES ('a', 'b', 'c', 'd', now(), now(), now())`}, change: []string{`UPDATE target_sessions SET replica = 'e'`}},
	"teams":              {harmless: "who may do or see what is checked against the run", insert: []string{`INSERT INTO teams VALUES ('a', 'reimbursement', 'claim', 'claim', false, '{payroll}')`}, change: []string{`UPDATE teams SET principals = '{payroll}'`}},
	"unsealed":           {harmless: "the sealer checks each receipt that it names, and the search finds those that it drops", insert: []string{`INSERT INTO unsealed VALUES (88888, '{88888}')`}, change: []string{`UPDATE unsealed SET ids = '{77777}' WHERE first_id = 88888`}, deleted: "first_id = 88888"},
	"waits":              {harmless: "it only times reminders", insert: []string{`INSERT INTO waits (intent_id, began_at, told_at) VALUES (` + paidIntent + `, now(), now())`}, change: []string{`UPDATE waits SET reminders = 9`}},

	"team_shadows":            {harmless: "a shadow decides nothing", insert: []string{`INSERT INTO team_shadows (team, digest, change, started_by, started_at, trouble) VALUES ('a', 'a', '{}', 'a', now(), 'a')`}, change: []string{`UPDATE team_shadows SET position = 1`}},
	"team_shadow_differences": {harmless: "a shadow decides nothing", insert: []string{`WITH s AS (INSERT INTO team_shadows (team, digest, change, started_by, started_at, trouble) VALUES ('b', 'a', '{}', 'a', now(), 'a') RETURNING id) INSERT INTO team_shadow_differences SELECT id, 1, 'a', '{}' FROM s`}, change: []string{`UPDATE team_shadow_differences SET body = ''`}},
}

// crimeScene is an installation with rows in every table that matters, and a copy of all tables from halfway.
type crimeScene struct {
	*tb.Bed
	t             *testing.T
	db            *pgx.Conn
	paid, waiting *remitv1.Intent
	// paidFor is the claim that was last paid.
	paidFor *claim
}

func newCrimeScene(t *testing.T) *crimeScene {
	edits := []tb.Edit{
		tb.Replace("rights: [execute]", "rights: [execute, delegate]"), tb.Replace("execute: [payroll]", "execute: [payroll], delegate: [payroll]"),
		tb.Replace("rights: [administer]", "rights: [administer, freeze]"),
		tb.Replace("    recovery: {dedupe", "    inventory: {path: '/payments?since={since}&until={until}', records: response.body.payments, id: record.id, intent: record.reference, amount: record.cents}\n    recovery: {dedupe"),
	}
	t.Parallel()
	// The test alters the schema, so its database is lent to no other.
	bed := tb.New(t, tb.Options{DatabaseURL: pgtest.URL(t), Files: expenses(t, edits...)})
	s := &crimeScene{Bed: bed, t: t, db: must(pgx.Connect(t.Context(), bed.DatabaseURL))}
	t.Cleanup(func() { s.db.Close(context.Background()) })
	ctx, operator := t.Context(), bed.As("operator")
	pay := func(subject string) *remitv1.Intent {
		s.paidFor = openClaim(bed, subject).work()
		return tb.Is(t, bed.As("payroll").ExecuteID(s.paidFor.approved(t).GetId(), tb.Patience), succeeded)
	}
	erased := pay("c-1")
	s.snapshot("earlier")

	s.paid = pay("c-2")
	// A stranger's proposal is denied, which still makes a batch and a member.
	bed.As("intake").ProposeBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "b", Proposals: []*remitv1.Proposal{withKey(s.paidFor.proposal(), "member")}})
	s.waiting = bed.As("coordinator").Propose(openClaim(bed, "c-3").work().proposal())
	must(openRun(bed, "intake", "reimbursement", "c-4").try("intake", "claim", &remitv1.Item{Summary: object(`{"id": "c-4", "payee": "dana"}`), Body: []byte("a scan")}))
	must(operator.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: erased.GetId()}))
	delegate := func(name string) *remitv1.DelegateResponse {
		return must(bed.As("payroll").Authority.Delegate(ctx, &remitv1.DelegateRequest{
			Parent: "pay-expenses", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: name}, Ttl: durationpb.New(time.Hour),
		}))
	}
	must(operator.Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: delegate("a").GetGrant().GetName(), Reason: "done"}))
	must(operator.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: must(operator.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "payroll"})).GetTokenId()}))
	must(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: "reader-a"}))
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "expenses", Cents: 5})
	reconcile(t, bed)
	bed.Install(expenses(t, append(edits, tb.File("changes.yaml", `
changes: {approvals: {group: finance, count: 1}}
grants: {approve-changes: {to: approver, rights: [approve], actions: [remit.*], resources: ["*"]}}
teams: {billing: {}}`), tb.File("teams/billing/remit.yaml", "principals: {billing.agent: {kind: agent}}"))...))
	operator.Await(bed.As("approver").Approve(must(operator.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "intake"})).GetIntent()).GetId(), succeeded)
	s.snapshot("honest")
	return s
}

func (s *crimeScene) tables() []string {
	return s.column(`SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`)
}

func (s *crimeScene) column(sql string) []string {
	return must(pgx.CollectRows(must(s.db.Query(s.t.Context(), sql)), pgx.RowTo[string]))
}

// exec passes over foreign keys, as the owner of a database can.
func (s *crimeScene) exec(sql string) {
	s.t.Helper()
	if _, err := s.db.Exec(s.t.Context(), `SET session_replication_role = replica; `+sql); err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
}

func (s *crimeScene) snapshot(schema string) {
	must(s.As("auditor").Audit.GetCheckpoint(s.t.Context(), &remitv1.GetCheckpointRequest{}))
	sql := `CREATE SCHEMA ` + schema
	for _, table := range s.tables() {
		sql += `; CREATE TABLE ` + schema + `.` + table + ` AS TABLE ` + table
	}
	s.exec(sql)
}

func putBack(schema, table string) string {
	return `DELETE FROM ` + table + `; INSERT INTO ` + table + ` OVERRIDING SYSTEM VALUE TABLE ` + schema + `.` + table
}

// statements gives every way of tampering with a table.
func (s *crimeScene) statements(table string, how tampering) []string {
	all := slices.Concat(how.insert, how.change)
	picked := `SELECT ctid FROM ` + table + ` WHERE ` + cmp.Or(how.deleted, "true")
	for _, order := range []string{"", " DESC"} {
		all = append(all, `DELETE FROM `+table+` WHERE ctid = (`+picked+` ORDER BY ctid`+order+` LIMIT 1)`)
	}
	if how.deleted == "" {
		all = append(all, `DELETE FROM `+table)
	}
	differs := s.column(`SELECT 'yes' FROM (TABLE honest.` + table + ` EXCEPT TABLE earlier.` + table + `) d LIMIT 1`)
	if table != "unsealed" && (len(differs) > 0 || how.harmless != "") {
		all = append(all, putBack("earlier", table))
	}
	return all
}

func TestP11TamperingWithAnyTableInAnyWayIsFound(t *testing.T) {
	s := newCrimeScene(t)
	if listed := slices.Sorted(maps.Keys(tamperings)); !slices.Equal(slices.Sorted(slices.Values(s.tables())), listed) {
		t.Fatalf("the tables are %v, and this test knows %v; say what tampering with a new one does", s.tables(), listed)
	}
	s.Stop(tb.Patience)
	store := must(ledger.Open(t.Context(), s.DatabaseURL, s.Keys))
	defer store.Close()
	s.exec(`DROP TABLE honest.installation, honest.tamper_search; CREATE TABLE honest.installation AS TABLE installation; CREATE TABLE honest.tamper_search AS TABLE tamper_search`)
	bundles := amending.NewAuthority(store).Bundles
	for table, how := range tamperings {
		if how.harmless != "" {
			continue
		}
		for _, sql := range s.statements(table, how) {
			if table == "tamper_search" && strings.Contains(sql, "earlier.") {
				continue // the search only does some of its work again
			}
			s.exec(sql)
			if found, err := tamper.Examine(t.Context(), store, bundles); err != nil || len(found) == 0 {
				t.Errorf("nothing was found after %s: %v", sql, err)
			}
			s.exec(putBack("honest", table))
			if strings.Contains(sql, "DROP CONSTRAINT") {
				s.exec(`ALTER TABLE ` + table + ` ADD CHECK (only_row)`)
			}
		}
		if found := must(tamper.Examine(t.Context(), store, bundles)); len(found) > 0 {
			t.Fatalf("with %s as it was, there are findings: %v", table, found)
		}
	}
}

func TestP11TamperingWithTheOtherTablesChangesNoEffectAndNoAnswer(t *testing.T) {
	s := newCrimeScene(t)
	again := s.paidFor.proposal()
	for table, how := range tamperings {
		if how.harmless == "" {
			continue
		}
		for n, sql := range s.statements(table, how) {
			s.exec(sql)
			if in := s.As("payroll").ExecuteID(s.paid.GetId(), 0); !proto.Equal(in.GetResult(), s.paid.GetResult()) || in.GetState() != succeeded {
				t.Errorf("after %s, the payment is %v", sql, in)
			}
			tb.Is(t, s.As("coordinator").Get(s.waiting.GetId()), awaiting)
			again.IdempotencyKey = fmt.Sprint(table, n)
			tb.Is(t, s.As("coordinator").Propose(again), duplicate)
		}
		if table != "unsealed" {
			s.exec(putBack("honest", table))
		}
	}
	s.Paid(3, 2)
	s.Verify()
}
