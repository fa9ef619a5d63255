// Package mutex is a distributed lock that needs no server. The processes that want locks find each other, and agree
// among themselves.
//
// Each process starts one [Node]. Package env reads its [Config] from PEERLOCK_* variables, so that one binary runs on
// a laptop, on fixed hosts and on Kubernetes. A program may also fill in the Config itself:
//
//	node, err := mutex.Start(mutex.Config{
//		Join:   []string{"box1", "box2", "box3"}, // On Kubernetes, set Roster in place of Join and Expect.
//		Expect: 3,
//		Secret: os.Getenv("PEERLOCK_SECRET"),
//	})
//	if err != nil {
//		return err
//	}
//	defer node.Close()
//
// It can then lock any name:
//
//	err = node.Do(ctx, "invoice/42", func(ctx context.Context, hold *mutex.Hold) error {
//		return store.Write(ctx, invoice, hold.Fence())
//	})
//
// # A hold can be lost
//
// A granted lock is a [Hold]. A node keeps its holds while it is in contact with a quorum. A quorum is a majority of
// the members that includes at least half of the seeds (see [Config.Expect]).
//
// If a node is killed, paused or cut off for longer than [Config.Lease], the others go on without it. Before they do,
// [Hold.Err] reports [ErrLost] and the hold's context ends. So two conflicting holds are never both valid. In a paused
// process, the context ends as soon as the process runs again. A [LostError] in the error gives the reason.
//
// No lock can stop a process that was paused between its check and its write. Where that matters, send [Hold.Fence]
// with each write. Have the store refuse a fence that is below the highest it has seen.
//
// # Which call to use
//
//   - [Node.Do] runs a function under a lock, and detects deadlocks between nested calls.
//   - [Node.Lock] and [Node.TryLock] return a [Hold], which you unlock yourself.
//   - [Node.RLock] shares a name among readers.
//   - [Node.LockAll] takes several names at once.
//   - [Node.Acquire] takes a slot of a semaphore.
//   - [Node.Lead] runs a function on one node at a time. [Node.Leader] and [Node.WatchLeader] say on which.
//   - [Node.Share] spreads the numbered parts of a job evenly over the nodes.
//   - [Node.Once] lets one replica run each tick of a scheduled job.
//   - [WithMaxWait] bounds the wait of a call, and not the work under its hold. A [BusyError] says who has the name.
//   - [Node.Ready] and [Node.Status] say whether the node can grant locks, and if not, why.
//   - [Node.Inspect] says who holds a name and who waits for it. [Node.Overview] sums up the whole cluster.
//   - [Node.Observe] follows this node's locking, and [Node.History] says what has happened in the cluster.
//
// Package mutextest gives your tests an in-memory cluster whose nodes they can cut off and crash.
package mutex
