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
	if review, err := s.Review.ReviewIntent(ctx, &remitv1.ReviewIntentRequest{IntentId: id}); err == nil {
		aside.cautions(review)
	} else {
		aside.linef("Remit could not check what else you should know: %s", client.AsCallError(err).Message)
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

// cautions prints what a person should know before they approve or resolve.
func (p *printer) cautions(review *remitv1.ReviewIntentResponse) {
	for _, caution := range review.GetCautions() {
		p.linef("Caution: %s.", caution.GetMessage())
	}
	for _, reason := range review.GetOutlook().GetReasons() {
		p.linef("As things stand, approving would not send it. %s", reasonText(reason))
	}
	trail := review.GetTrail()
	if trail == nil {
		return
	}
	p.linef("Look for a record with these params and this amount, made at or after the time of the proposal.")
	if !trail.GetCarriesId() {
		p.linef("The call itself does not carry the intent's id, so not finding that proves nothing.")
	}
	for _, other := range trail.GetLookalikes() {
		p.linef("Such a record could also be that of %s, proposed at %s: %s", other.GetId(), stamp(other.GetProposedAt()), summary(other))
	}
	if trail.GetMoreLookalikes() {
		p.linef("It could also be that of another intent, which is not listed.")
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
