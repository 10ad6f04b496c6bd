// Package intent is the state machine of an intent: one request for one effect, such as a payment,
// from its proposal until its outcome is known.
//
// The package is pure. It does no I/O and reads no clock, so the server, the transcripts in testdata
// and the simulation all run the same code.
//
// # The life of an intent
//
//	proposed -> AWAITING_APPROVAL -> APPROVED -> EXECUTING -> SUCCEEDED or FAILED
//
// An intent that needs no approval skips the first of these states. Until its first attempt it is
// waiting, and may end as DENIED, REJECTED, CANCELLED, EXPIRED or DUPLICATE. Those five all mean that
// nothing was sent. After an attempt it can end only as SUCCEEDED or FAILED, and three more states say
// why it has not yet:
//
//   - UNKNOWN: an attempt has had no clear answer, so it may or may not have acted.
//   - PROCESSING: the target has accepted the request and is still working on it.
//   - ESCALATED: Remit has given up on finding out, and has asked a person.
//
// state.go holds the whole table.
//
// # Using the package
//
// Each step in that life is a [Change]. The caller begins one from the stored intent, tells it what
// happened, and has the ledger commit the result:
//
//	c := intent.Begin(in, rules, now)
//	c.Replied(token, reply) // or Decide, Approve, ReadBack, Tick, Resolve, ...
//	_, err := ledger.Commit(c, authorityVersion, c.Due())
//
// The change holds the intent's next version, the receipts that record it, and the [Guards] that must
// still hold when it commits. If one does not, nothing is written, and the caller learns what it lacked
// and begins again. A change is only a value, so dropping one is always safe.
//
// The caller has three duties:
//
//  1. Send the call only if [Change.Send] is set, only after the commit has been acknowledged, only
//     once, and only before the attempt's deadline.
//  2. Come back at [Change.Due], call [Change.Tick], and do the [Change.Work] that is left. Any replica
//     may do so, which is all that recovery from a crash amounts to.
//  3. Fill in a [Readback] with what was so before it asked the target, not after.
//
// # Why nothing happens twice
//
// An [Attempt] is committed before it is sent, so no request exists that the ledger does not know of.
// It is open from then on: it has acted, or still may. A timeout does not close it, since the request
// may be delayed anywhere on its way. Nor does a readback, a look at the target's records, that finds
// nothing, since the request may land a moment later. An attempt is closed only on one of four grounds:
//
//   - [ByReply]: the target answered this very attempt and said that it did not act, or the call is
//     known never to have left.
//   - [ByFence]: the target promised to refuse the attempt, and a readback after that found nothing.
//   - [BySettle]: the action declares how late a request can land, and a readback that began later
//     than that found nothing.
//   - [ByPerson]: a person looked at the target and says so.
//
// A further attempt begins only if all earlier ones are closed, or if the target drops repeats of an
// idempotency key and is sure to remember this one still. Once the target has accepted the request,
// none begins. A read-only action has no effect to repeat, so its attempts close by themselves.
//
// # Invariants
//
// These hold from each version of an intent to the next:
//
//   - A final state is never left. A late reply or readback that contradicts it opens a [Break].
//   - The state moves only along the table, except in a restore, and every move is on a receipt.
//   - Every attempt, a retry too, follows a decision that allowed it, in the same commit.
//   - Budgets are charged and business keys claimed once, by the first attempt or by a restore. An open
//     outcome keeps them, and FAILED gives them back.
//   - SUCCEEDED rests on the target's word or a named person's. So does FAILED, or else on every
//     attempt being closed. For a deletion, the target's word may be only that the thing is gone.
//   - Time does not go back: no change is dated before the version that it replaces.
//
// [Intent.CheckInvariants] lists those that hold within one version, between the fields of [Progress].
//
// # Restores
//
// A restore from a backup breaks the premise that the ledger knows every attempt. [Change.Restore]
// therefore gives each open intent one open attempt that stands for all the forgotten ones, and charges
// it if it had not been. Once all its attempts are closed, an intent that was waiting gives its charges
// back and waits again, unless it has been escalated meanwhile. Any other fails. [Recover] rebuilds an
// intent that was forgotten altogether from the target's record.
package intent
