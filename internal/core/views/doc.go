// Package views decides who belongs to a cluster, and for how long each member may hold locks.
//
// Lock algorithms assume a fixed group in which nobody fails, and gossip gives each node its own
// opinion of the group. So gossip only suggests addresses. The group is a view that its members agree
// on by Paxos, a member holds locks only within a lease that a quorum of the view renews, and a member
// is dropped only once its lease has run out.
//
// The invariant: while a node has a lease, every newer view of its cluster lists it.
//
// [Machine] is pure: messages and the time go in, and messages and deadlines come out. The rules that
// its comments name (V1, L3, F2 and so on) are stated in docs/protocol.md.
package views
