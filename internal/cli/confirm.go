package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// showAndAsk shows an intent and returns it once the person has said yes to question. Without a
// terminal that takes --yes, and otherwise the error suggests instead.
func (s *session) showAndAsk(ctx context.Context, id, question string, yes bool, instead string) (*client.Intent, error) {
	intent, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	aside := s.aside()
	aside.full(intent)
	if intent.GetState() == remitv1.State_STATE_AWAITING_APPROVAL {
		s.warnOfOutlook(ctx, id)
	}
	aside.linef("")
	if yes {
		return intent, nil
	}
	if err := confirm(ctx, s.cmd, question, instead+", or --yes"); err != nil {
		return nil, err
	}
	return intent, nil
}

// warnOfOutlook says so if the last approval would not send the intent. With no outlook there is nothing to add.
func (s *session) warnOfOutlook(ctx context.Context, id string) {
	review, _ := s.Review.ReviewIntent(ctx, &remitv1.ReviewIntentRequest{IntentId: id})
	for _, reason := range review.GetOutlook().GetReasons() {
		s.aside().linef("As things stand, approving would not send it. %s", reasonText(reason))
	}
}

// confirm returns nil once the person has said yes to question. Without a terminal, the error suggests instead.
func confirm(ctx context.Context, cmd *cobra.Command, question, instead string) error {
	if !isTerminal(cmd.InOrStdin()) || !isTerminal(cmd.ErrOrStderr()) {
		return usagef("nothing was changed, because there is no terminal to confirm on; give %s", instead)
	}
	asideOf(cmd).write(question + " Type yes: ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.TrimSpace(line)
	}()
	select {
	case answer := <-answers:
		if strings.EqualFold(answer, "yes") {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed; nothing was changed")
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
