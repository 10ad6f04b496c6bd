package testbed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/tamper"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// Verify is VerifyLog, and also fails the test unless the tables agree with the log.
func (b *Bed) Verify() audit.Findings {
	b.t.Helper()
	findings := b.VerifyLog()
	ctx := context.WithoutCancel(b.t.Context())
	store, err := ledger.Open(ctx, b.DatabaseURL, b.Keys)
	b.must(err)
	defer store.Close()
	if !store.RequiresMACs() {
		return findings
	}
	found, err := tamper.Examine(ctx, store, access.NewAuthority(store).Bundles)
	if b.must(err); len(found) > 0 {
		b.t.Fatalf("an honest installation looks tampered with: %v", found)
	}
	return findings
}

// VerifyLog exports the whole log and fails the test unless it verifies, story and decisions included. It
// reads the database by itself, so it works whatever became of the replicas and of the
// auditor's grant.
func (b *Bed) VerifyLog() audit.Findings {
	b.t.Helper()
	ctx := context.WithoutCancel(b.t.Context())
	store, err := ledger.Open(ctx, b.DatabaseURL, b.Keys)
	b.must(err)
	defer store.Close()
	var export bytes.Buffer
	b.must(audit.NewLog(store, b.Keys, slog.New(slog.NewTextHandler(b.t.Output(), nil))).Export(ctx, audit.Scope{}, func(c audit.Chunk) error {
		export.Write(c.Data)
		return nil
	}))
	return verifyWhole(b.t, export.Bytes(), b.PublicKey)
}

// VerifyServer is Verify for a server that runs elsewhere. The client's principal must inspect everything,
// and publicKey is the text of the public key's file.
func VerifyServer(t testing.TB, client remitv1.AuditServiceClient, publicKey string) audit.Findings {
	t.Helper()
	export, err := Export(context.WithoutCancel(t.Context()), client, &remitv1.ExportRequest{})
	if err != nil {
		t.Fatalf("exporting the log: %v", err)
	}
	findings := verifyWhole(t, export, publicKey)
	if findings.Tampered != nil {
		t.Fatalf("an honest installation opened a break for tampering at %v", findings.Tampered)
	}
	return findings
}

func verifyWhole(t testing.TB, export []byte, publicKey string) audit.Findings {
	t.Helper()
	keys, err := receipts.ParseKeys(publicKey)
	if err != nil {
		t.Fatal(err)
	}
	findings, err := audit.Verify(context.WithoutCancel(t.Context()), bytes.NewReader(export), audit.Check{Keys: keys, Decisions: true})
	if err != nil || !findings.Complete {
		t.Fatalf("the log does not verify: %v", err)
	}
	return findings
}

// Export reads an export into memory.
func Export(ctx context.Context, client remitv1.AuditServiceClient, request *remitv1.ExportRequest) ([]byte, error) {
	var export []byte
	stream, err := client.Export(ctx, request)
	for err == nil {
		var chunk *remitv1.ExportResponse
		chunk, err = stream.Recv()
		export = append(export, chunk.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		return export, nil
	}
	return nil, err
}
