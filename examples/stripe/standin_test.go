package stripe_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const apiKey = "sk_test_standin0123456789"

type charge struct {
	Currency string `json:"currency"`
	Amount   int    `json:"amount"`
	Captured int    `json:"amount_captured"`
	Refunded int    `json:"amount_refunded"`
}

type refund struct {
	ID       string            `json:"id"`
	Object   string            `json:"object"`
	Created  int64             `json:"created"`
	Currency string            `json:"currency"`
	Charge   string            `json:"charge"`
	Amount   int               `json:"amount"`
	Status   string            `json:"status"`
	Metadata map[string]string `json:"metadata"`
}

type answer struct {
	code int
	body string
}

func ok(value any) answer {
	body, _ := json.Marshal(value)
	return answer{200, string(body)}
}

func problem(code int, kind, message string) answer {
	return answer{code, fmt.Sprintf(`{"error":{"type":%q,"message":%q}}`, kind, message)}
}

// fault is what happens to one request to create a refund.
type fault struct {
	loseRequest, loseReply bool
	// gate is a 401 or 429, which Stripe gives before it looks at the key.
	gate int
	// crash answers 500, which stays under the key. The work is done only when the test finishes it.
	crash bool
	// stall drops the connection, and keeps the key in flight until the test finishes the work.
	stall bool
	// clash has another request use the key first, with another amount.
	clash bool
	// review holds the refund for a reviewer, as Stripe does for an agent's key. With approve, one agrees at once.
	review, approve bool
	status          string
}

type keyUse struct {
	params string
	saved  *answer // nil while in flight
}

// standIn keeps books as Stripe's v1 API is documented to. It never forgets a key, since no test lasts a day.
type standIn struct {
	sync.Mutex
	charges    map[string]*charge
	refunds    []refund // oldest first
	keys       map[string]*keyUse
	faults     []fault
	unfinished []func()
	reviews    []*review
	answers    []int // the status of each POST, or 0 for none
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	a := problem(404, "invalid_request_error", "no such thing")
	id, isCharge := strings.CutPrefix(r.URL.Path, "/v1/charges/")
	switch route := r.Method + " " + r.URL.Path; {
	case r.Header.Get("Authorization") != "Bearer "+apiKey:
		a = problem(401, "invalid_request_error", "bad key")
	case route == "POST /v1/refunds":
		_ = r.ParseForm() // any other encoding leaves it empty
		a = s.post(r.Header.Get("Idempotency-Key"), r.PostForm)
		s.answers = append(s.answers, a.code)
	case route == "GET /v1/refunds":
		a = s.list(r.URL.Query())
	case strings.HasPrefix(route, "GET "+reviewsPath):
		a = s.showReview(r)
	case isCharge && s.charges[id] != nil:
		a = ok(s.charge(id))
	}
	if a.code == 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(a.code)
	fmt.Fprint(w, a.body)
}

func (s *standIn) charge(id string) charge {
	c := *s.charges[id]
	for _, r := range s.refunds {
		if r.Charge == id && r.Status != "failed" && r.Status != "canceled" {
			c.Refunded += r.Amount
		}
	}
	return c
}

func (s *standIn) post(key string, form url.Values) answer {
	var f fault
	if len(s.faults) > 0 {
		f, s.faults = s.faults[0], s.faults[1:]
	}
	switch {
	case f.loseRequest:
		return answer{}
	case f.gate != 0:
		return problem(f.gate, "invalid_request_error", http.StatusText(f.gate))
	case f.review:
		// Stripe does not say that the key covers this, so each repeat opens another request.
		held := s.holdForReview(form, f.approve)
		if f.loseReply {
			return answer{}
		}
		return held
	case f.clash:
		other, _ := url.ParseQuery(form.Encode())
		other.Set("amount", "1")
		s.once(key, other, fault{})
	}
	if a := s.once(key, form, f); !f.loseReply {
		return a
	}
	return answer{}
}

func (s *standIn) once(key string, form url.Values, f fault) answer {
	use := s.keys[key]
	switch {
	case key == "" || use == nil:
	case use.params != form.Encode():
		return problem(400, "idempotency_error", "the key was used with other parameters")
	case use.saved == nil:
		return problem(409, "invalid_request_error", "a request with this key is in flight")
	default:
		return *use.saved
	}
	use = &keyUse{params: form.Encode()}
	s.keys[key] = use
	work := func() { use.saved = cmp.Or(use.saved, new(s.create(form, cmp.Or(f.status, "succeeded")))) }
	switch {
	case f.stall:
		s.unfinished = append(s.unfinished, work)
		return answer{}
	case f.crash:
		s.unfinished, use.saved = append(s.unfinished, work), new(problem(500, "api_error", "something went wrong"))
	default:
		work()
	}
	return *use.saved
}

func (s *standIn) create(form url.Values, status string) answer {
	r := refund{ID: "re_" + strconv.Itoa(len(s.refunds)), Charge: form.Get("charge"), Status: status, Metadata: map[string]string{}}
	for name := range form {
		if key, isMetadata := strings.CutPrefix(name, "metadata["); isMetadata && strings.HasSuffix(key, "]") {
			r.Metadata[strings.TrimSuffix(key, "]")] = form.Get(name)
		} else if name != "charge" && name != "amount" {
			return problem(400, "invalid_request_error", "unknown parameter "+name)
		}
	}
	if s.charges[r.Charge] == nil {
		return problem(400, "invalid_request_error", "no such charge")
	}
	c := s.charge(r.Charge)
	left := c.Captured - c.Refunded
	if r.Amount, _ = strconv.Atoi(cmp.Or(form.Get("amount"), strconv.Itoa(left))); r.Amount < 1 || r.Amount > left {
		return problem(400, "invalid_request_error", "the amount is more than is left on the charge")
	}
	r.Object = "refund"
	r.Created = time.Now().Unix()
	r.Currency = c.Currency
	s.refunds = append(s.refunds, r)
	return ok(r)
}

// list gives the newest first.
func (s *standIn) list(query url.Values) answer {
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
	from, fromErr := strconv.ParseInt(cmp.Or(query.Get("created[gte]"), "0"), 10, 64)
	to, toErr := strconv.ParseInt(cmp.Or(query.Get("created[lte]"), "9999999999"), 10, 64)
	if fromErr != nil || toErr != nil {
		return problem(400, "invalid_request_error", "a time is a whole number of seconds")
	}
	data := slices.DeleteFunc(append([]refund{}, s.refunds...), func(r refund) bool {
		return query.Has("charge") && r.Charge != query.Get("charge") || r.Created < from || r.Created > to
	})
	slices.Reverse(data)
	after := slices.IndexFunc(data, func(r refund) bool { return r.ID == query.Get("starting_after") })
	if limit < 1 || limit > 100 || after < 0 && query.Has("starting_after") {
		return problem(400, "invalid_request_error", "bad limit or cursor")
	}
	data = data[after+1:]
	return ok(map[string]any{"object": "list", "data": data[:min(limit, len(data))], "has_more": len(data) > limit})
}

// with runs f on the books.
func (s *standIn) with(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

// finish does the work that crashed or stalled, and then lets others make so many refunds in the dashboard.
func (s *standIn) finish(others int) {
	s.with(func() {
		for _, work := range s.unfinished {
			work()
		}
		for range others {
			s.create(url.Values{"charge": {"ch_1"}, "amount": {"1"}}, "succeeded")
		}
	})
}
