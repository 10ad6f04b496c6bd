// Package demo plays Remit's story against a real server, database and bank.
//
// A scene is a function in scenes.go. It says only what it has observed, and tells the stage which
// payments should now exist; after every scene the bank's books must show exactly those.
package demo

import (
	"context"
	_ "embed" // the bundle
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
)

var (
	//go:embed bundle/remit.yaml
	declarations []byte
	//go:embed bundle/payments.rego
	rules []byte
)

const (
	bankToken = "demo"
	indent    = "   "
	// patience ends a demo that hangs. A healthy one takes a few seconds.
	patience = 2 * time.Minute
)

// Bundle is the demo's bundle. It reads the Variables.
func Bundle() bundle.Files { return bundle.Files{"remit.yaml": declarations, "payments.rego": rules} }

// Variables looks up what a bundle needs to reach the bank at url.
func Variables(url string) func(name string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := map[string]string{"BANK_URL": url, "BANK_TOKEN": bankToken}[name]
		return value, ok
	}
}

// NewBank returns a bank that pays as often as it is asked.
func NewBank() *bank.Bank { return bank.New(bank.Options{Token: bankToken}) }

// Serve serves a bank until stop is called.
func Serve(listener net.Listener, b *bank.Bank) (stop func()) {
	server := &http.Server{Handler: b, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	return func() { server.Close() }
}

// Screen is where the story is told.
type Screen interface {
	Line(text string)
	Receipts(indent string, story []*client.Receipt)
}

// Run plays every scene against a bank from NewBank. It fails if anything goes otherwise than Remit
// promises, or the books disagree.
func Run(ctx context.Context, b *bank.Bank, screen Screen) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &stage{bank: b, screen: screen, files: withShop(withTeam())}
	defer s.strike()
	if err := s.build(ctx); err != nil {
		return err
	}
	for i, scene := range scenes {
		screen.Line(fmt.Sprintf("%d. %s", i+1, scene.title))
		err := scene.play(ctx, s)
		if err == nil {
			err = s.audit()
		}
		if err != nil {
			// The cause is not wrapped: it is the demo that failed, not an intent of the user's.
			return fmt.Errorf("scene %d: %s", i+1, err.Error())
		}
		screen.Line("")
	}
	screen.Line(fmt.Sprintf("The bank's books agree: %s in all. Now try it yourself with `remit dev`.", count(len(b.Payments()), "payment")))
	return nil
}
