// Package authority answers the question "may this principal do this, now?" from a graph of grants.
//
// The package is pure: it does no I/O, and time is an input. It imports nothing else of Remit's, so no
// message between agents can reach an answer.
//
// # The model
//
// A [Principal] is an agent, a person or a service. An [Actor] is a principal together with the proof
// that it showed on one call. Actors are what is stored, so that a later decision can ask whether that
// proof still counts.
//
// A [Grant] gives a principal or a group some rights over some actions and resources, and may limit
// purposes, amounts and time. A [Request] says what a right is wanted for.
//
// The bundle declares some grants. The holder of a grant may delegate a narrower one, which names it as
// its parent. A grant with those above it is a chain, and each of them is a link:
//
//	bundle  -> treasury         pay.*      EUR 10,000 a day
//	           -> payer         pay.send   EUR 1,000 a day
//	              -> payer/eu   pay.send   until noon
//
// Here a payment by payer/eu must pass all three links, and is charged to both budgets.
//
// A [Budget] limits spending in a window of time. Its running total is a [Meter], which the ledger
// keeps. This package is told the [Usage], and answers with each [Charge] that an intent must reserve.
// It takes a meter that it is not told of to be unused, and the ledger checks the charges again when it
// commits. So an ordinary decision reads nothing from the database.
//
// The parties to an intent are its proposer, its executor, and all who created or delegated to them. A
// [Quorum] says how many approvals each group must give, and [Needs] adds why, and who may stand in.
//
// A bundle may have [Teams]. A team owns the names that begin with its own and a dot, and a grant may be
// limited to some teams. It then covers only their actions, and administers only their folders and principals.
//
// # Using the package
//
// Each replica keeps a [Graph], and brings it up to date with [Graph.Apply]. [Graph.Decide] gives the
// [Ruling] on an intent, and [Graph.Delegate] checks a delegation and returns the new grant without
// adding it. The other methods answer smaller questions, or explain a refusal.
//
// A graph may be out of date. That is safe because the ledger refuses to commit a decision if authority
// has narrowed since the graph was read, or if [Ruling.Until] has passed.
//
// # Invariants
//
//   - Nobody may do anything without a grant, and no right implies another. The exception is the
//     right to administer, which also plans, and proposes and executes Remit's own actions.
//   - One chain must cover the whole of a request. Two grants do not add up.
//   - A delegation only narrows. Every link is checked at every use, so whatever revokes, expires or
//     narrows a grant does the same to all below it.
//   - The rights to approve, resolve, administer and plan cannot be delegated, and a chain has at most
//     [MaxDepth] delegations.
//   - Spending is charged to the budgets of every link, so delegating never makes more to spend. One
//     intent is charged to each meter once.
//   - A party to an intent can neither approve nor resolve it, and each approver fills one seat.
//   - While a freeze names a principal, it can neither approve nor resolve, and its approvals fill no seat.
//   - A retry rests on the grants that the first attempt charged, or is denied.
//   - Revoking a token takes away what was done with it: its proposals and approvals stop counting, and
//     its delegations die. A token that merely expires takes nothing away.
//   - A [Passkey] counts once it is confirmed. Revoking it takes away the approvals that it signed.
//   - What was delegated under an outside sign-in ends when that sign-in stops counting.
//   - No answer about one team's request depends on another team's grants or principals.
//   - A renamed principal stays the same principal: its grants, its spending and its place as a party
//     follow it, as long as the old id is one of its aliases.
package authority
