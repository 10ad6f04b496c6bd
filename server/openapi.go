package server

import (
	"net/http"
	"strings"
	"time"

	"github.com/remit/remit/proto"
)

// serveOpenAPI needs no credential, and lets any page read it: the document is the same for every
// installation of a release.
func serveOpenAPI(w http.ResponseWriter, r *http.Request) {
	allowAnyPage(w.Header())
	w.Header().Set("Content-Type", "application/json")
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(proto.OpenAPI))
}
