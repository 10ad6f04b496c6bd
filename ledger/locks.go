package ledger

import (
	"errors"
	"hash/crc32"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/durable"
)

// Classes of advisory lock. All last for one transaction, so they work through a pooler, and they
// queue fairly, so a stream of commits cannot keep a freeze waiting.
const (
	lockMigration = 0x52454d00 + iota
	// lockEpoch is shared by whatever locks intents, and exclusive to whatever narrows authority.
	lockEpoch
	lockMeter
	lockAlarm
	lockCatchUp
	// lockBatch is shared by the first attempts of a batch's members, and exclusive to a change of that batch.
	lockBatch
)

// Meters share this many locks, and so do users' batches. That keeps a transaction within Postgres's lock table.
const sharedLocks = 256

func batchLock(id string) int32 { return int32(crc32.ChecksumIEEE([]byte(id)) % sharedLocks) }

func meterLock(m authority.Meter) int32 {
	return int32(crc32.ChecksumIEEE([]byte(m.Grant+"\n"+m.Budget+"\n"+m.Subject)) % sharedLocks)
}

// prepareWrite follows BEGIN in every transaction that holds a lock across a round trip. A replica
// that stalls there loses its transaction, instead of stalling the others. A commit is durable even
// where the server's default says otherwise. Plans are made once and use indexes even while a table
// is still small.
const prepareWrite = `SELECT
	set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('application_name', '` + writerName + `', true),
	set_config('remit.keeps_fields', 'on', true),
	set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('enable_seqscan', 'off', true),
	set_config('jit', 'off', true),` + durable.Settings

// These set how long the rest of a transaction waits for a lock. Replicas wait for each other's advisory
// locks without limit. A row or table can be locked by anyone, for any time, and whatever waits for it
// holds up all that is behind.
const (
	shortLockWait     = `set_config('lock_timeout', '250ms', true)`
	longLockWait      = `set_config('lock_timeout', '2s', true)`
	unlimitedLockWait = `set_config('lock_timeout', '0', true)`
)

// lockedRow stands for the version of a row that another transaction has locked.
const lockedRow = -1

// ErrLocked says that nothing was written, because a row stayed locked. It is also ErrUnavailable.
var ErrLocked = unavailable(errors.New("another transaction keeps one of its rows locked"))

// lockedRowTimeout outlasts the locks of a replica that has stalled.
const lockedRowTimeout = 15 * time.Second

// untilUnlocked repeats a write for as long as it meets a locked row. It waits between batches, not in one.
func untilUnlocked(submit func() error) error {
	giveUp := time.Now().Add(lockedRowTimeout)
	for wait := time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := submit()
		if conflict, ok := errors.AsType[*Conflict](err); !ok || !conflict.locked {
			return err
		}
		if time.Now().After(giveUp) {
			return ErrLocked
		}
		time.Sleep(wait)
	}
}
