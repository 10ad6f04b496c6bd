package stored_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/stored"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 678901000, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// filler gives every field a value of its own, so that one which is lost or mixed up shows.
type filler struct{ count int }

func (f *filler) fill(v reflect.Value) {
	f.count++
	if v.Type() == reflect.TypeFor[time.Time]() {
		v.Set(reflect.ValueOf(noon.Add(time.Duration(f.count) * time.Second)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(v.Index(0))
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		f.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key").Convert(v.Type().Key()), value)
	case reflect.String:
		v.SetString(fmt.Sprint("not UTF-8 \xff ", f.count))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(int64(f.count))
	}
}

func TestEveryFieldOfProgressIsStored(t *testing.T) {
	var want intent.Progress
	new(filler).fill(reflect.ValueOf(&want).Elem())
	want.Digest = "0a"
	want.Bundle = ""
	want.LastReceiptHash = "0c"
	// Only a decision needs these two.
	want.Charges[0].From = time.Time{}
	want.Charges[0].Limit = 0
	for _, executor := range []*authority.Actor{want.Executor, &want.Proposer, nil} {
		want.Executor = executor
		got := must(stored.Decode(must(stored.Encode(&want))))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("give each field a key in format.go, and copy it both ways in convert.go:\n%s", diff)
		}
	}
}

func TestEveryFieldOfABatchIsStored(t *testing.T) {
	var want batch.Batch
	for field, value := range reflect.ValueOf(&want).Elem().Fields() {
		if ownColumn := []string{"ID", "State", "Version", "ProposedAt", "Content"}; !slices.Contains(ownColumn, field.Name) {
			(&filler{count: 100 * field.Index[0]}).fill(value)
		}
	}
	if diff := cmp.Diff(want, must(stored.DecodeBatch(must(stored.EncodeBatch(&want))))); diff != "" {
		t.Errorf("give each field a key in batch.go, and copy it both ways:\n%s", diff)
	}
}

// example is what testdata/example.hex holds. Stored intents have such bytes, so never change the file.
var example = intent.Progress{
	Digest: "0a", Bundle: "0b", LastReceiptHash: "0c", ReceiptCount: 9,
	Proposer:     authority.Actor{ID: "agent", Token: "tok", Alias: "bot"},
	Executor:     &authority.Actor{ID: "ana", Claim: &authority.Claim{Issuer: "idp", Groups: []string{"ops"}, GroupsUntil: noon}},
	BusinessKeys: []string{"key"}, Compensates: "undone", DuplicateOf: "first",
	Reasons:  []intent.Reason{{Code: intent.OutcomeNotKnown, Message: "no answer"}},
	Deadline: noon.Add(time.Hour), Quorum: authority.Quorum{"finance": 2},
	Approvals:       []intent.Approval{{By: authority.Actor{ID: "bo"}, At: noon}},
	HoldReason:      &intent.Reason{Code: authority.Frozen, Message: "audit"},
	BudgetApprovals: []authority.Requirement{{Group: "cfo", Count: 1}},
	ChargedGrants:   &authority.GrantPair{Propose: "ask", Execute: "pay"},
	Charges: []authority.Charge{{
		Meter: authority.Meter{Grant: "pay", Budget: "EUR/day", Subject: "acme"}, Window: authority.Window{Bucket: noon}, Amount: 500,
	}},
	Attempts: []intent.Attempt{
		{Number: 1, Deadline: noon, Outcome: intent.OutcomeRetry, ClosedBy: intent.ByReply, Throttled: true},
		{Number: 2, Deadline: noon, Outcome: intent.OutcomeUnknown, ServerError: true},
		{Number: 3, Deadline: noon, Token: "secret"},
	},
	RetryAt: noon.Add(time.Minute), NoRetryReasons: []intent.Reason{{Code: intent.TargetRefused}},
	TargetAccepted: true, FencedThrough: 3, LastReadback: intent.FoundNothing, LastReadbackEmpty: true, Polls: 4,
	RestoredAt: noon.Add(time.Second), ResumeState: intent.Approved, Recovered: true, OtherActions: []string{"refund"},
	ReceiptsAtErasure: 8,
}

func exampleBytes() []byte {
	text := string(must(os.ReadFile("testdata/example.hex")))
	return must(hex.DecodeString(strings.Join(strings.Fields(text), "")))
}

func TestTheStoredBytesDoNotChange(t *testing.T) {
	got, want := must(stored.Encode(&example)), exampleBytes()
	if string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", must(cbor.Diagnose(got)), must(cbor.Diagnose(want)))
	}
	if diff := cmp.Diff(example, must(stored.Decode(want))); diff != "" {
		t.Error(diff)
	}
}

func TestAKeyFromANewerReleaseIsNoticedAndTheRestIsRead(t *testing.T) {
	const proposer, attempts, unused = uint64(1), uint64(14), uint64(99)
	for name, inside := range map[string]func(top map[any]any) any{
		"at the top":    func(top map[any]any) any { return top },
		"in an actor":   func(top map[any]any) any { return top[proposer] },
		"in an attempt": func(top map[any]any) any { return top[attempts].([]any)[0] },
	} {
		var top map[any]any
		if err := cbor.Unmarshal(exampleBytes(), &top); err != nil {
			t.Fatal(err)
		}
		inside(top).(map[any]any)[unused] = true
		got, err := stored.Decode(must(cbor.Marshal(top)))
		if diff := cmp.Diff(example, got); !errors.Is(err, intent.ErrNewer) || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestDamageIsNotTakenForANewerRelease(t *testing.T) {
	whole := exampleBytes()
	for length := range whole {
		if _, err := stored.Decode(whole[:length]); err == nil || errors.Is(err, intent.ErrNewer) {
			t.Fatalf("the first %d bytes give %v", length, err)
		}
	}
}
