package audit_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/keyring"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

const fixture = "../../receipts/testdata/v1/"

var newFixture = flag.String("new-fixture", "", "write the fixture of a new format into this folder")

func TestWriteAFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("a fixture is written once and then never changes")
	}
	bed := tb.New(t, tb.Options{})
	large := approvedPayment(bed, "large")
	kept := checkpoint(t, bed.Replica)
	bed.Bank.Fail(bank.LoseReply)
	bed.As("payer").Execute(tb.Payment("small", 100))
	bed.As("payer").Execute(tb.Payment("too large", 2_000_000))
	for name, content := range map[string][]byte{
		"log.jsonl":    export(t, bed, &remitv1.ExportRequest{}),
		"intent.jsonl": export(t, bed, &remitv1.ExportRequest{IntentId: large.GetId(), EarlierSize: kept.GetSize()}),
		"verifier.key": []byte(bed.PublicKey + "\n"), "kept.checkpoint": []byte(kept.GetCheckpoint()),
	} {
		must(0, os.WriteFile(*newFixture+"/"+name, content, 0o644))
	}
}

func fixtureKeys() receipts.Keys {
	return must(receipts.ParseKeys(string(must(os.ReadFile(fixture + "verifier.key")))))
}

func TestEveryReleaseVerifiesTheFixture(t *testing.T) {
	t.Parallel()
	f, err := audit.Verify(t.Context(), bytes.NewReader(must(os.ReadFile(fixture+"log.jsonl"))), audit.Check{Keys: fixtureKeys(), Decisions: true})
	if err != nil || !f.Complete || f.Intents != 3 || f.Attempts != 2 || f.Approvals != 2 || f.Replayed == 0 {
		t.Fatalf("%+v, %v", f, err)
	}
}

// resign signs receipts with a key of its own.
func resign(t *testing.T, entries []receipts.Entry) ([]byte, receipts.Keys) {
	secret, public, _ := keyring.Generate()
	return tb.Resign(t, entries, "remit/x", must(keyring.Parse(secret))), must(receipts.ParseKeys(public))
}

func TestAWellSignedLieIsCaught(t *testing.T) {
	t.Parallel()
	type log = []receipts.Entry
	var honest log
	must(receipts.Verifier{Keys: fixtureKeys(), Each: func(e *receipts.Entry) error {
		e.Beside = bytes.Clone(e.Beside)
		honest = append(honest, *e)
		return nil
	}}.Verify(bytes.NewReader(must(os.ReadFile(fixture + "log.jsonl")))))
	attempt := slices.IndexFunc(honest, func(e receipts.Entry) bool { return e.Kind == receipts.KindAttempt })
	approval := slices.IndexFunc(honest, func(e receipts.Entry) bool { return e.Kind == receipts.KindApproval })
	decision := attempt - 1
	before := func(outcome, subject, terms string) func(log) log {
		return func(l log) log {
			r := receipts.Receipt{Version: 1, Chain: "authority", Kind: "authority", Time: time.Now(), Outcome: outcome, Subject: subject, Terms: []byte(terms)}
			return slices.Insert(l, decision, receipts.Entry{Receipt: r})
		}
	}
	proposal := func(e receipts.Entry) bool { return e.Kind == receipts.KindIntent }
	seats := func(ids ...string) func(log) log {
		return func(l log) log { l[decision].Seats = map[string][]string{"finance": ids}; return l }
	}
	for _, c := range []struct {
		words string
		lie   func(log) log
	}{
		{"", func(l log) log { return l }},
		{"no decision allowed", func(l log) log { l[decision].Outcome = "held"; return l }},
		{"names another digest", func(l log) log { l[approval].Digest = "00"; return l }},
		{"not the one that was proposed", func(l log) log { l[attempt].Amount = new(int64(1)); return l }},
		{"counts approver-a", func(l log) log { return slices.Delete(l, approval, approval+1) }},
		{"counts approver-a", seats("approver-a", "approver-a")},
		{"counts payer", func(l log) log { l[approval].Actor = "payer"; return seats("payer", "approver-b")(l) }},
		{"needed 2 approvals", seats("approver-a")},
		{"policy asks for 2", func(l log) log { l[decision].Requires = nil; return l }},
		{"does not let board stand in", func(l log) log {
			l[decision].Fallbacks = map[string]receipts.Fallback{"finance": {Group: "board"}}
			return l
		}},
		{"no authority", before("grant_revoked", "pay-invoices", "")},
		{"counts approver", before("grant_revoked", "approve-payments", "")},
		{"although", before("frozen", "", `{"target":"bank"}`)},
		{"active one was", func(l log) log { l[decision].Bundle = "00"; return l }},
		{"records none before it", func(l log) log { l[slices.IndexFunc(l, proposal)].Outcome = "recovered"; return l }},
		{"records none before it", func(l log) log { l[approval].Kind, l[approval].Outcome = receipts.KindResolution, "restored"; return l }},
		{"records none before it", before("restore_finished", "", "{}")},
		{"already ended", func(l log) log { return append(l, l[decision], l[attempt]) }},
		{"does not record what the policy", func(l log) log { l[decision].Proposer = nil; return l }},
		{"another proposer", func(l log) log { l[decision].Proposer = &receipts.Principal{ID: "payer", Kind: "human"}; return l }},
		{"names no content", func(l log) log {
			first := &l[slices.IndexFunc(l, proposal)]
			first.Beside, first.Detail = nil, ""
			return l
		}},
		{"payee is blocked", func(l log) log {
			first := &l[slices.IndexFunc(l, proposal)]
			first.Beside = bytes.ReplaceAll(first.Beside, []byte("acme"), []byte("blocked"))
			first.Detail = receipts.Hash(first.Beside)
			return l
		}},
	} {
		file, keys := resign(t, c.lie(slices.Clone(honest)))
		_, err := audit.Verify(t.Context(), bytes.NewReader(file), audit.Check{Keys: keys, Decisions: true})
		if (err == nil) != (c.words == "") || err != nil && !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %v; want %q", err, c.words)
		}
	}
}

