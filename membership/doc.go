// Package membership decides who belongs to a cluster, and for how long each member may hold locks.
// Programs use package mutex; this one is here to be read.
//
// Lock algorithms assume a fixed group in which nobody fails, and gossip gives each node its own opinion of the
// group. So gossip only suggests addresses. The group is a view that its members agree on by Paxos. A member holds
// locks only within a lease that the others renew, and it is dropped only once its lease has run out.
//
// Two invariants follow. While a node has a lease, every newer view of its cluster lists it. And while one cluster
// has a lease, no other has.
//
// # How a dead node is dropped
//
//  1. Every node pings its peers (heartbeat.go), and notes who answers (peers.go).
//  2. Each member works out which members all hear each other. The oldest of those leads, and accuses the
//     rest (detector.go).
//  3. The members stop acknowledging the pings of the accused, whose lease then runs out (lease.go).
//  4. The leader plans a view without it (planner.go), and proposes that (proposer.go). An acceptor agrees only when it
//     has acknowledged no ping of that node for a whole lease (acceptor.go).
//  5. The members install the new view (transition.go), and their own leases go on.
//
// # How a cluster begins
//
// A seed is a node with an Expect, and each view has a list of seeds (seeds.go). A lease needs half of them, and
// founding a cluster needs more than half (census.go), who first wait for a lease (founder.go). A node remembers the
// list, on disk if it has one (memory.go). A roster from the platform can take the place of Expect (roster.go), and an
// operator can override both (recovery.go).
//
// [Machine] puts these parts together. It is pure: messages and the time go in, and messages and deadlines come out.
// The rules that the comments name, such as V1 and S3, are stated in docs/protocol.md.
package membership
