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
		if spec.Status != nil && spec.Status.Processing != "" {
			c.warnf("status.processing", "with no readback, only a person can end an intent that is processing")
		}
	}
	if rules.SettleServerErrors && rules.Settle == 0 {
		c.errorf("recovery.settle_server_errors", "this works only with settle")
	}
	if c.target.Postgres != nil {
		c.refuse("recovery.", "a Postgres target is always fenced; remove this key", map[string]bool{"dedupe": rules.Dedupe > 0, "settle": rules.Settle > 0})
	}
	if http := c.target.HTTP; http != nil {
		if rules.Dedupe > 0 && http.IdempotencyHeader == "" {
			c.errorf("recovery.dedupe", "the target is sent no key to dedupe by; give target %s an idempotency_header", c.target.Name)
		}
		if rules.Fence && http.AttemptHeader == "" {
			c.errorf("recovery.fence", "the target cannot tell one attempt from the next; give target %s an attempt_header", c.target.Name)
		}
		c.traceable(http.IdempotencyHeader != "")
	}
	if c.target.MCP != nil {
		c.mcpGuarantees()
	}
	wait := rules.Timeout + rules.Settle
	if rules.Dedupe > 0 && rules.Dedupe <= wait+rules.Timeout {
		c.warnf("recovery.dedupe", "the window closes before a second attempt could use it")
	}
	if rules.Settle > 0 && rules.GiveUp <= wait {
		c.warnf("recovery.settle", "give_up (%s) comes before the timeout and settle have passed, so a person is always asked first", rules.GiveUp)
	}
}

// traceable refuses to look for, or to fence, an id that the target is never told.
func (c *compiler) traceable(keyHeader bool) {
	a := c.action
	// A fence is sent no idempotency key.
	if a.fence != nil && !a.fence.faulty && !a.fence.carriesID() {
		c.errorf("recovery.fence", "the fence does not say which intent it is for; use intent_id in it")
	}
	if keyHeader || a.call.faulty || a.call.carriesID() {
		return
	}
	const reason = "the call never sends intent_id, so the target cannot know it; send it in the call, or give the target an idempotency_header"
	if a.fence != nil {
		c.errorf("recovery.fence", reason)
	}
	if a.readback.usesIntentID() {
		c.errorf("readback", reason)
	}
}

func (c *compiler) fence(spec Spec) {
	const key = "recovery.fence"
	switch fence := spec.Recovery.Fence; {
	case c.target.Postgres != nil && !spec.ReadOnly:
		if fence != nil && *fence != (FenceSpec{}) {
			c.errorf(key, "a Postgres target is fenced through its marker; remove this key")
		}
		c.action.fence = &request{}
	case fence != nil:
		c.action.fence = c.request(key, fence.RequestSpec, c.scope.with(nameAttempt, numberShape), "POST")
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
	ctx, reply := memory.ForReply(ctx, i.action.Target+" fence")
	defer reply.Release()
	return c.Fence(ctx, env, req)
}
