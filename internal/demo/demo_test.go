package demo_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/demo/bank"
)

// screen calls onLine with what the demo says.
type screen struct{ onLine func(string) }

func (s screen) Line(text string)                 { s.onLine(text) }
func (screen) Receipts(string, []*client.Receipt) {}

func TestASecondPaymentInTheBooksFailsItsScene(t *testing.T) {
	t.Parallel()
	b := demo.NewBank()
	err := demo.Run(t.Context(), b, screen{func(line string) {
		if strings.HasPrefix(line, "4. ") {
			b.Book(b.Payments()[2])
		}
	}})
	if err == nil || !strings.Contains(err.Error(), "scene 4: the bank's books disagree") {
		t.Fatal(err)
	}
}

func TestASceneThatDidNotHappenIsNotTold(t *testing.T) {
	t.Parallel()
	b := demo.NewBank()
	err := demo.Run(t.Context(), b, screen{func(line string) {
		if strings.HasPrefix(line, "2. ") {
			b.Fail(bank.None) // it comes before the scene's own fault, so no reply is lost
		}
	}})
	if err == nil || !strings.Contains(err.Error(), "scene 2: the receipts show no unknown outcome") {
		t.Fatal(err)
	}
}
