// Package explore visits every interleaving of a small case on the shipped lock algorithms.
//
// Up to four members each follow a script. At each step any member may start its next claim, release,
// cancel, install the next view or die, any timer may run out, and any link may deliver its oldest
// message. Package modelcheck goes breadth first, so a failure comes with a shortest run that leads to it.
//
// # What is checked
//
// A world is at rest when no message is in flight, no short timer runs and no view is half installed.
//
//   - exclusion: no two conflicting claims hold at once.
//   - order: the end of a hold happens before each later conflicting grant, by a chain of messages or
//     by a new view. That is why fences rise, however the Lamport clocks stand.
//   - progress: at rest, every try has its answer and every waiter waits for a holder. Messages and
//     timers that are served fairly always come to rest. Only a claim on a name that a dead member has
//     a part in may wait for that member.
//   - tries: a try fails only if it had a rival, and rival tries do not all fail.
//   - contention: at rest, Contended is true exactly if somebody waits, and each change is announced.
//   - fairness: no younger claim overtakes a waiter whose request or recall has reached its node. Once
//     a Want has gone round the ring, the token serves each other member at most once before it.
//   - leftovers: no cache outgrows its limit, and in the end nothing but caches is remembered.
//   - invariant: each machine passes its own Check.
//   - contract: no error, no panic, and no effect that the contract of package algo rules out.
//
// # What is left out
//
// Timers make a case hundreds of times larger, so most cases limit when they run out: see Case.Patient.
// A member has one claim at a time, and there is at most one view change. Clocks advance only when an
// algorithm takes a stamp, which keeps the worlds finite; Case.Ahead varies who is older. Worlds are told
// apart by a 128-bit hash.
package explore
