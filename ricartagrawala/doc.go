// Package ricartagrawala implements the lock of Ricart and Agrawala, "An Optimal Algorithm for Mutual Exclusion in
// Computer Networks" (CACM, 1981), as a pure state machine. Programs use it through package mutex. It is public so
// that it can be read.
//
// # The paper's algorithm
//
// A node that wants the lock sends a request with a Lamport timestamp to every other node. It enters when all of them
// have replied. A node replies at once, unless it holds the lock or is waiting with an older timestamp. In that case
// it defers the reply until it releases the lock. Textbook mode runs exactly this. To follow it, read
// [Machine.Acquire], onRequest, onAnswer and leave in machine.go.
//
// # Witnesses
//
// In the paper, one unresponsive node blocks every lock. Here each member also acts as a witness: it records which
// members have requested each name. Its reply names the members whose recorded requests conflict with the new one.
// The requester enters when a quorum has replied, and so has every member that those replies name.
//
// # Invariant
//
// Two conflicting claims never hold at the same time. Any two quorums share a member, and that member names the first
// claim in its reply to the second. So one of the two nodes needs the other's reply. A node replies only if its own
// claim does not come first, and it gives up any conflicting permission when it does.
//
// # Message cost
//
// In textbook mode, every entry costs exactly 2(N-1) messages. Otherwise a free name costs one round trip to a quorum,
// and later one Return to each member that was asked. A node that enters again before any other node has requested
// the name sends nothing.
//
// # Departures from the paper
//
//   - Witnesses replace the replies of all members, so an unresponsive member delays only the names that it uses.
//   - A permission stays valid until another node asks for it, much as Carvalho and Roucairol proposed (1983).
//   - There are many named locks. A node returns its permissions for the names that it no longer uses.
//   - There are read locks, and readers do not defer one another.
//   - A try is a request that must not wait. It is answered with Busy where a request would be deferred.
//   - A request may be cancelled, so each answer carries the timestamp of the request that it answers.
//   - Members fail and join. For each new view, the node starts a new [Machine] and tells it what it still holds.
//
// # Terms and files
//
// A claim is this node's wait for a name, or its hold of it. A permission is the right to hold a name without asking.
//
//   - machine.go has the paper's algorithm.
//   - witness.go has the records that witnesses keep.
//   - returns.go has the cache of permissions, and the Return message that erases a record.
//   - selection.go chooses which members to ask first, which affects only speed.
//   - check.go has the validation of messages, and the invariants.
//
// Labels such as R1 and W2 in the comments refer to the rules in docs/algorithms.md.
package ricartagrawala
