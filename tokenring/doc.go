// Package tokenring implements a token ring whose tokens move only on demand, as a pure state machine. It follows
// Martin, "Distributed Mutual Exclusion on a Ring of Processes" (Science of Computer Programming, 1985). Programs use
// it through package mutex. It is public so that it can be read.
//
// # The paper's algorithm
//
// The members form a ring, and the member that has the token may enter. A member that needs the token sends a request,
// here called a Want, to its predecessor. The Want is forwarded backwards until it reaches the token. The token is
// then passed forwards along the same edges, and serves each waiting member on its way. To follow this, read settle
// in machine.go.
//
// # Invariant
//
// A name has at most one token in a view. A writer holds only while it has the token, and no other member has signed
// the token. A reader holds only while its signature is on the token.
//
// # Message cost
//
//   - An idle name costs one round trip to its home.
//   - A name that this node used last, within about a second, costs nothing.
//   - A name that another member used last costs three messages.
//   - A request that finds the name held costs up to 2(N-1) more.
//   - When every member waits, a grant costs one message for any N, or two if the wait is long.
//   - A writer pays two more messages for each signature.
//
// # Departures from the paper
//
//   - There are many named locks, each with its own token. Each name has a home, which is a member chosen by a hash.
//     A token starts at its home, and returns there when it is idle (home.go).
//   - A member first tries to fetch the token from the home, which refers it to the member that has the token. A token
//     that no one needs then jumps straight to the requester. Textbook mode does not use this shortcut (fetch.go).
//   - Under contention the token circles without Wants, until a lap has at most one writer (circle.go).
//   - There are read locks. A reader signs the token and passes it on. A writer recalls the signatures (readers.go).
//   - A try is a request that must not wait. It sends a probe in search of the token (try.go).
//   - A waiter may give up. The token still comes, but the holder is told that no one waits (contention.go).
//   - Members fail and join. For each new view, the node starts a new [Machine]. The homes create new tokens once every
//     member has reported what it holds (view.go).
//
// A claim is this node's wait for a name, or its hold of it. Labels such as T1 in the comments refer to the rules in
// docs/algorithms.md.
package tokenring
