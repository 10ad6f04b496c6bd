// Package bank is the small bank of the demo and the tests: an HTTP target with its own books and
// switchable faults. It pays whatever it is asked to, as often as it is asked, so its books show
// every double effect.
//
//	POST /accounts/{from}/payments  {"reference", "to", "cents"}, as JSON or a form
//	GET  /payments                  ?reference=, ?since= and ?until= (RFC 3339) narrow it; paged by "next"
//	POST /payments/{id}/refunds     {"reference"}
//	GET  /refunds                   likewise
//	POST /fences                    {"reference", "attempt"}: refuse payments whose Remit-Attempt is no higher
//	GET  /accounts/{id}             {"id", "spent"}
//
// It also keeps a shop's orders, for work that has several steps. It takes them in any order.
//
//	POST /orders/{order}/{step}     {"reference", "cents", "to"}; a step is reserve, release, charge, refund or ship
//	GET  /steps/{step}              like /payments
package bank

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// The statuses of a payment.
const (
	StatusSettled    = "settled"
	StatusProcessing = "processing"
	StatusDeclined   = "declined"
)

// Options configures a bank.
type Options struct {
	// Token is the bearer token that every request needs. Empty means none.
	Token string
	// Dedupe honours Idempotency-Key: a repeat gets the first answer, 409 while the first is in
	// flight, or 422 if it asks for something else.
	Dedupe bool
	// PageSize defaults to 100.
	PageSize int
}

// Payment is one line of the books.
type Payment struct {
	ID        string    `json:"id"`
	Reference string    `json:"reference"`
	Invoice   string    `json:"invoice,omitempty"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	Cents     int64     `json:"cents"`
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
}

// Refund gives back the whole of a payment.
type Refund struct {
	ID        string    `json:"id"`
	Reference string    `json:"reference"`
	Payment   string    `json:"payment"`
	Cents     int64     `json:"cents"`
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
}

// Request is a payment request as it reached the bank, whether or not the bank acted on it.
type Request struct {
	From      string
	Reference string
	Body      string
	Key       string // Idempotency-Key
	Attempt   int    // Remit-Attempt, or zero
	At        time.Time
	Fault     Fault // what it suffered
}

// Bank is an http.Handler. Its methods are safe for concurrent use.
type Bank struct {
	options Options
	routes  http.Handler
	limit   limit

	mu       sync.Mutex
	payments book[Payment]
	refunds  book[Refund]
	byID     map[string]int // place in payments
	spent    map[string]int64
	fences   map[string]int
	keys     map[string]*keyUse
	requests []Request
	shop     shop
	hidden   bool
	chaos    func(Request) Fault

	paymentFaults, readbackFaults, refundFaults, fenceFaults faultQueue
}

// New returns a bank with empty books.
func New(options Options) *Bank {
	options.PageSize = cmp.Or(max(options.PageSize, 0), 100)
	b := &Bank{
		options: options,
		byID:    map[string]int{},
		spent:   map[string]int64{},
		fences:  map[string]int{},
		keys:    map[string]*keyUse{},
	}
	b.shop = newShop()
	b.routes = b.newRoutes()
	return b
}

// Payments returns the books, oldest first. Declined payments are in them.
func (b *Bank) Payments() []Payment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.payments.records)
}

// Refunds returns every refund, oldest first.
func (b *Bank) Refunds() []Refund {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.refunds.records)
}

// Requests returns every payment request in order of arrival, with those that a fault then lost.
func (b *Bank) Requests() []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Book writes a payment that no request asked for. It fills in an empty id, status or time.
func (b *Bank) Book(p Payment) Payment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.book(p)
}

func (b *Bank) book(p Payment) Payment {
	p.ID = cmp.Or(p.ID, "pay_"+strconv.Itoa(len(b.payments.records)+1))
	p.Status = cmp.Or(p.Status, StatusSettled)
	p.CreatedAt = cmp.Or(p.CreatedAt, time.Now().UTC())
	b.byID[p.ID] = b.payments.add(p.Reference, p.CreatedAt, p)
	b.spent[p.From] += p.cost()
	return p
}

func (p Payment) cost() int64 {
	if p.Status == StatusDeclined {
		return 0
	}
	return p.Cents
}

// Settle gives a payment a new status. It panics if there is no such payment.
func (b *Bank) Settle(id, status string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	place, ok := b.byID[id]
	if !ok {
		panic("bank: no payment " + id)
	}
	p := &b.payments.records[place]
	b.spent[p.From] -= p.cost()
	p.Status = status
	b.spent[p.From] += p.cost()
}

// HideRecords makes every list empty until it is called with false, as a lagging search would.
func (b *Bank) HideRecords(hidden bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hidden = hidden
}
