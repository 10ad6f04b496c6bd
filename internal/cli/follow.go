package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// bookmark is how far `remit receipts --follow` has printed. A position means something only under one origin.
type bookmark struct {
	Origin string `json:"origin"`
	Next   int64  `json:"next"`
}

// follower prints the log as it grows, across restarts of the server and, with a file, of itself.
type follower struct {
	*listing
	s *session
	// mu guards at and saved, which the saving goroutine reads.
	mu        sync.Mutex
	at, saved bookmark
}

const (
	saveEvery      = 250 * time.Millisecond
	reconnectEvery = time.Second
)

func (l *listing) watch(ctx context.Context, s *session) error {
	f := &follower{listing: l, s: s}
	if err := f.begin(ctx); err != nil {
		return err
	}
	l.header(s.printer)
	saving, stop := context.WithCancel(ctx)
	var saver sync.WaitGroup
	saver.Go(func() {
		for background.Sleep(saving, saveEvery) {
			if f.save() != nil {
				stop() // the last save reports it
			}
		}
	})
	err := f.keepPrinting(saving)
	stop()
	saver.Wait()
	if l.resume == "" {
		s.aside().linef("To go on with no gap: --follow --from %d", f.at.Next)
	}
	return cmp.Or(err, f.save())
}

// begin takes the file's place, or else --from, or else the log's end.
func (f *follower) begin(ctx context.Context) error {
	head, err := f.s.Audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	f.at = bookmark{Origin: head.GetOrigin(), Next: head.GetSize()}
	if f.s.cmd.Flags().Changed("from") {
		f.at.Next = f.from
	}
	if f.resume == "" {
		return nil
	}
	kept, err := readSmall("--resume", f.resume, func(text string) (p bookmark, err error) {
		if json.Unmarshal([]byte(text), &p) != nil || p.Origin == "" || p.Next < 0 {
			return p, errors.New("it is not a file that --resume wrote")
		}
		return p, nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return f.save()
	}
	f.at = kept
	f.saved = kept
	return err
}

func (f *follower) checkOrigin(head *remitv1.GetCheckpointResponse) error {
	if head.GetOrigin() == f.at.Origin {
		return nil
	}
	return fmt.Errorf("the log was %s and is now %s, so it has been restored or is another, and its positions may hold other receipts; "+
		"start again with --from at or before the restore, and with a new --resume file", f.at.Origin, head.GetOrigin())
}

// keepPrinting connects again for as long as what went wrong can pass.
func (f *follower) keepPrinting(ctx context.Context) error {
	for told := false; ; {
		before := f.at.Next
		err := f.print(ctx)
		if ctx.Err() != nil {
			return f.s.err
		}
		failure := client.AsCallError(err)
		passes := errors.Is(err, io.EOF) || failure.Code == codes.Unavailable || failure.Code == codes.ResourceExhausted ||
			failure.Reason == string(refusal.CredentialExpired)
		if !passes {
			return err
		}
		if !told || f.at.Next > before {
			f.s.aside().linef("Lost the server at position %d. Trying again until it is back.", f.at.Next)
			told = true
		}
		background.Sleep(ctx, reconnectEvery)
	}
}

func (f *follower) print(ctx context.Context) error {
	head, err := f.s.Audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	if err := f.checkOrigin(head); err != nil {
		return err
	}
	stream, err := f.s.Audit.WatchReceipts(ctx, &remitv1.WatchReceiptsRequest{FromPosition: new(f.at.Next)})
	for err == nil {
		var update *remitv1.WatchReceiptsResponse
		if update, err = stream.Recv(); err != nil {
			break
		}
		f.row(f.s.printer, update.GetReceipt())
		if err = f.s.err; err == nil {
			f.mu.Lock()
			f.at.Next = update.GetReceipt().GetPosition() + 1
			f.mu.Unlock()
		}
	}
	return err
}

// save comes after printing, so a crash can repeat the last receipts and never skip one.
func (f *follower) save() error {
	f.mu.Lock()
	at := f.at
	f.mu.Unlock()
	if f.resume == "" || at == f.saved {
		return nil
	}
	text, _ := json.Marshal(at) // a string and a number
	if err := dataFolder(filepath.Dir(f.resume)).replace(filepath.Base(f.resume), append(text, '\n')); err != nil {
		return fmt.Errorf("--resume: %w", err)
	}
	f.saved = at
	return nil
}
