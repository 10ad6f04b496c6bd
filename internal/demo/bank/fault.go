package bank

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Fault is what goes wrong with one request. Faults can be compared, and the zero value is None.
type Fault struct {
	name     string
	code     int
	delay    time.Duration
	release  <-chan struct{}
	location string
}

// The faults that need no argument.
var (
	None        = Fault{}
	LoseRequest = Fault{name: "lose request"} // drops the connection without acting
	LoseReply   = Fault{name: "lose reply"}   // acts, then drops the connection
	Processing  = Fault{name: "processing"}   // books the payment as processing, and answers 202
	Decline     = Fault{name: "decline"}      // books the payment as declined, and answers 200
	CutBody     = Fault{name: "cut body"}     // acts, and breaks off in the middle of its answer
	HugeBody    = Fault{name: "huge body"}    // acts, and pads its answer to 8 MiB
	BinaryBody  = Fault{name: "binary body"}  // acts, and answers with NUL and invalid UTF-8
	WrongShape  = Fault{name: "wrong shape"}  // answers with JSON that lacks the expected fields
	Lag         = Fault{name: "lag"}          // a readback answers with an empty list
)

const (
	hold        = "hold"
	holdReply   = "hold reply"
	status      = "status"
	statusAfter = "status after"
	redirect    = "redirect"
)

// Hold acts only once release is closed, even if the caller has gone by then.
func Hold(release <-chan struct{}) Fault { return Fault{name: hold, release: release} }

// HoldReply acts at once, and answers once release is closed.
func HoldReply(release <-chan struct{}) Fault { return Fault{name: holdReply, release: release} }

// Delay acts only after d, even if the caller has gone by then.
func Delay(d time.Duration) Fault { return Fault{name: "delay", delay: d} }

// Status answers with code, without acting.
func Status(code int) Fault { return Fault{name: status, code: code} }

// StatusAfter acts, and then answers with code.
func StatusAfter(code int) Fault { return Fault{name: statusAfter, code: code} }

// Redirect answers 307, without acting.
func Redirect(url string) Fault { return Fault{name: redirect, location: url} }

func (f Fault) String() string {
	switch {
	case f == None:
		return "none"
	case f.code != 0:
		return f.name + " " + strconv.Itoa(f.code)
	}
	return f.name
}

// Fail queues one fault for each of the next payment requests.
func (b *Bank) Fail(faults ...Fault) { b.paymentFaults.add(faults) }

// FailReadback queues one fault for each of the next requests for a page of payments or refunds.
func (b *Bank) FailReadback(faults ...Fault) { b.readbackFaults.add(faults) }

// FailRefund queues one fault for each of the next refund requests.
func (b *Bank) FailRefund(faults ...Fault) { b.refundFaults.add(faults) }

// FailFence queues one fault for each of the next fence requests.
func (b *Bank) FailFence(faults ...Fault) { b.fenceFaults.add(faults) }

// ForgetFaults drops the queued faults that no request has met yet.
func (b *Bank) ForgetFaults() {
	for _, q := range []*faultQueue{&b.paymentFaults, &b.readbackFaults, &b.refundFaults, &b.fenceFaults} {
		for queued := true; queued; {
			_, queued = q.next()
		}
	}
}

// SetChaos has choose pick the fault of each request for a payment or a step for which none is queued; nil ends
// that. It is called for one request at a time, and must not call the bank.
func (b *Bank) SetChaos(choose func(Request) Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.chaos = choose
}

type faultQueue struct {
	mu     sync.Mutex
	faults []Fault
}

func (q *faultQueue) add(faults []Fault) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.faults = append(q.faults, faults...)
}

func (q *faultQueue) next() (fault Fault, queued bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.faults) == 0 {
		return None, false
	}
	fault = q.faults[0]
	q.faults = q.faults[1:]
	return fault, true
}

// wait is the time that a request spends inside the bank before it acts.
func (f Fault) wait() {
	if f.name == hold {
		<-f.release
	}
	time.Sleep(f.delay)
}

// serve answers a request with what act returns, as far as the fault lets it.
func (f Fault) serve(w http.ResponseWriter, r *http.Request, act func() answer) {
	switch f.name {
	case LoseRequest.name:
		panic(http.ErrAbortHandler)
	case status:
		refusal(f.code, http.StatusText(f.code)).write(w)
	case redirect:
		http.Redirect(w, r, f.location, http.StatusTemporaryRedirect)
	default:
		f.deliver(w, r, act())
	}
}

func (f Fault) deliver(w http.ResponseWriter, r *http.Request, a answer) {
	switch f.name {
	case LoseReply.name:
		panic(http.ErrAbortHandler)
	case CutBody.name:
		w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
		answer{a.code, a.body[:len(a.body)/2]}.write(w)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case holdReply:
		select {
		case <-f.release:
		case <-r.Context().Done():
		}
	case statusAfter:
		a = refusal(f.code, http.StatusText(f.code))
	case HugeBody.name:
		a.body = append(bytes.Repeat([]byte(" "), 8<<20), a.body...)
	case BinaryBody.name:
		a.body = []byte("paid\x00\xff\xfe")
	case WrongShape.name:
		a.body = []byte(`{"data":{"items":[]}}`)
	}
	a.write(w)
}
