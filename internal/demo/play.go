package demo

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
)

// Main is the main function of an example.
func Main(files fs.FS, script func(*Team)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := Play(ctx, files, os.Stdout, script)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Play runs a script against a private Remit that serves the files. Afterwards the bank's books must
// show exactly the payments that the script named.
func Play(ctx context.Context, files fs.FS, out io.Writer, script func(*Team)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &stage{bank: bank.New(bank.Options{Token: bankToken, Dedupe: true}), screen: lines{out}, files: bundle.Files{}}
	defer s.strike()
	names, err := fs.Glob(files, "*")
	if err != nil {
		return err
	}
	for _, name := range names {
		s.files[name], err = fs.ReadFile(files, name)
		if err != nil {
			return err
		}
	}
	if err := s.build(ctx); err != nil {
		return err
	}
	err = s.script(ctx, script)
	if err == nil {
		err = s.audit()
	}
	if err == nil {
		s.screen.Line(fmt.Sprintf("The bank's books agree: %s.", count(len(s.owed), "payment")))
	}
	return err
}

type lines struct{ w io.Writer }

func (l lines) Line(text string) { fmt.Fprintln(l.w, text) }

func (lines) Receipts(string, []*client.Receipt) {}
