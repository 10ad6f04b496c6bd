//go:build slow

package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tb "github.com/remit/remit/internal/tests/testbed"
)

func TestOldRowsAreReachedWithinALapAndLoadAloneOpensNoBreak(t *testing.T) {
	bed := tb.New(t, tb.Options{})
	payers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer")}
	oldest := payers[0].Execute(tb.Payment("oldest", 1))
	together(32, func(client int) {
		for n := range 250 {
			payers[client%2].Execute(tb.Payment(fmt.Sprint(client, "/", n), 1))
		}
	})
	auditor := bed.As("auditor")
	time.Sleep(30 * time.Second) // one whole round
	if found := tamperBreaks(t, auditor); found != nil {
		t.Fatal(found)
	}

	sql := intruder(t, bed.DatabaseURL)
	sql(`DELETE FROM business_keys WHERE intent_id = $1`, oldest.GetId())
	sql(`DELETE FROM receipts WHERE id IN (SELECT id FROM receipts WHERE chain <> 'authority' ORDER BY id OFFSET 17000 LIMIT 4569)`)
	tb.Eventually(t, "the lap to find both", func() bool {
		said := fmt.Sprint(tamperBreaks(t, auditor))
		return strings.Contains(said, oldest.GetId()+" took it and the row is gone") && strings.Contains(said, ": gone")
	})
	tb.Is(t, payers[0].Execute(tb.Payment("goes on", 1)), succeeded)
}
