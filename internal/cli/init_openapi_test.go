package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestInitListsADocumentAndDraftsIntoAStarter(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path != "/v1/api.yaml" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `
openapi: 3.0.3
info: {title: Shop}
servers: [{url: .}]
paths:
  /orders:
    post: {operationId: order, summary: "Order \e[2J"}
    put: {operationId: outside, requestBody: {$ref: "http://`+r.Host+`/body.yaml"}}`)
	}))
	t.Cleanup(server.Close)
	from := " --from-openapi " + server.URL + "/v1/api.yaml"

	sh := newShell(t)
	sh.run(exitOK, "init bundle"+from).says("POST /orders", "Cannot be drafted").omits("\x1b")
	if exists(filepath.Join(sh.dir, "bundle")) {
		t.Error("listing made the folder")
	}
	sh.run(exitOK, "init bundle")
	sh.run(exitOK, "init bundle --operation order --operation outside"+from).says("Left out outside", "Set SHOP_URL", server.URL)
	if requests.Load() != 2 {
		t.Errorf("two commands made %d requests", requests.Load())
	}
	sh.run(exitOK, "check bundle --strict").says("shop.order (at_most_once)", "payment.send")
	sh.run(exitOK, "test bundle")
	sh.run(exitUsage, "init bundle --operation order"+from).says("has it already")
	sh.run(exitUsage, "init bundle --operation order").says("--from-openapi")
	sh.run(exitError, "init bundle --from-openapi "+server.URL).says("404")
}
