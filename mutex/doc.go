// Package mutex is a distributed lock with no server: the processes that want the locks find each
// other, and agree among themselves.
//
// Each process starts one [Node]:
//
//	node, err := mutex.Start(mutex.Config{
//		Join:   []string{"box1", "box2", "box3"}, // Or, in place of these two, a Roster.
//		Expect: 3,
//		Secret: os.Getenv("PEERLOCK_SECRET"),
//	})
//	if err != nil {
//		return err
//	}
//	defer node.Close()
//
// and then locks any name:
//
//	err = node.Do(ctx, "invoice/42", func(ctx context.Context, hold *mutex.Hold) error {
//		return store.Write(ctx, invoice, hold.Fence())
//	})
//
// # A hold can be lost
//
// A node holds locks only while a quorum of the cluster hears from it: a majority of the members, with
// half of the seeds (see [Config.Expect]). If it is killed, paused or cut off for longer than [Config.Lease], the others go on
// without it. Before they do, [Hold.Err] reports [ErrLost], so two conflicting holds are never both
// valid. The hold's context ends then too, or as soon as a paused process runs again.
//
// No lock can stop a process that was paused between checking and writing. Where that matters, send
// [Hold.Fence] with each write, and have the store refuse a fence below the highest it has seen.
//
// # Which call
//
//   - [Node.Do] runs a function under a lock, and detects deadlocks between nested calls.
//   - [Node.Lock] and [Node.TryLock] return a [Hold] to unlock yourself.
//   - [Node.RLock] shares a name among readers, and [Node.LockAll] takes several names at once.
//   - [Node.Acquire] is a semaphore.
//   - [Node.Lead] runs a function on one node at a time, and [Node.Leader] and [Node.WatchLeader] say on which.
//   - [Node.Share] spreads numbered parts of a job evenly over the nodes.
//   - [Node.Once] lets one replica run each tick of a scheduled job.
//   - [Node.Ready], [Node.Status] and [Node.Inspect] say whether the node works, why not, and who has a name.
//
// Package mutextest gives your tests a cluster to cut and crash, with no sockets and no waiting.
package mutex
