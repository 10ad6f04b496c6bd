package demo

import (
	"fmt"
	"slices"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/money"
)

const account = "ops"

// invoice is the params of payment.send.
type invoice struct {
	Number string `json:"invoice"`
	From   string `json:"from"`
	To     string `json:"to"`
	Cents  int64  `json:"cents"`
}

func (i invoice) proposal(key string) client.Proposal {
	return client.Proposal{Action: "payment.send", Params: i, Key: key, Purpose: "invoices"}
}

// entry is what matters of a line in the books.
type entry struct {
	reference, to, status string
	cents                 int64
}

// expect notes that the books should now show one more payment of the invoice.
func (s *stage) expect(reference string, i invoice) {
	s.owed = append(s.owed, entry{reference, i.To, bank.StatusSettled, i.Cents})
}

func (s *stage) audit() error {
	var booked []entry
	for _, p := range s.bank.Payments() {
		booked = append(booked, entry{p.Reference, p.To, p.Status, p.Cents})
	}
	if !slices.Equal(booked, s.owed) {
		return fmt.Errorf("the bank's books disagree:\nthey show   %v\nand not     %v", booked, s.owed)
	}
	return nil
}

// sayBooks tells what the bank has seen of the invoice's payee.
func (s *stage) sayBooks(i invoice) {
	var payments int
	var cents int64
	for _, p := range s.bank.Payments() {
		if p.To == i.To {
			payments++
			cents += p.Cents
		}
	}
	s.say("Bank: %s to %s, %s in all.", count(payments, "payment"), i.To, euros(cents))
}

func euros(cents int64) string { return money.Units{}.Format(cents, "EUR") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