func TestAnErasureThatOvertakesAnExport(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("data/padding.json", `"`+strings.Repeat("x", 600_000)+`"`))
	pay("a", 70, bed.Replica)
	id, operator := bed.As("payer").Execute(tb.Payment("last", 1)).GetId(), bed.As("operator")
	_, log := openLog(t, bed.DatabaseURL, bed.Keys)
	var file []byte
	// The large bundle fills the first chunk, which leaves before the last intent has been read.
	must(0, log.Export(t.Context(), audit.Scope{}, func(c audit.Chunk) error {
		if file == nil {
			must(operator.Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: id, Note: "asked"}))
		}
		file = append(file, c.Data...)
		return nil
	}))
	if f, _, err := verify(t, bed, file, nil); err != nil || f.Erased == 0 || f.NotReplayed != 1 || !bytes.Contains(file, []byte(`{"later":`)) {
		t.Fatalf("%+v, %v", f, err)
	}
	bed.Verify()
}

func TestAChangeUnderTheRuleNeedsItsApprovedIntent(t *testing.T) {
	t.Parallel()
	files := map[string][]byte{"remit.yaml": []byte(`
changes: {approvals: {group: security, count: 1}}
principals: {ann: {kind: human, groups: [security]}, root: {kind: human}}
grants:
  administer: {to: root, rights: [administer]}
  approve: {to: ann, rights: [approve], actions: [remit.*], resources: ["*"]}`)}
	applied := func(actor string) receipts.Entry {
		return receipts.Entry{Files: files, Receipt: receipts.Receipt{Actor: actor, Outcome: receipts.OutcomeBundleApplied, Subject: receipts.BundleDigest(files)}}
	}
	token := func(actor, principal, link string) receipts.Entry {
		terms := must(json.Marshal(authority.Token{Principal: principal}))
		return receipts.Entry{Receipt: receipts.Receipt{Actor: actor, Outcome: "token_created", Subject: "tk_1", Link: link, Terms: terms}}
	}
	for name, c := range map[string]struct {
		change  receipts.Entry
		fails   bool
		byOwner int
	}{
		"the owner's bundle":  {applied(""), false, 1},
		"the owner's token":   {token("", "ann", ""), false, 1},
		"a sub-agent's token": {token("root", "root/helper", ""), false, 0},
		"a bundle":            {applied("root"), true, 0},
		"a token":             {token("root", "ann", ""), true, 0},
		"a link to nothing":   {token("root", "ann", "in_1"), true, 0},
	} {
		log := []receipts.Entry{applied(""), c.change}
		for i := range log {
			log[i].Version, log[i].Chain, log[i].Kind, log[i].Time = 1, receipts.AuthorityChain, receipts.KindAuthority, time.Now()
		}
		file, keys := resign(t, log)
		f, err := audit.Verify(t.Context(), bytes.NewReader(file), audit.Check{Keys: keys})
		if (err != nil) != c.fails || len(f.ByOwner) != c.byOwner || c.fails && !strings.Contains(err.Error(), "links to no intent") {
			t.Errorf("%s: %v, %v", name, f.ByOwner, err)
		}
	}
}
