// Package ricartagrawala is the lock of Ricart and Agrawala, "An Optimal Algorithm for Mutual
// Exclusion in Computer Networks" (1981), as a pure state machine. Programs use it through package
// mutex; it is public so that it can be read.
//
// A node enters once every other member has replied to its request. A member delays its reply while
// it holds the name, or waits for it with an older Lamport stamp.
//
// # Invariant
//
// For each name and pair of members, the permissions that the two have from each other never
// conflict: if one may write, the other may do nothing. A claim is granted only with a permission
// from every member, and gives none of them up until it ends.
//
// # Cost
//
// At most 2(N-1) messages for an entry, and one round trip if the name is free. A node that enters
// again before anybody else has asked sends nothing. In textbook mode every entry costs exactly
// 2(N-1).
//
// # Departures from the paper
//
//   - A reply stays good until its sender asks, as Carvalho and Roucairol proposed (1983).
//   - There are many names, and a node may forget any that it does not claim.
//   - Readers do not delay one another.
//   - A try is answered with Busy where a request would be delayed.
//   - A request may be cancelled, so each answer names the request that it is for.
//   - Members do not fail. When one does, the node starts a new Machine in a new view, and tells it
//     what it still holds.
//
// The comments refer to rules R1 to R4 of docs/algorithms.md.
package ricartagrawala
