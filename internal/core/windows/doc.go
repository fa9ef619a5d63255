// Package windows keeps the windows of Once as records that every member has a copy of. It is a pure state machine,
// and not safe for concurrent use. Package locks drives it, and carries its messages once and in order within a view.
//
// A window is opened only by a node that has the lock of its name, so the windows of one name have an order, which
// is that of their fences. The rules are these.
//
//   - O1. A window is granted only when more than half of the view has stored its record.
//   - O2. A node sends the record of a name ahead of any lock message about that name, unless the receiver has it.
//     So the next holder of the lock has every record that was written in this view.
//   - O3. At the start of a view the members compare digests and send each other what differs. A node opens no window
//     until it has heard from all members, or from half of the view before, one of whom was up to date in that view.
//   - O4. A node that closes counts towards no majority, and stays until most of those that remain have its records.
//   - O5. A caller gets its own window again, and nobody but that caller or an operator withdraws it. A withdrawal
//     is a record too, and names the caller. So it does not matter in which order the two arrive.
//   - O6. Messages carry ages, to which nothing is added on the way. A copy lasts 1% longer than its window, for clock
//     drift, unless the node that opened the window reports its end.
//   - O7. A record is forgotten some time after its end. A call that is older than a forgotten end cannot be judged,
//     and fails. So does a call that finds the table full.
//
// A [Store] passes each input to one of these parts. Each part states its invariants.
//
//	records     has this node's copies in a table, and ends and forgets them on time (O6, O7)
//	judge       gives the verdict on a call, and writes its window or withdrawal (O5, O7)
//	replicator  exchanges records with the members of the view, through one sender for each (O1, O2)
//	readiness   decides when the node has the records of earlier views (O3)
//	departure   decides how long a closing node stays (O4)
package windows
