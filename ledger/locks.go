package ledger

import (
	"hash/crc32"

	"github.com/remit/remit/internal/authority"
)

// Classes of advisory lock. All last for one transaction, so they work through a pooler, and they
// queue fairly, so a stream of commits cannot keep a freeze waiting.
const (
	lockMigration = 0x52454d00 + iota
	// lockEpoch is shared by whatever locks intents, and exclusive to whatever narrows authority.
	lockEpoch
	lockMeter
)

// Meters share this many locks, which keeps a batch within Postgres's lock table.
const meterLocks = 256

func meterLock(m authority.Meter) int32 {
	return int32(crc32.ChecksumIEEE([]byte(m.Grant+"\n"+m.Budget+"\n"+m.Subject)) % meterLocks)
}

// prepareWrite follows BEGIN in every transaction that holds a lock across a round trip. A replica
// that stalls there loses its transaction, instead of stalling the others. A commit is durable even
// where the server's default says otherwise. Plans are made once and use indexes even while a table
// is still small.
const prepareWrite = `SELECT
	set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('application_name', '` + writerName + `', true),
	set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
	set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('enable_seqscan', 'off', true),
	set_config('jit', 'off', true)`
