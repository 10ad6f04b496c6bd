//go:build integration

package oauth2_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
)

type order struct {
	Reference string `json:"reference"`
	Item      string `json:"item"`
	Quantity  int    `json:"quantity"`
}

// supplier books every order that comes with a good token, even one that it has booked before.
type supplier struct {
	issuer issuer

	mu        sync.Mutex
	orders    []order
	lastToken string
	// beforeCheck runs once, when a request has arrived and its token has not been checked.
	beforeCheck func(token string)
}

func (s *supplier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastToken = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s.beforeCheck != nil {
		s.beforeCheck(s.lastToken)
		s.beforeCheck = nil
	}
	good, err := s.issuer.honours(s.lastToken)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case !good:
		http.Error(w, "no good: "+s.lastToken, http.StatusUnauthorized)
	case r.Method == http.MethodPost:
		s.book(w, r)
	default:
		found := slices.DeleteFunc(append([]order{}, s.orders...), func(o order) bool { return o.Reference != r.FormValue("reference") })
		_ = json.NewEncoder(w).Encode(found)
	}
}

func (s *supplier) book(w http.ResponseWriter, r *http.Request) {
	var o order
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.orders = append(s.orders, o)
	_ = json.NewEncoder(w).Encode(o)
}

func (s *supplier) latestToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastToken
}

func (s *supplier) onNextRequest(do func(token string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeCheck = do
}

func (s *supplier) quantities() (booked []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.orders {
		booked = append(booked, o.Quantity)
	}
	return booked
}
