// Package lasting keeps one session with a target for each principal, and says when one is lost.
//
// A server may keep state in a session, such as the page that a browser is on. A call that was meant for
// that state must not be sent into a blank session, where it could do something else. So:
//
//   - Before the first call in a session, the replica claims it in a [Record] that all replicas share.
//   - A call that finds a claimed session which its replica does not have is refused with [ErrLost].
//     That covers a death, an idle end, an eviction, a restart and another replica alike.
//   - Calls are refused until the agent is answered with one such refusal, and [Said] gives up the claim.
//     A refusal alone does not, since the agent may not be listening.
//   - Calls proposed after that get a new session. Those proposed before are still refused: they ran in
//     parallel, waited for approval, or are retries.
//   - After four hours without a call the task counts as over, and the next call is not refused.
//
// Facts and readbacks change nothing, and no agent sees their refusal. They use the principal's session,
// or a new one if that is gone, and leave the record alone. While another replica has the session they
// fail, since a blank one could show an effect as absent.
//
// Teams share a full table evenly: one that has fewer sessions takes a place from the one that has most.
//
// The package knows no protocol. A connector opens the sessions, and a [Table] holds them.
package lasting
