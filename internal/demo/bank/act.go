package bank

import (
	"net/http"
	"strconv"
	"time"
)

// keyUse is what the bank remembers of an idempotency key.
type keyUse struct {
	request string
	answer  *answer // nil while in flight
}

// after runs act under the bank's lock, once the fault lets it.
func (b *Bank) after(fault Fault, act func() answer) answer {
	fault.wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return act()
}

// once is after, for a request that may carry an idempotency key.
func (b *Bank) once(key, request string, fault Fault, act func() answer) answer {
	if !b.options.Dedupe || key == "" {
		return b.after(fault, act)
	}
	if earlier := b.claim(key, request); earlier != nil {
		return b.after(fault, func() answer { return *earlier })
	}
	return b.after(fault, func() answer {
		a := act()
		b.keys[key].answer = &a
		if a.code >= http.StatusBadRequest { // did not act, so the key is still unused
			delete(b.keys, key)
		}
		return a
	})
}

// claim marks a new key as in flight. For one in use it gives the answer.
func (b *Bank) claim(key, request string) *answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch use := b.keys[key]; {
	case use == nil:
		b.keys[key] = &keyUse{request: request}
		return nil
	case use.request != request:
		return new(refusal(http.StatusUnprocessableEntity, "this key was used for another request"))
	case use.answer == nil:
		return new(refusal(http.StatusConflict, "a request with this key is in flight"))
	default:
		return use.answer
	}
}

func (b *Bank) pay(o order, request Request, fault Fault) answer {
	if o.Reference == "" || o.To == "" || o.Cents <= 0 {
		return refusal(http.StatusBadRequest, "a payment needs a reference, a payee and cents above zero")
	}
	if mark, fenced := b.fences[o.Reference]; fenced && request.Attempt <= mark {
		return refusal(http.StatusConflict, "this attempt is fenced")
	}
	code := http.StatusOK
	p := Payment{Reference: o.Reference, Invoice: o.Invoice, From: request.From, To: o.To, Cents: o.Cents}
	switch fault {
	case Processing:
		code = http.StatusAccepted
		p.Status = StatusProcessing
	case Decline:
		p.Status = StatusDeclined
	}
	return reply(code, b.book(p))
}

func (b *Bank) refund(id string, o order) answer {
	place, ok := b.byID[id]
	if !ok {
		return refusal(http.StatusNotFound, "no such payment")
	}
	p := b.payments.records[place]
	if o.Reference == "" || p.Status != StatusSettled {
		return refusal(http.StatusBadRequest, "a refund needs a reference and a settled payment")
	}
	refund := Refund{
		ID: "ref_" + strconv.Itoa(len(b.refunds.records)+1), Reference: o.Reference,
		Payment: id, Cents: p.Cents, Status: StatusSettled, CreatedAt: time.Now().UTC(),
	}
	b.refunds.add(refund.Reference, refund.CreatedAt, refund)
	b.spent[p.From] -= p.Cents
	return reply(http.StatusOK, refund)
}

func (b *Bank) fence(o order) answer {
	if o.Reference == "" || o.Attempt <= 0 {
		return refusal(http.StatusBadRequest, "a fence needs a reference and an attempt above zero")
	}
	b.fences[o.Reference] = max(b.fences[o.Reference], o.Attempt)
	return reply(http.StatusOK, map[string]any{"reference": o.Reference, "attempt": b.fences[o.Reference]})
}
