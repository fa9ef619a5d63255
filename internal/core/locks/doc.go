// Package locks is all of a node's locking, as one pure state machine: local queues, holds and their
// fences, and the kinds of lock that are built on top of either algorithm.
//
// A caller's Request stands in the queue of each name that it needs, with a ticket. The ticket at
// the head of a queue makes the node's one claim on that name, which the view's algorithm grants.
// Every exclusive grant takes a claim of its own, so that local callers cannot starve other nodes.
//
// Package node repeats three steps, and does so at each Output.Deadline and each new Standing too:
//
//  1. Advance, with the time and then the latest Standing, read in that order.
//  2. Any inputs: Acquire, Release, Receive, Reconnected and so on.
//  3. Output, and Pull for each member that is due until there is nothing left.
//
// A Machine has no goroutine, clock or socket, and the same inputs give the same outputs. It is not
// safe for concurrent use, apart from Request.State and Request.Certain.
package locks
