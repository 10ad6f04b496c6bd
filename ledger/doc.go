// Package ledger is Remit's store in Postgres. It commits what the pure core decided, under the guards
// that came with it, or says which guard failed. Replicas never talk to each other, so whatever they
// agree on, they agree on here.
//
// It is a part of the server, not an API for other programs.
//
// # What it holds
//
//   - Intents, one row each, with the business keys and the budget that they have reserved.
//     [Ledger.Commit] changes them.
//   - Authority: bundles, delegations, tokens and freezes. [Ledger.Amend] changes it. Replicas learn it
//     from its chain of receipts. Its tables are only a copy, for lists and for release 1.
//   - Users' batches, one row each beside those of their members. [Ledger.CreateBatch] stores one whole.
//   - Runs, whose events are receipts. [Runs.Append] adds to them, and keeps an index of where each
//     stands and which of its tasks are ready.
//   - Receipts, which record every change to those four. They form chains: one for each intent, batch
//     and run, and one for authority.
//   - The log, a Merkle tree over all receipts. [Ledger.Seal] gives receipts their positions in it
//     shortly after they commit, so that commits need not take turns at the tree.
//   - Breaks, which are disagreements that a person must look at, and the queues of background work.
//
// # Committing a change
//
// The caller decides without holding any lock, on what it last read, and the change carries its
// assumptions as guards. Commit then has one of three results:
//
//   - No error: the change and its receipts are durable.
//   - A [*Conflict]: a guard failed, and nothing of the change was written. The caller learns what it
//     lacked and decides again.
//   - Any other error: the change may or may not have committed. The caller must not act on it, and
//     above all must not send its attempt.
//
// The changes that are waiting on one replica share a transaction, which is called a batch here too, but
// has nothing to do with a user's. Each passes or fails alone, and sees the ones before it.
//
// The locked commit can take any batch. It locks and reads what the guards ask about, checks each change
// in Go (guards.go), and writes those that pass (write.go). The fast commit (commit_fast.go) is a
// shortcut of one round trip, for a batch that has only the common guards and no conflict. To add a
// guard, add a field to intent.Guards, read what it needs in queueSnapshot, and test it in
// snapshot.check. A change that sets the field takes the locked commit by itself.
//
// # Versions of authority
//
// Every amendment raises the version of authority. One that narrows authority, such as a revocation,
// also sets the epoch to that version. A decision commits only if the version that it read is at least
// the epoch. Every batch holds the epoch's lock shared, and a narrowing amendment takes it exclusively,
// so no batch can check the old epoch and commit after the new one.
//
// # Rows that no replica wrote
//
// Somebody else may write to the database. So each receipt, and each row of an intent, a batch, a run or a reply,
// carries a MAC that the database cannot make (package rowmac), and a row without a good one is never acted on.
// A MAC cannot show that a row was deleted, or replaced by an old copy. Package tamper looks for that
// through an [Inspection].
//
// # Invariants
//
//   - A change and its receipts commit together or not at all.
//   - Each version of an intent is replaced by at most one change, however many replicas race.
//   - A business key has one holder, and a charge that must fit its budget does. Only a restore adds
//     holders or charges without those checks, for effects that may have happened already.
//   - Once Amend has returned from narrowing authority, nothing commits that was decided before it.
//   - A receipt's bytes never change, and neither does its position in the log. Only its detail can be erased.
//   - What the ledger returns is durable, reads included. A change is visible on the primary before the
//     synchronous standby has it, so a transaction ends by waiting for the standby. Nothing that a replica
//     answers or signs can then be lost in a failover. Only reads that merely say where to look next,
//     such as a claim of due work, leave out that wait.
//   - An intent whose row is damaged, or was written by a newer release, can be shown and is never changed.
//   - Deadlines are judged by the database's clock. [Ledger.Now] follows it, and errs early.
//   - Locks are taken in one order: the epoch, then users' batches, then budgets, then intents and runs. A row that someone
//     else keeps locked delays the changes that need it, and holds up the others only briefly.
package ledger
