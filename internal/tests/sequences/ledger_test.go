package sequences_test

import (
	"time"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
)

const (
	batchID = "batch"
	lease   = 5 * time.Second
)

// ledger is the rows and the authority that all replicas share.
type ledger struct {
	batch   batch.Batch
	members []string
	rows    map[string]intent.Intent
	holders map[string]string
	// scheduled counts the times that each row was made due, so that only the latest comes up.
	scheduled map[string]int
	terms     terms
}

// terms are authority at one epoch.
type terms struct {
	epoch           int
	revoked, frozen bool
}

func newLedger() ledger {
	return ledger{rows: map[string]intent.Intent{}, holders: map[string]string{}, scheduled: map[string]int{}}
}

// commit reports whether the change is known to have committed. If that is in doubt, the process ends.
func (p *process) commit(apply func() bool) bool {
	p.hop()
	committed := !p.fault(0.1) && apply()
	if p.fault(0.1) {
		p.reach("a commit in doubt")
		panic(crash{})
	}
	p.hop()
	return committed
}

func (w *world) guardsHold(c *intent.Change, epoch int) bool {
	holds := c.Intent.Version == w.rows[c.Intent.ID].Version && (!c.CheckAuthority || epoch == w.terms.epoch) &&
		(c.CommitBefore.IsZero() || w.clock().Before(c.CommitBefore)) &&
		(c.Along == nil || c.Along.Intent.Version == w.rows[c.Along.Intent.ID].Version)
	if version, relies := c.Relies.Versions[batchID]; relies && version != w.batch.Version {
		w.reach("an attempt that its batch overtook")
		return false
	}
	return holds && (!c.CheckKeys || c.Intent.State == intent.Duplicate || w.holderOf(&c.Intent) == "")
}

func (w *world) holderOf(in *intent.Intent) string {
	for _, key := range in.BusinessKeys {
		if holder := w.holders[key]; holder != "" && holder != in.ID {
			return holder
		}
	}
	return ""
}

func (w *world) write(c *intent.Change) {
	in := c.Intent
	if err := in.CheckInvariants(); err != nil {
		w.fail("%v", err)
	}
	w.judgeCommit(c)
	for _, key := range in.BusinessKeys {
		if c.Reserve {
			w.holders[key] = in.ID
		}
		if c.Release {
			delete(w.holders, key)
		}
	}
	for _, key := range c.FreeKeys {
		delete(w.holders, key)
	}
	if in.State != w.rows[in.ID].State {
		w.note("%s is %s", in.ID, in.State)
		w.seen["a member or an undo "+string(in.State)] = true
	}
	if in.State == intent.Succeeded && in.EffectAt.IsZero() {
		in.EffectAt = c.Now()
	}
	in.Version++
	w.rows[in.ID] = in
	w.dueAt(in.ID, c.Due())
	// A wake-up is lost with the replica that holds it.
	if in.Batch != nil && !w.fault(0.3) {
		w.dueAt(batchID, w.clock())
	}
	if c.Along != nil {
		w.write(c.Along)
	}
}

func (w *world) writeBatch(c *batch.Change) bool {
	if c.Batch.Version != w.batch.Version {
		return false
	}
	if c.Batch.State != w.batch.State {
		w.reach(string(c.Batch.State))
	}
	w.batch = c.Batch
	w.batch.Version++
	w.judgeState()
	return true
}

// dueAt stands for the sweeps. A lease only delays, so work that is slow meets its own repeat.
func (w *world) dueAt(id string, due time.Time) {
	w.scheduled[id]++
	mine := w.scheduled[id]
	if due.IsZero() {
		return
	}
	w.after(due.Sub(w.clock())+w.upTo(100*ms), func() {
		if w.scheduled[id] != mine {
			return
		}
		w.dueAt(id, w.clock().Add(lease))
		if id == batchID {
			w.spawn((*process).carry)
		} else {
			w.spawn(func(p *process) { p.step(id, nil) })
		}
	})
}
