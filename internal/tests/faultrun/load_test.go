//go:build integration || slow

package faultrun_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/remit/remit/internal/demo/bank"
	remitv1 "github.com/remit/remit/proto/remit/v1"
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
	}
	return r.deservesDenial(in)
}
