package bank

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const maxBodyBytes = 1 << 20

type answer struct {
	code int
	body []byte
}

func reply(code int, value any) answer {
	body, _ := json.Marshal(value) // only the bank's own types
	return answer{code, body}
}

func refusal(code int, reason string) answer {
	return reply(code, map[string]string{"error": reason})
}

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.code)
	_, _ = w.Write(a.body) // the caller may have gone
}

// order is the body of any POST.
type order struct {
	Reference string `json:"reference"`
	Invoice   string `json:"invoice"`
	To        string `json:"to"`
	Cents     int64  `json:"cents"`
	Attempt   int    `json:"attempt"`
}

// readOrder gives the zero order, which every handler refuses, for a body that it cannot read.
func readOrder(r *http.Request) (o order, body string) {
	raw, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if err != nil {
		return order{}, string(raw)
	}
	if json.Unmarshal(raw, &o) == nil {
		return o, string(raw)
	}
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	form, err := url.ParseQuery(string(raw))
	if err != nil || kind != "application/x-www-form-urlencoded" {
		return order{}, string(raw)
	}
	o = order{Reference: form.Get("reference"), Invoice: form.Get("invoice"), To: form.Get("to")}
	o.Cents, _ = strconv.ParseInt(form.Get("cents"), 10, 64)
	o.Attempt, _ = strconv.Atoi(form.Get("attempt"))
	return o, string(raw)
}

func (b *Bank) newRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /accounts/{from}/payments", b.postPayment) // checks the token after it has noted the request
	mux.Handle("POST /payments/{id}/refunds", b.guard(b.postRefund))
	mux.Handle("POST /fences", b.guard(b.postFence))
	mux.Handle("GET /payments", b.guard(list(b, "payments", &b.payments)))
	mux.Handle("GET /refunds", b.guard(list(b, "refunds", &b.refunds)))
	mux.Handle("GET /accounts/{id}", b.guard(b.getAccount))
	for name, step := range b.shop.steps {
		mux.Handle("POST /orders/{order}/"+name, b.guard(b.postStep(name)))
		mux.Handle("GET /steps/"+name, b.guard(list(b, "steps", &step.book)))
	}
	return mux
}

var unauthorized = refusal(http.StatusUnauthorized, "wrong or missing bearer token")

func (b *Bank) authorized(r *http.Request) bool {
	return b.options.Token == "" || r.Header.Get("Authorization") == "Bearer "+b.options.Token
}

func (b *Bank) guard(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !b.authorized(r) {
			unauthorized.write(w)
			return
		}
		handle(w, r)
	}
}

func (b *Bank) postPayment(w http.ResponseWriter, r *http.Request) {
	o, body := readOrder(r)
	request := Request{From: r.PathValue("from"), Reference: o.Reference, Body: body, Key: r.Header.Get("Idempotency-Key")}
	request.Attempt, _ = strconv.Atoi(r.Header.Get("Remit-Attempt"))
	authorized := b.authorized(r)
	fault := b.receive(request, authorized)
	if !authorized {
		unauthorized.write(w)
		return
	}
	fault.serve(w, r, func() answer {
		return b.once(request.Key, r.URL.Path+" "+body, fault, func() answer { return b.pay(o, request, fault) })
	})
}

// receive notes a request and picks its fault.
func (b *Bank) receive(request Request, authorized bool) Fault {
	b.mu.Lock()
	defer b.mu.Unlock()
	request.At = time.Now()
	if authorized {
		fault, queued := b.paymentFaults.next()
		if !queued && b.chaos != nil {
			fault = b.chaos(request)
		}
		request.Fault = fault
	}
	b.requests = append(b.requests, request)
	return request.Fault
}

func (b *Bank) postRefund(w http.ResponseWriter, r *http.Request) {
	o, body := readOrder(r)
	fault, _ := b.refundFaults.next()
	fault.serve(w, r, func() answer {
		return b.once(r.Header.Get("Idempotency-Key"), r.URL.Path+" "+body, fault, func() answer { return b.refund(r.PathValue("id"), o) })
	})
}

func (b *Bank) postFence(w http.ResponseWriter, r *http.Request) {
	o, _ := readOrder(r)
	fault, _ := b.fenceFaults.next()
	fault.serve(w, r, func() answer { return b.after(fault, func() answer { return b.fence(o) }) })
}

func list[R any](b *Bank, name string, records *book[R]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fault, _ := b.readbackFaults.next()
		read := func() answer {
			shown := records
			if b.hidden || fault == Lag {
				shown = &book[R]{}
			}
			page, next, err := shown.page(r.URL, b.options.PageSize)
			if err != nil {
				return refusal(http.StatusBadRequest, err.Error())
			}
			return reply(http.StatusOK, map[string]any{name: page, "next": next})
		}
		fault.serve(w, r, func() answer { return b.after(fault, read) })
	}
}

func (b *Bank) getAccount(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	spent := b.spent[r.PathValue("id")]
	b.mu.Unlock()
	reply(http.StatusOK, map[string]any{"id": r.PathValue("id"), "spent": spent}).write(w)
}
