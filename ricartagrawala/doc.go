// Package ricartagrawala is the lock of Ricart and Agrawala, "An Optimal Algorithm for Mutual
// Exclusion in Computer Networks" (1981), as a pure state machine. Programs use it through package
// mutex; it is public so that it can be read.
//
// A node enters once its request has been replied to. A member delays its reply while it holds the
// name, or waits for it with an older Lamport stamp. That is machine.go. In the paper every member
// must reply. Here a quorum must, and whomever their replies name as a possible rival (witness.go).
// A node that is done with a name says so, and is named no more (giveback.go). Whom to ask first
// decides only the speed (pace.go).
//
// # Invariant
//
// Two quorums share a member, which names the first of two conflicting claims to the second. So one
// of the two nodes needs the other's reply, and a node that replies has no claim that comes first,
// and gives up any permission that conflicts.
//
// # Cost
//
// A free name takes one round trip to a quorum, and a return that rides in a later batch. A node that
// enters again before anybody else has asked sends nothing. In textbook mode every entry costs exactly
// 2(N-1) messages.
//
// # Departures from the paper
//
//   - Witnesses, so that a silent member delays only the names that it has a part in.
//   - A permission stays good until somebody asks, much as Carvalho and Roucairol proposed (1983).
//   - There are many names, and a node gives back those that it does not use.
//   - Readers do not delay one another.
//   - A try is answered with Busy where a request would be delayed.
//   - A request may be cancelled, so each answer names the request that it is for.
//   - When the members change, the node starts a new Machine in a new view, and tells it what it still
//     holds.
//
// The comments refer to rules R1 to R4 and W1 to W6 of docs/algorithms.md.
package ricartagrawala
