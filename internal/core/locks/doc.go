// Package locks is all of a member's locking, as a pure state machine: its local queues, its holds and their fences, and
// the kinds of lock that it builds on either algorithm. It has no goroutine, clock or socket, and the same inputs give the
// same outputs. It is not safe for concurrent use, apart from Request.State and Request.Certain.
//
// # Terms
//
// A request is one caller's wait, and then its hold. A key is a name as the algorithm sees it: a caller's name, or one of
// the hidden names of a semaphore. A lock is the local state of one key. A ticket is a request's position in the queue of
// one lock. A claim is the node's one demand for a key, which the view's algorithm grants.
//
// A Standing is what package membership tells this one: the view, and the node's lease. Holds are valid until the lease's
// Notice, and only within its tenure, which is one unbroken run of the lease. Labels such as G4 and O4 name the rules of
// docs/protocol.md.
//
// # The path of a request
//
//  1. Machine.Acquire gives the request a ticket at the back of a lock's queue, in the table.
//  2. When the ticket is first in the queue, the scheduler makes a claim for it, through the runner of the algorithm.
//  3. When the algorithm grants the claim and the guard allows it, the scheduler admits the ticket.
//  4. A plain request is then granted, with the next fence. A request of another kind may first need more tickets.
//  5. Machine.Release removes the tickets, and the scheduler releases the claim. Each exclusive grant takes a claim of
//     its own, so local callers cannot starve other nodes.
//
// # The parts
//
// Machine only routes inputs to its parts. Each part owns its state, and points to the parts that it uses.
//
//	env              the time, the view, the timers and the links, which all parts share
//	guard            decides whether the node may grant
//	table            the locks in use, with their queues of tickets
//	runner           runs the algorithm of the current view
//	scheduler        makes claims and admits tickets
//	yielder          delays a claim, so that a peer gets its turn at a contested name
//	waits            starts a wait, and ends it with a grant or a failure
//	holds            ends a hold, and keeps its names reserved for as long as the holder may count on them
//	onceLocks        applies the windows of Once, which package windows stores, to the locks
//	readTries        refuses a reader's try that is queued behind a reader who waits for a writer
//	slotTrackers     records which slots of each semaphore are held and awaited, and wakes a waiter when one is free
//	inspector        lists who holds and who waits, or finds the obstacle of a call
//	scanner          sums up the table for an overview, a few locks at a time
//	watcher          follows the holders of a name
//	detector         finds deadlocks
//	evictor          ends holds for an operator
//	recorder         gives the notable holds and waits to package history
//	handoffSender    passes the holds of guests to a successor when this node closes
//	handoffReceiver  takes such holds over
//
// The inspector, watcher, detector and evictor ask the other members through package queries. Every message that is not
// the algorithm's has a type in messages.go, overview_messages.go or evict.go, or in package queries, windows or history.
//
// # Adding a kind of lock
//
// A new kind of lock is a new implementation of the interface kind, in a file of its own. It combines exclusive and shared
// tickets, so it needs no change to the algorithms or the scheduler. multiLock is the shortest example, and semaphore shows
// hidden keys.
//
//  1. Add a field to Spec, and a case to Machine.newKind. Add any hidden keys to keys.go.
//  2. If a waiting request has admitted tickets, say in ticket.entryState how an inspection reports them.
//  3. For guests, carry the field in package codec, and count it in Acquire.Weight and Acquire.Size of package guests.
//     If it names locks, add them to call.lockNames of package guest. If the grant has a new result, put it in Snapshot.
//
// # Driving a Machine
//
// Package node repeats three steps. It does so for each input, at each Output.Deadline, and for each new Standing.
//
//  1. It calls Advance with the time and then the latest Standing, read in that order.
//  2. It passes any inputs: Acquire, Release, Receive, Reconnected and so on.
//  3. It calls Output, and then Pull for each member that is due, until there is nothing left.
package locks
