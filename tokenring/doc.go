// Package tokenring is a token ring whose tokens move only on demand, after Martin, "Distributed
// Mutual Exclusion on a Ring of Processes" (1985), as a pure state machine. Programs use it through
// package mutex; it is public so that it can be read.
//
// Each name has a token. The wish for it travels backwards round the ring until it meets the token,
// and the token travels forwards along the same edges, serving whoever waits on its way.
//
// # Invariant
//
// A name has at most one token in a view. A writer holds only while it has the token and nobody
// else's signature is on it. A reader holds only while its signature is on the token.
//
// # Cost
//
// An idle name costs one round trip to its home, and a name that this node used last, within about a
// second, costs nothing. One that another member used last costs three messages. When every member
// waits, a grant costs one message whatever N is, or two if the wait is long. A request that finds the
// name held costs up to 2(N-1) more. A writer pays two more for each signature.
//
// # Departures from the paper
//
//   - There are many names. A token that nobody remembers is at its name's home, and an idle one
//     goes back there.
//   - A token that nobody needs may jump across the ring. In textbook mode it walks.
//   - A home refers a request to the member that has the token.
//   - A token in demand circles without being asked for, until a lap has just one writer or none.
//   - Readers sign the token, and writers recall the signatures.
//   - A try goes in search of the token instead of waiting for it.
//   - A waiter may give up. The token still comes, but its holder is told that nobody waits.
//   - Members do not fail. When one does, the node starts a new Machine in a new view, and the homes
//     make new tokens once they know what is held.
//
// Start with settle in machine.go, which is the paper's algorithm. The comments refer to rules T1 to T10 of
// docs/algorithms.md.
package tokenring
