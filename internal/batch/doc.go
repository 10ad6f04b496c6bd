// Package batch is the state machine of a batch: a list of proposals that is approved as one.
//
// Its members are ordinary intents, each with its own key, decision, budget, attempts and receipts. A
// batch only says which of them may start, what is undone, and when the whole has ended. Like package
// intent it is pure, so the server, the transcripts in testdata and the simulation run the same code.
//
// # The life of a batch
//
//	AWAITING_APPROVAL or APPROVED -> RUNNING -> DONE, PARTIAL or NOTHING_DONE
//	                                        \-> UNDOING -> UNDONE or PARTIAL
//
// The members of a parallel batch do not depend on each other. Those of a sequence start once all are
// approved, each after the one before has SUCCEEDED. A sequence stops when a member ends without effect,
// and any batch stops when it is cancelled. The members that have had no attempt are then cancelled.
//
// # Using the package
//
// Any replica carries a batch on, by repeating three steps:
//
//	c := batch.Begin(b, now)
//	work := c.Advance(view) // what a few of the members look like now
//	// Commit the change if c.Changed(), and only then do the work.
//
// A [View] has the same size whatever the batch's. Only at the end does the batch ask for a [Census] of all
// its members. Stale views and repeated work are safe, so two replicas may meet on one batch.
//
// # Why nothing is undone wrongly
//
// A member's first attempt commits only if [Batch.Admits] it, at the batch's present version. So none
// starts once a stop has committed. A batch undoes nothing, and does not end, until every member is
// final, and a final state is never left. A member whose outcome is unknown therefore holds the batch
// where it is. A timeout is never taken for a failure.
//
// Members are undone last first, each by an ordinary intent whose key follows from the member. The batch
// goes on to the next only when one is known to be undone.
//
// # Restores
//
// A restore may have forgotten a cancellation, or that undoing had begun. So it pauses every open batch,
// until a person has said what it is to do.
package batch
