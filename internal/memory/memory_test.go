package memory_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/policy"
)

func TestAPoolNeverGivesMoreThanItHasOrAllToOneOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool := memory.NewPool(1000, 0.5)
		type held struct {
			*memory.Hold
			amount int
		}
		holds := map[string][]held{}
		for range 100 {
			owner := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "owner")
			amount := rapid.IntRange(1, 500).Draw(t, "amount")
			if own := holds[owner]; len(own) > 0 && rapid.Bool().Draw(t, "release") {
				own[0].Release()
				own[0].Release()
				holds[owner] = own[1:]
			} else if hold, err := pool.Try(owner, amount); err == nil {
				holds[owner] = append(own, held{hold, amount})
			}
			total := 0
			for owner, list := range holds {
				own := 0
				for _, h := range list {
					own += h.amount
				}
				if own > 500 {
					t.Fatalf("%s holds %d", owner, own)
				}
				total += own
			}
			if total > 1000 || total != pool.Used() {
				t.Fatalf("%d is held, and the pool counts %d", total, pool.Used())
			}
		}
	})
}

func TestWaitersAreServedFairly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(100, 0.5)
		wait := func(ctx context.Context, owner string, amount int) chan *memory.Hold {
			result := make(chan *memory.Hold, 1)
			go func() {
				hold, _ := pool.Take(ctx, owner, amount)
				result <- hold
			}()
			synctest.Wait()
			return result
		}
		slow := <-wait(t.Context(), "slow", 50)
		impatient, giveUp := context.WithCancel(t.Context())
		more := wait(impatient, "slow", 10)
		other := wait(t.Context(), "other", 20)
		if len(more) != 0 || len(other) != 1 {
			t.Fatal("an owner that has its share must wait, and hold up no other")
		}
		huge := wait(t.Context(), "huge", 1<<40)
		if _, err := pool.Try("small", 1); !errors.Is(err, memory.ErrFull) {
			t.Fatal("small work passed large work, which could then starve")
		}
		giveUp()
		if <-more != nil {
			t.Fatal("a waiter that gave up got room")
		}
		slow.Release()
		(<-huge).Release()
		(<-other).Release()
		if pool.Used() != 0 {
			t.Fatalf("%d is still held", pool.Used())
		}
	})
}

func TestATabIsOpenUntilItsLastUserCloses(t *testing.T) {
	pool := memory.NewPool(10*memory.MiB, 1)
	tab, err := (&memory.Calls{Open: pool, Bytes: pool, Parsed: pool}).Begin("a", 100)
	if err := errors.Join(err, tab.Keep(memory.MiB), tab.Parse(t.Context(), 8*memory.MiB)); err != nil {
		t.Fatal(err)
	}
	if !errors.Is(tab.Keep(2*memory.MiB), memory.ErrFull) {
		t.Error("it took more than there is")
	}
	tab.Share().Settle(0)
	tab.Close()
	if pool.Used() != memory.MiB+100 {
		t.Errorf("%d is held after the parsed forms were dropped", pool.Used())
	}
	tab.Close()
	if pool.Used() != 0 {
		t.Errorf("%d is still held", pool.Used())
	}
}

func TestAReadThatLacksRoomIsMadeAgainWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, reply := memory.ForReply(t.Context(), "bank")
		all := reply.Arrived(64 * memory.MiB)
		var refusals []error
		var reader memory.Reader
		hold, err := reader.Read(t.Context(), t.Context(), "bank", func(ctx context.Context) int {
			refusals = append(refusals, memory.Expect(ctx, memory.MiB, memory.MiB))
			all.Release()
			return memory.MiB
		}, func() {})
		hold.Release()
		if err != nil || len(refusals) != 2 || refusals[0] == nil || refusals[1] != nil {
			t.Fatalf("got %v after %v", err, refusals)
		}
	})
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestJSONCostIsNearWhatParsingTakes(t *testing.T) {
	for _, item := range []string{`0`, `{}`, `[[[]]]`, `{"a":0}`, `"` + strings.Repeat("x,", 50) + `"`, `{"id":"p_1","to":"acme","cents":1234,"tags":["a"]}`} {
		text := "[" + strings.Repeat(item+",", 5000) + "0]"
		before := liveHeap()
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		err := decoder.Decode(&value)
		input, inputErr := policy.NewInput(map[string]any{"value": value})
		if err := errors.Join(err, inputErr); err != nil {
			t.Fatal(err)
		}
		took := liveHeap() - before
		runtime.KeepAlive(value)
		runtime.KeepAlive(input)
		if cost := memory.JSONCost([]byte(text)); cost < took || cost > 12*took {
			t.Errorf("a list of %.20s costs %d, and took %d", item, cost, took)
		}
	}
}
