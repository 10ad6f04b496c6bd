//go:build integration || slow

package faultrun_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"google.golang.org/grpc"

	"github.com/remit/remit/internal/demo/bank"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// attempts is how many an action gets by default.
const attempts = 3

// countThrottled serves the bank, and counts the 429s that each intent's payments get.
func (r *run) countThrottled(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // the bank sees as much of it as came
	request.Body = io.NopCloser(bytes.NewReader(body))
	var payment struct{ Reference, To string }
	if json.Unmarshal(body, &payment) == nil && payment.To != "" {
		w = &statusWatcher{w, func() { r.throttled.add(payment.Reference, 1) }}
	}
	r.bank.ServeHTTP(w, request)
}

type statusWatcher struct {
	http.ResponseWriter
	throttled func()
}

func (w *statusWatcher) WriteHeader(code int) {
	if code == http.StatusTooManyRequests {
		w.throttled()
	}
	w.ResponseWriter.WriteHeader(code)
}

func (w *statusWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// judgeLoad wants a cause other than load for each intent that is DENIED or FAILED.
func (r *run) judgeLoad(intents map[string]*remitv1.Intent) {
	books := byReference(r.bank.Payments())
	refused := map[string]bool{}
	for _, request := range r.bank.Requests() {
		if request.Fault == bank.Status(http.StatusUnauthorized) {
			refused[request.Reference] = true
		}
	}
	for id, in := range intents {
		switch state := in.GetState(); {
		case state == remitv1.State_STATE_DENIED && !r.deservesDenial(in):
			r.violation("ended by load", "%s of %s was DENIED: %v", id, in.GetProposer(), in.GetReasons())
		case state == remitv1.State_STATE_FAILED && !r.deservesFailure(in, books[id], refused[id]):
			r.violation("ended by load", "%s FAILED after %d attempts, of which %d got 429: %v", id, in.GetAttempts(), r.throttled.add(id, 0), in.GetReasons())
		}
	}
	served, throttled := r.bank.Traffic()
	r.figures.add("bank: requests of any kind within its limit", served)
	r.figures.add("bank: requests of any kind over its limit", throttled)
	if r.bankRate > 0 && throttled == 0 {
		r.t.Error("the run never reached the bank's limit, so it proves too little")
	}
}

func (r *run) deservesDenial(in *remitv1.Intent) bool {
	switch in.GetReasons()[0].GetCode() {
	case "POLICY_DENIED":
		return in.GetParams().GetFields()["to"].GetStringValue() == "blocked"
	case "BUDGET_EXCEEDED":
		return in.GetProposer() == "frugal"
	case "FROZEN":
		return in.GetProposer() == "chilly" || r.wasStopped(in.GetProposer())
	case "NO_GRANT", "GRANT_REVOKED", "TOKEN_REVOKED":
		return r.wasStopped(in.GetProposer())
	}
	return false
}

func (r *run) deservesFailure(in *remitv1.Intent, booked []bank.Payment, refused bool) bool {
	says := func(code string) bool {
		return slices.ContainsFunc(in.GetReasons(), func(why *remitv1.Reason) bool { return why.GetCode() == code })
	}
	switch {
	case len(booked) > 0:
		return true // the bank declined it, as judgeBooks checks
	case says("RESTS_ON_PERSON"):
		return true
	case says("TARGET_REFUSED"):
		return refused
	case says("ATTEMPTS_EXHAUSTED"):
		// One 429 may count, since a replica can die before it has recorded what the answer was.
		return int(in.GetAttempts())-r.throttled.add(in.GetId(), 0) >= attempts-1
	case says("NOT_ACTED"):
		return escalatedByOutage(r.receiptsOf(in.GetId()), r.outages)
	}
	return r.deservesDenial(in)
}

// escalatedByOutage reports whether a chain ends with the word that an attempt did not act, and an outage kept
// that word from the ledger until Remit had given up. An escalated intent is never sent again.
func escalatedByOutage(chain []receipts.Receipt, outages []span) bool {
	last := chain[len(chain)-1]
	begun := slices.IndexFunc(chain, func(step receipts.Receipt) bool {
		return step.Kind == receipts.KindAttempt && step.Attempt == last.Attempt
	})
	gaveUp := slices.IndexFunc(chain, func(step receipts.Receipt) bool {
		return step.State == "ESCALATED" && slices.Contains(step.Reasons, "GAVE_UP")
	})
	if last.Kind != receipts.KindEffect || last.Outcome != "retry" || begun < 0 || gaveUp < begun {
		return false
	}
	return slices.ContainsFunc(outages, func(outage span) bool {
		return outage.from.Before(chain[gaveUp].Time) && outage.to.After(chain[begun].Time)
	})
}

func (r *run) receiptsOf(id string) (chain []receipts.Receipt) {
	request := &remitv1.ListReceiptsRequest{IntentId: id}
	for {
		page, err := call(r.site, r.tokens["auditor"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.ListReceiptsResponse, error) {
			return remitv1.NewAuditServiceClient(conn).ListReceipts(ctx, request)
		})
		must(r.t, err)
		for _, listed := range page.GetReceipts() {
			var step receipts.Receipt
			must(r.t, json.Unmarshal([]byte(listed.GetBody()), &step))
			chain = append(chain, step)
		}
		request.PageToken = page.GetNextPageToken()
		if request.PageToken == "" {
			return chain
		}
	}
}
