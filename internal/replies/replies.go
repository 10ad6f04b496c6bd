// Package replies hands callers the replies that an intent's result does not hold.
//
// Remit does not store what a read returns, nor a very large reply. But a caller that was told to wait, for
// an approval or a slow target, is no longer there when the reply comes. So the kernel puts such a reply
// aside in the outcome's own commit, and this package gives it out when the caller asks again.
package replies

import (
	"context"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/ledger"
)

// Service gives out replies, and removes those that have waited too long.
type Service struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	// room counts the replies that are on their way from the ledger into an answer.
	room *memory.Pool
}

// New returns a service that removes nothing until it is started.
func New(store *ledger.Ledger, authority *access.Authority) *Service {
	return &Service{ledger: store, authority: authority, room: memory.NewPool(64*memory.MiB, 0.75)}
}

// Start begins removing old replies.
func (s *Service) Start(jobs *background.Jobs) {
	jobs.Every(time.Minute, "removing old replies", s.ledger.PruneReplies)
}

// Add gives an intent the reply that was put aside for it, if the caller proposed or executed it and the
// reply is still there. Only the proposer's asking removes a read's reply. Release the hold once the
// answer is encoded.
func (s *Service) Add(ctx context.Context, caller authority.Actor, in *intent.Intent) (*memory.Hold, error) {
	if in.AsideBytes == 0 || in.State != intent.Succeeded {
		return nil, nil
	}
	who, err := s.authority.Caller(caller)
	if err != nil {
		return nil, err
	}
	proposed := who.IsCalled(in.Proposer.ID)
	if !proposed && (in.Executor == nil || !who.IsCalled(in.Executor.ID)) {
		return nil, nil
	}
	hold, err := s.room.Take(ctx, authority.Root(who.ID), memory.AnswerCost(in.AsideBytes))
	if err != nil {
		return nil, err
	}
	body, err := s.ledger.Reply(ctx, in.ID, proposed)
	if body == nil {
		hold.Release()
		return nil, err
	}
	in.Reply = body
	return hold, nil
}
