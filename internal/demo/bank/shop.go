package bank

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Nowhere is the one address that the shop refuses to ship to.
const Nowhere = "nowhere"

// Step is one line of the shop's books.
type Step struct {
	ID        string    `json:"id"`
	Reference string    `json:"reference"`
	Order     string    `json:"order"`
	Step      string    `json:"step"`
	Cents     int64     `json:"cents"`
	To        string    `json:"to"`
	CreatedAt time.Time `json:"created_at"`
}

type shop struct {
	steps map[string]*stepBook
	// all has every step in the order in which they took effect.
	all []Step
}

type stepBook struct {
	book   book[Step]
	faults faultQueue
}

func newShop() shop {
	return shop{steps: map[string]*stepBook{"reserve": {}, "release": {}, "charge": {}, "refund": {}, "ship": {}}}
}

// Steps returns the shop's books, oldest first.
func (b *Bank) Steps() []Step {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.shop.all)
}

// History names the steps that one order has had, oldest first.
func (b *Bank) History(order string) (names []string) {
	for _, step := range b.Steps() {
		if step.Order == order {
			names = append(names, step.Step)
		}
	}
	return names
}

// FailStep queues one fault for each of the next requests for a step, such as "charge".
func (b *Bank) FailStep(name string, faults ...Fault) { b.shop.steps[name].faults.add(faults) }

func (b *Bank) postStep(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		o, body := readOrder(r)
		request := Request{Reference: o.Reference, Body: body, Key: r.Header.Get("Idempotency-Key")}
		request.Attempt, _ = strconv.Atoi(r.Header.Get("Remit-Attempt"))
		step := Step{Reference: o.Reference, Order: r.PathValue("order"), Step: name, Cents: o.Cents, To: o.To}
		fault := b.stepFault(name, request)
		fault.serve(w, r, func() answer {
			return b.once(request.Key, r.URL.Path+" "+body, fault, func() answer { return b.take(step, request.Attempt) })
		})
	}
}

func (b *Bank) stepFault(name string, request Request) Fault {
	b.mu.Lock()
	defer b.mu.Unlock()
	fault, queued := b.shop.steps[name].faults.next()
	if !queued && b.chaos != nil {
		return b.chaos(request)
	}
	return fault
}

func (b *Bank) take(step Step, attempt int) answer {
	switch mark, fenced := b.fences[step.Reference]; {
	case step.Reference == "":
		return refusal(http.StatusBadRequest, "a step needs a reference")
	case fenced && attempt <= mark:
		return refusal(http.StatusConflict, "this attempt is fenced")
	case step.To == Nowhere:
		return refusal(http.StatusBadRequest, "no carrier delivers to that address")
	}
	step.ID = "step_" + strconv.Itoa(len(b.shop.all)+1)
	step.CreatedAt = time.Now().UTC()
	b.shop.steps[step.Step].book.add(step.Reference, step.CreatedAt, step)
	b.shop.all = append(b.shop.all, step)
	return reply(http.StatusOK, step)
}
