package shelf_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/rego"
)

const (
	jsonRow = `    {
        "id": %d,
        "name": "Payee %[1]d Trading GmbH",
        "iban": "DE%020[1]d",
        "country": "DE",
        "street": "Hauptstrasse %[1]d",
        "added": "2024-01-31",
        "active": true,
        "note": "listed under regulation %[1]d"
    },
`
	yamlRow = `- id: %d
  name: Payee %[1]d Trading GmbH
  iban: DE%020[1]d
  country: DE
  street: Hauptstrasse %[1]d
  added: 2024-01-31
  active: true
  note: listed under regulation %[1]d
`
)

// withTable is the usual starter with a table in which its policy looks payees up.
func withTable(format string, rows int) bundle.Files {
	row := map[string]string{"json": jsonRow, "yaml": yamlRow}[format]
	var table []byte
	for i := range rows {
		table = fmt.Appendf(table, row, i)
	}
	if format == "json" {
		table = fmt.Appendf(nil, "[\n%s\n]", bytes.TrimSuffix(table, []byte(",\n")))
	}
	files, _ := rego.Starter("payments")
	files["data/rows."+format] = table
	files["rows.rego"] = []byte(`package payments
names contains row.name if some row in data.rows
deny contains "listed" if data.lib.lists.blocks(names, input.params.to)`)
	return files
}

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// compiledSize is the memory that a bundle keeps, with its files.
func compiledSize(t testing.TB, format string, rows int) (taken, estimated int) {
	before := liveBytes()
	b, err := bundle.Check(withTable(format, rows))
	if err != nil {
		t.Fatal(err)
	}
	taken = liveBytes() - before
	return taken, b.Cost()
}

func TestCostIsNearWhatATableTakes(t *testing.T) {
	compiledSize(t, "json", 1) // what is made once for the process does not count
	for _, format := range []string{"json", "yaml"} {
		if taken, estimated := compiledSize(t, format, 3000); estimated < taken || 2*estimated > 3*taken {
			t.Errorf("%s takes %d bytes, and its cost is %d", format, taken, estimated)
		}
	}
}

func BenchmarkLoadFiftyThousandRows(b *testing.B) {
	for _, format := range []string{"json", "yaml"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				taken, estimated := compiledSize(b, format, 50_000)
				b.ReportMetric(float64(taken)/memory.MiB, "MiB")
				b.ReportMetric(float64(estimated)/memory.MiB, "MiB-estimated")
			}
		})
	}
}
