// Package history keeps a cluster's recent notable events. It is a pure state machine, and is not safe for concurrent use.
// Package locks decides what is notable, and gives it a Record for each such hold or wait.
//
// Every member keeps its own copy of all records, in memory. No grant waits for a record, and no decision of the protocol
// reads one. The rules are those of docs/protocol.md:
//
// H1, sending. A member sends a record to all other members when its hold begins and when it ends. Beyond a rate, records
// wait, and the rarest kinds go first. A query asks each member for those that still wait.
//
// H2, views. Messages do not outlast their view. So in each new view a member sends again the records that were not
// acknowledged, and those that it last received from members that have gone.
//
// H3, departures. A hold whose member has left the view has ended. Each member concludes that by itself. A successor's word
// overrules it, and so does the holder's own report.
//
// H4, copying. A member that has just joined copies the records of the oldest member that has them all, a page at a time.
//
// H5, trimming. A full log drops the oldest records of whichever kinds and names take the most room. So a flood displaces
// only its own like.
package history
