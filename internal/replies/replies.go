// Package replies hands callers the replies that an intent's result does not hold.
//
// Remit does not store what a read returns, nor a very large reply. But a caller that was told to wait, for
// an approval or a slow target, is no longer there when the reply comes. So the kernel puts such a reply
// aside in the outcome's own commit, and this package gives it out when the caller asks again.
//
// It is thereby the one place that knows what a caller has been told. The loss of a session with a
// target counts as said only here, since a refusal that nobody has read warns nobody.
package replies

import (
	"context"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/connector/lasting"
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

// Given is what came of answering a caller with an intent.
type Given struct {
	// Room is to be released once the answer is encoded. It may be nil.
	Room *memory.Hold
	// First says that the proposer has not had this reply before.
	First bool
}

// Give is called with an intent that is about to be a caller's answer. If the caller proposed or executed it,
// Give adds the reply that was put aside, while that is still there. Only the proposer takes a read's reply.
func (s *Service) Give(ctx context.Context, caller authority.Actor, in *intent.Intent) (Given, error) {
	if !in.State.Final() || (in.AsideBytes == 0 && in.LostSession == "") {
		return Given{}, nil
	}
	who, err := s.authority.Caller(caller)
	if err != nil {
		return Given{}, err
	}
	proposed := who.IsCalled(in.Proposer.ID)
	switch {
	case !proposed && (in.Executor == nil || !who.IsCalled(in.Executor.ID)):
		return Given{}, nil
	case in.LostSession != "":
		return Given{}, lasting.Said(ctx, s.ledger, in.LostSession)
	case in.State != intent.Succeeded && in.TargetAccepted:
		return Given{}, nil // what was put aside is a reply of success that readback did not bear out
	}
	room, err := s.room.Take(ctx, s.authority.ShareOf(who.ID), memory.AnswerCost(in.AsideBytes))
	if err != nil {
		return Given{}, err
	}
	reply, err := s.ledger.Reply(ctx, in.ID, proposed)
	if reply.Body == nil {
		room.Release()
		return Given{}, err
	}
	if in.State == intent.Succeeded {
		in.Reply = reply.Body
	} else {
		in.TargetSaid = string(reply.Body)
	}
	return Given{Room: room, First: reply.First}, nil
}
