// Package guests lets a process lock through a member, its host, without being one itself (rules G1 to G4).
//
// Both ends are pure machines. A [Guest] keeps a session with a [Host], over one line after another. It sends its
// calls in Asks, and the host makes them in its own lock machine and sends back News of them. Each News also says
// how long the session's holds are certain, counting from an Ask that the guest has sent.
//
// The invariant: until the time that a guest has worked out so, and for a tenth of a lease more, nobody else is
// granted a name that it holds.
//
// A line keeps its messages in order until it breaks. On a new line the two ends tell each other all their calls
// again, so nothing needs a number or an acknowledgement.
package guests
