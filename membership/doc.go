// Package membership decides who belongs to a cluster, and for how long each member may hold locks.
// Programs use package mutex; this one is here to be read.
//
// Lock algorithms assume a fixed group in which nobody fails, and gossip gives each node its own opinion of the
// group. So gossip only suggests addresses. The group is a view that its members agree on by Paxos. A member holds
// locks only within a lease that the others renew, and it is dropped only once its lease has run out.
//
// Two invariants follow. While a node has a lease, every newer view of its cluster lists it. And while one cluster
// has a lease, no other has. The second rests on the assumptions in the README. If they are broken, rival clusters
// merge when they meet.
//
// # Terms
//
//   - An incarnation is a random number that a node draws when it starts, and again when it leaves a view.
//     Views list incarnations, so a restarted node is a stranger to its old view.
//   - Join is the setting with the addresses at which a node looks for peers.
//   - A seed is a long-lived node. Its setting Expect says how many seeds there should be, and is zero on other nodes.
//   - A roster is a platform's list of the instances that exist, such as the pods of a Deployment.
//   - A fence is the number that comes with each grant of a lock. Each view has a range of them, above a base.
//   - A floor is a number above all fences so far. A node remembers one, so that the next cluster can start above it.
//
// # How a dead node is dropped
//
//  1. Every node pings its peers (heartbeat.go), and notes who answers (peers.go).
//  2. Each member works out the largest group around it whose members all hear each other. It follows the oldest
//     member within its reach whose group is a quorum. That leader accuses those outside its group (detector.go).
//  3. The members stop acknowledging the pings of the accused, whose lease then runs out (lease.go).
//  4. The leader plans a view without it (planner.go), and proposes that (proposer.go). An acceptor agrees only when it
//     has acknowledged no ping of that node for a whole lease (acceptor.go).
//  5. The members install the new view (transition.go), and their own leases go on.
//
// # How a cluster begins
//
// Each view has a list of seeds (seeds.go), and a node remembers that list, on disk if it has one (memory.go). To renew
// a lease takes half of the list. To found a cluster takes more than half of it, or all Expect seeds if none of them
// remembers a list (census.go). So the old cluster cannot renew a lease without one of the founders. They first let the
// length of a lease pass, so that the leases which they have acknowledged are over (founder.go).
//
// A roster can take the place of Expect (roster.go), and an operator can override both (recovery.go).
//
// [Machine] puts these parts together. It is pure: messages and the time go in, and messages and deadlines come out.
// The rules that the comments name, such as V1 and S3, are stated in docs/protocol.md.
package membership
