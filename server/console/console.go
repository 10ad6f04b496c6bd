// Package console is Remit's pages for approvers, auditors, operators and people who own tasks.
//
// It is a client of the API like any other: each call carries the signed-in person's own credential, so
// it can do nothing that they could not. All that it stores is which sessions were signed out of,
// and all but passkeys works without JavaScript.
package console

import (
	"embed"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"google.golang.org/grpc"

	"github.com/remit/remit/internal/keyring"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

//go:embed pages static
var files embed.FS

type console struct {
	keys     *keyring.Keyring
	signOuts SignOuts
	// publicURL has no slash at its end. It is empty if the server was not told its address.
	publicURL string
	// renewals holds, by bearer, a func() (session, error) for each renewal of the last moments.
	renewals sync.Map

	intents   remitv1.IntentServiceClient
	authority remitv1.AuthorityServiceClient
	audit     remitv1.AuditServiceClient
	exchange  remitv1.ExchangeServiceClient
	identity  remitv1.IdentityServiceClient
	review    remitv1.ReviewServiceClient
}

// New returns the console, to be served at the root of publicURL.
func New(api grpc.ClientConnInterface, signOuts SignOuts, keys *keyring.Keyring, publicURL string) http.Handler {
	c := &console{
		keys: keys, signOuts: signOuts, publicURL: strings.TrimSuffix(publicURL, "/"),
		intents: remitv1.NewIntentServiceClient(api), authority: remitv1.NewAuthorityServiceClient(api),
		audit: remitv1.NewAuditServiceClient(api), exchange: remitv1.NewExchangeServiceClient(api),
		identity: remitv1.NewIdentityServiceClient(api), review: remitv1.NewReviewServiceClient(api),
	}
	sameOrigin := http.NewCrossOriginProtection()
	if u, err := url.Parse(publicURL); err == nil && u.Host != "" {
		_ = sameOrigin.AddTrustedOrigin(u.Scheme + "://" + u.Host) // a proxy may have rewritten Host
	}
	return guarded(sameOrigin.Handler(bounded(c.routes())))
}

// The API takes every POST whose path has two segments, so no form here has such a path.
func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /signin", c.signInPage)
	mux.HandleFunc("POST /signin", c.signInByToken)
	mux.HandleFunc("GET /signin/link", c.signInByLink)
	mux.HandleFunc("GET /signin/with/{issuer}", c.beginOIDC)
	mux.HandleFunc("GET "+callbackPath, c.finishOIDC)
	mux.HandleFunc("POST /signout", c.signOut)

	mux.Handle("GET /{$}", c.show(c.inbox))
	mux.Handle("GET /intents/{id}", c.show(c.intent))
	mux.Handle("POST /intents/{id}/approve", c.submit(c.approve, c.intent))
	mux.Handle("GET /intents/{id}/reject", c.show(c.rejection))
	mux.Handle("POST /intents/{id}/reject", c.submit(c.reject, c.rejection))
	mux.Handle("POST /intents/{id}/resolve", c.submit(c.resolve, c.intent))
	mux.Handle("GET /batches/{id}", c.show(c.batch))
	mux.Handle("POST /batches/{id}/approve", c.submit(c.approveAll, c.batch))
	mux.Handle("GET /batches/{id}/leave-out", c.show(c.ticking))
	mux.Handle("POST /batches/{id}/leave-out", c.submit(c.turnOrConfirm, c.leavingOut))
	mux.Handle("POST /batches/{id}/approve-rest", c.submit(c.approveRest, c.leavingOut))
	mux.Handle("GET /batches/{id}/reject", c.show(c.batchRejection))
	mux.Handle("POST /batches/{id}/reject", c.submit(c.rejectBatch, c.batchRejection))
	mux.Handle("POST /batches/{id}/resume", c.submit(c.resumeBatch, c.batch))
	mux.Handle("GET /escalated", c.show(c.escalated))
	mux.Handle("GET /breaks", c.show(c.breaks))
	mux.Handle("POST /breaks/{id}/close", c.submit(c.closeBreak, c.breaks))
	mux.Handle("GET /search", orBatch(c.show(c.search)))
	mux.Handle("GET /intents.csv", c.signedIn(c.csv))
	mux.Handle("GET /budgets", c.show(c.budgets))
	mux.Handle("GET /outcomes", c.show(c.outcomes))
	mux.Handle("GET /authority", c.show(c.grants))
	mux.Handle("GET /grants/{name}/revoke", c.show(c.revocation))
	mux.Handle("POST /grants/{name}/revoke", c.submit(c.revokeGrant, c.revocation))
	mux.Handle("GET /passkeys", c.show(c.passkeys))
	mux.Handle("POST /passkeys", c.submit(c.enrol, c.passkeys))
	mux.Handle("POST /passkeys/{fingerprint}/revoke", c.submit(c.revokePasskey, c.passkeys))
	mux.Handle("GET /runs", c.show(c.runs))
	mux.Handle("GET /runs/{id}", c.show(c.run))
	mux.Handle("GET /runs/{id}/cancel", c.show(c.cancellation))
	mux.Handle("POST /runs/{id}/cancel", c.submit(c.cancelRun, c.cancellation))
	mux.Handle("GET /tasks", c.show(c.tasks))
	mux.Handle("GET /runs/{id}/tasks/{task}", c.show(c.task))
	mux.Handle("POST /runs/{id}/tasks/{task}", c.submit(c.sendTask, c.task))
	mux.Handle("GET /body", c.signedIn(c.body))
	mux.Handle("GET /bundle", c.show(c.bundle))
	mux.Handle("GET /freeze", c.show(c.freezes))
	mux.Handle("POST /freeze", c.submit(c.freeze, c.freezes))
	mux.Handle("POST /thaw", c.submit(c.thaw, c.freezes))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		render(w, failurePage(http.StatusNotFound, "There is no such page."))
	})
	return mux
}

const (
	maxFormBytes = 128 << 10
	// maxBatchFormBytes has room for the ids of all 10,000 members of the largest batch.
	maxBatchFormBytes = maxFormBytes + 10_000*28
	// maxTaskFormBytes has room for the largest summary, 64 KiB, with every byte escaped.
	maxTaskFormBytes = 256 << 10

	// Pictures are data: URLs in img elements, where an SVG document can neither run nor load anything.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

func bounded(next http.Handler) http.Handler {
	usual := http.MaxBytesHandler(next, maxFormBytes)
	batches := http.MaxBytesHandler(next, maxBatchFormBytes)
	tasks := http.MaxBytesHandler(next, maxTaskFormBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/batches/"):
			batches.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/runs/"):
			tasks.ServeHTTP(w, r)
		default:
			usual.ServeHTTP(w, r)
		}
	})
}

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		// With no-referrer, browsers would also blank the Origin that the check on forms falls back on.
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
