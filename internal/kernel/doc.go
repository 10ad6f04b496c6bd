// Package kernel carries an intent through its life: it proposes, decides, sends and recovers.
//
// The rules are not here. Package intent is a pure state machine, which takes an intent, an event and the
// time, and returns a change. The kernel is the loop around it. It gathers what the state machine must
// know, has the ledger commit the change, and then does what the change asks for in the outside world.
//
// # Turns
//
// A turn is one goroutine's work on one intent. A request begins one, and so does the sweep, which claims
// the intents that are due, whichever replica left them. A turn lasts until the intent has to wait.
//
// Every change to an intent goes through turn.run:
//
//  1. Apply the event to the latest version that this turn has seen.
//  2. Commit the change. The ledger checks its guards: the intent's version, that authority has not
//     narrowed, its time limit, its business keys and its budgets.
//  3. If a guard fails, learn what the ledger knew, and go back to 1.
//
// A turn holds no lock, and assumes the best: that a key is new and that budgets have room. So an
// ordinary Execute reads nothing first, and costs two commits:
//
//	propose.go, draft.go   bind the params, read the facts, render the call and pin it
//	decide.go              ask the grants, the evidence and the policy
//	                       commit 1: the intent, its decision and attempt 1
//	send.go                call the target, and judge its reply
//	                       commit 2: the outcome
//
// If the reply is lost, the second commit records that the outcome is unknown. recover.go then takes the
// intent one step at a time, and readback.go asks the target's records. The state machine alone says
// whether that permits another attempt.
//
// # Invariants
//
//   - A call is sent only by the turn that saw its attempt's commit acknowledged, only once, and only
//     before the attempt's deadline. An attempt whose commit is in doubt is never sent.
//   - Every attempt has a decision of its own, under the active bundle. What it sends is the pinned call,
//     and its reply and its records are judged by the pinned bundle.
//   - A readback fences first, then notes the time, and then reads. An empty answer proves only what was
//     so at that time.
//   - A denial is final, so it stands only under authority that is no older than the request.
//   - Load is never a reason to deny or fail. When memory, a place or time to evaluate is lacking, a new
//     proposal is refused with nothing stored, and a stored intent waits.
//   - Nothing in memory is needed for safety. A process may die at any line; each commit has said when the
//     intent is next due, and another replica's sweep goes on from there. Leases only save double work.
//   - Once an intent is stored, a caller who hangs up changes nothing.
package kernel
