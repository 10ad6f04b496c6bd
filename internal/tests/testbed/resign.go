package testbed

import (
	"bytes"
	"encoding/json"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/keyring"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// Resign is what a server that lies could do: chain any receipts, and sign them as a whole log of at most one tile.
func Resign(t testing.TB, entries []receipts.Entry, origin string, keys *keyring.Keyring) []byte {
	t.Helper()
	var lines []byte
	var leaves []tlog.Hash
	seq := map[string]int64{}
	prev := map[string]string{}
	for i, e := range entries {
		e.Seq = seq[e.Chain]
		e.Prev = prev[e.Chain]
		body, err := json.Marshal(e.Receipt)
		if err != nil {
			t.Fatal(err)
		}
		seq[e.Chain]++
		prev[e.Chain] = receipts.Hash(body)
		leaves = append(leaves, tlog.RecordHash(body))
		if e.Files != nil {
			lines = receipts.Line{Bundle: e.Files}.Append(lines)
		}
		lines = receipts.AppendReceipt(lines, int64(i), body, e.Beside)
	}
	size := int64(len(leaves))
	signed, err := keys.Sign(receipts.Checkpoint{Origin: origin, Size: size, Root: receipts.Root(leaves)}.Text())
	if err != nil {
		t.Fatal(err)
	}
	file := receipts.Line{Export: &receipts.Header{Version: receipts.Version, Checkpoint: signed, To: size}}.Append(nil)
	file = append(receipts.Line{Proof: &receipts.Proof{Leaves: leaves}}.Append(file), lines...)
	return receipts.Line{End: &receipts.End{Receipts: size}}.Append(file)
}

// Entries reads the bed's whole log, for a test that will change it and sign it again.
func (b *Bed) Entries() (entries []receipts.Entry, origin string) {
	b.t.Helper()
	export, err := Export(b.t.Context(), b.As("auditor").Audit, &remitv1.ExportRequest{})
	b.must(err)
	keys, err := receipts.ParseKeys(b.PublicKey)
	b.must(err)
	report, err := receipts.Verifier{Keys: keys, Each: func(e *receipts.Entry) error {
		entries = append(entries, *e)
		entries[len(entries)-1].Beside = bytes.Clone(e.Beside)
		return nil
	}}.Verify(bytes.NewReader(export))
	b.must(err)
	return entries, report.Checkpoint.Origin
}
