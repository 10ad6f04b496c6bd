package ledger

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/pgtest"
)

// Before a guard joins this list, the fast commit must check it, and the next test must draw it.
var fastFields = []string{"Intent", "Steps", "Send", "CheckAuthority", "CommitBefore", "CheckKeys", "MustFit", "Reserve"}

func TestOnlyKnownFieldsOfAChangeTakeTheFastCommit(t *testing.T) {
	t.Parallel()
	for _, part := range []reflect.Type{reflect.TypeFor[intent.Change](), reflect.TypeFor[intent.Guards]()} {
		for f := range part.Fields() {
			if !f.IsExported() || f.Anonymous {
				continue
			}
			w := &write{Change: &intent.Change{}}
			setNonZero(reflect.ValueOf(w.Change).Elem().FieldByName(f.Name))
			if locked := w.needsLockedCommit(); locked == slices.Contains(fastFields, f.Name) {
				t.Errorf("with only %s set, needsLockedCommit is %t", f.Name, locked)
			}
		}
	}
}

func setNonZero(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(noon))
	case v.Kind() == reflect.Struct:
		setNonZero(v.Field(0))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case v.Kind() == reflect.String:
		v.SetString("set")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(1)
	}
}

// The common guards are written twice: in SQL for the fast commit, and in Go for the locked one.
func TestOneRoundTripCommitsJustTheBatchesWithNoConflict(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), open(t, pgtest.URL(t), newKeys())
	must(l.general.Exec(ctx, `UPDATE installation SET epoch = 2, version = 3`))
	worlds := 0
	commits := 0
	refusals := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		worlds++
		name := func(label string, most int) string {
			return fmt.Sprint(label, worlds, "-", rapid.IntRange(0, most).Draw(t, label))
		}
		rarely := func(label string) bool { return rapid.Uint64().Draw(t, label)%13 == 7 }
		versions := map[string]int64{}
		for range 6 {
			var batch []*write
			for range rapid.IntRange(1, 3).Draw(t, "writes") {
				id := name("intent", 30)
				w := &write{authorityVersion: 2, Change: change(id, versions[id], intent.Guards{CheckAuthority: true, Reserve: true, CommitBefore: l.Now().Add(time.Hour)})}
				if rarely("stale") {
					w.Intent.Version = rapid.SampledFrom([]int64{0, 99}).Draw(t, "version")
					w.Intent.ReceiptCount = w.Intent.Version
				}
				if rarely("authority") {
					w.authorityVersion = rapid.Int64Range(1, 4).Draw(t, "read")
				}
				w.CheckKeys = w.Intent.Version == 0
				if w.CheckKeys {
					w.Intent.BusinessKeys = []string{name("key", 30)}
				}
				bucket := noon.Add(time.Duration(rapid.IntRange(0, 1).Draw(t, "bucket")) * time.Minute)
				charge := authority.Charge{
					Meter: authority.Meter{Grant: name("grant", 1)}, Window: authority.Window{Bucket: bucket},
					Amount: rapid.Int64Range(0, 3).Draw(t, "amount"), Limit: rapid.Int64Range(5, 8).Draw(t, "limit"),
				}
				if rapid.Bool().Draw(t, "rolling") {
					charge.From = bucket.Add(-time.Minute)
				}
				w.MustFit, w.Intent.Charges = []authority.Charge{charge}, []authority.Charge{charge}
				w.next = w.Intent
				check(l.encode(w))
				batch = append(batch, w)
			}
			check(l.general.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
				conflict, before := firstConflict(ctx, conn, batch), rows(ctx, conn)
				switch committed := must(l.commitFast(ctx, conn, batch)); {
				case committed != (conflict == nil):
					t.Fatalf("committed is %t, and checking each change gives %v", committed, conflict)
				case committed == (rows(ctx, conn) == before):
					t.Fatalf("committed is %t, and the tables say otherwise", committed)
				case committed:
					commits++
					for _, w := range batch {
						versions[w.next.ID] = w.next.Version
					}
				default:
					refusals[fmt.Sprint(conflict.Stale, conflict.Narrowed, conflict.Holder != "", conflict.Usage != nil)]++
				}
				return nil
			}))
		}
	})
	if commits < 20 || len(refusals) != 4 {
		t.Errorf("too few kinds of case: %d commits, and refusals %v", commits, refusals)
	}
}

func firstConflict(ctx context.Context, conn *pgxpool.Conn, batch []*write) *Conflict {
	b := begin(batch)
	seen := queueSnapshot(b, batch)
	b.Queue(`ROLLBACK`)
	check(conn.SendBatch(ctx, b).Close())
	for _, w := range batch {
		if conflict := seen.check(w); conflict != nil {
			return conflict
		}
		seen.apply(w)
	}
	return nil
}
