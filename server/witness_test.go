package server_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func witnessAt(url, key string) tb.Edit {
	return tb.File("witnesses.yaml", fmt.Sprintf("witnesses: {notary: {url: %q, key: %q}}", url, key))
}

func witnessed(t *testing.T, c *tb.Caller) *remitv1.GetCheckpointResponse {
	return must(c.Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{Witnessed: true}))
}

func TestAWitnessThatNeverAnswersDelaysNoPayment(t *testing.T) {
	t.Parallel()
	asked, hear := latch(t)
	release, answer := latch(t)
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hear()
		<-release
		fmt.Fprintln(w, "— notary AAAAAAAA")
	}))
	defer silent.Close()
	_, key, _ := note.GenerateKey(rand.Reader, "notary")
	bed := tb.New(t, tb.Options{}, witnessAt(silent.URL, key))
	auditor := bed.As("auditor")
	head := make(chan *remitv1.GetCheckpointResponse)
	go func() { head <- witnessed(t, auditor) }()
	<-asked
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 1)), succeeded)
	must(auditor.Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{}))
	answer()
	if got := <-head; got.GetWitnesses()[0].GetProblem() == "" || strings.Contains(got.GetCheckpoint(), "notary") {
		t.Errorf("a line that is no cosignature was passed on: %v", got)
	}
}
