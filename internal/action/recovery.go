package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

const (
	defaultApprove          = 24 * time.Hour
	defaultExecute          = time.Hour
	defaultGiveUp           = time.Hour
	defaultGiveUpProcessing = 72 * time.Hour
	defaultAttempts         = 3
	maxAttempts             = 100
)

func (c *compiler) recovery(spec Spec) {
	recovery := spec.Recovery
	c.fence(spec)
	c.action.Rules = intent.Rules{
		ApproveWithin:      cmp.Or(spec.Deadlines.Approve, defaultApprove),
		ExecuteWithin:      cmp.Or(spec.Deadlines.Execute, defaultExecute),
		Timeout:            c.target.Timeout,
		Attempts:           c.bounded("recovery.attempts", recovery.Attempts, defaultAttempts, maxAttempts),
		Readback:           c.action.readback != nil,
		Fence:              c.action.fence != nil,
		Dedupe:             recovery.Dedupe,
		Settle:             recovery.Settle,
		SettleServerErrors: recovery.SettleServerErrors,
		GiveUp:             cmp.Or(recovery.GiveUp, defaultGiveUp),
		GiveUpProcessing:   cmp.Or(recovery.GiveUpProcessing, defaultGiveUpProcessing),
		Confirm:            spec.Confirm,
		ReadOnly:           spec.ReadOnly,
	}
	if spec.ReadOnly {
		c.refuse("", "a read_only action has no effect, so this does not apply", map[string]bool{
			"readback": spec.Readback != nil, "confirm": spec.Confirm, "undo": spec.Undo != nil, "once_per": spec.OncePer != "", "status": spec.Status != nil,
			"recovery.dedupe": recovery.Dedupe > 0, "recovery.settle": recovery.Settle > 0, "recovery.fence": recovery.Fence != nil,
		})
		return
	}
	c.guarantees(c.action.Rules, spec)
}

// guarantees refuses a promise that the rest of the action could not keep.
func (c *compiler) guarantees(rules intent.Rules, spec Spec) {
	if !rules.Readback {
		c.refuse("", "this works only with a readback; add one, or remove this key", map[string]bool{
			"confirm": rules.Confirm, "recovery.settle": rules.Settle > 0, "recovery.fence": rules.Fence,
		})
		if spec.Status != nil && spec.Status.Processing != "" && spec.Poll == "" {
			c.Warnf("status.processing", "with no readback, only a person can end an intent that is processing")
		}
		if spec.Replies != nil && spec.Replies.Processing != "" && spec.Poll == "" {
			c.Warnf("replies.processing", "with no readback and no poll, only a person can end an intent that is processing")
		}
	}
	if rules.SettleServerErrors && rules.Settle == 0 {
		c.Errorf("recovery.settle_server_errors", "this works only with settle")
	}
	if c.target.Kind != nil {
		c.target.Kind.Review(c, connector.Promises{
			Target:          c.target.Name,
			Dedupe:          rules.Dedupe > 0,
			Settle:          rules.Settle > 0,
			Fence:           rules.Fence,
			CallLacksID:     c.action.call.lacksID(),
			FenceLacksID:    c.action.fence.lacksID(),
			ReadbackNeedsID: c.action.readback.usesIntentID(),
		})
	}
	wait := rules.Timeout + rules.Settle
	if rules.Dedupe > 0 && rules.Dedupe <= wait+rules.Timeout {
		c.Warnf("recovery.dedupe", "the window closes before a second attempt could use it")
	}
	if rules.Settle > 0 && rules.GiveUp <= wait {
		c.Warnf("recovery.settle", "give_up (%s) comes before the timeout and settle have passed, so a person is always asked first", rules.GiveUp)
	}
}

func (c *compiler) fence(spec Spec) {
	const key = "recovery.fence"
	switch fence := spec.Recovery.Fence; {
	case c.traits.Marker && !spec.ReadOnly:
		if fence != nil && len(fence.Request) > 0 {
			c.Errorf(key, "%s is fenced through its marker; remove this key", c.traits.Noun)
		}
		c.action.fence = &request{}
	case fence != nil:
		c.action.fence = c.request(key, fence.Request, c.scope.with(nameAttempt, numberShape), connector.Fence)
	}
}

// Fence returns nil once the target refuses every attempt up to env.Attempt.
func (i *Instance) Fence(ctx context.Context, c connector.Connector, env connector.Envelope) error {
	if i.action.fence == nil {
		return fmt.Errorf("%s declares no fence", i.action.Name)
	}
	req, err := i.action.fence.render(ctx, i.scope.With(nameAttempt, json.Number(strconv.Itoa(env.Attempt))))
	if err != nil {
		return err
	}
	ctx, reply := memory.ForReply(ctx, memory.Owner(i.action.Team, i.action.Target)+" fence")
	defer reply.Release()
	return c.Fence(ctx, env, req)
}
