//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"time"
)

// workerVariable is set in the environment of a client process.
const workerVariable = "PEERLOCK_BENCH_WORKER"

// A Worker is a client process. The driver calls its methods over standard input and output.
type Worker struct {
	setup   Setup
	conn    connection
	witness *witness
	lockers []locker // For the next job.
	holder  locker   // From Hold to Release.
	caller  *caller  // From Bystand to StandDown.

	endurance endurance // From KeepHolds to Losses.
}

// Nothing stands for the argument or reply of a method that has none.
type Nothing struct{}

// serveIfWorker does not return in a client process.
func serveIfWorker() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	if err := rpc.Register(new(Worker)); err != nil {
		panic(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

// A Setup tells a Worker what to connect to.
type Setup struct {
	System  string
	Process int
	Addrs   []string // Of a rival's servers, or of all peerlock nodes.
	Witness string
	Secret  string
	Tapped  bool // Whether the node's sockets go through a tap.

	Lease    time.Duration // Zero means the default.
	DataDirs string        // If set, the directory in which each node has a DataDir.
	Failover bool
	Observed bool // The node has an observer that does nothing.
	Hosting  bool // Members allow guests.
	Guest    bool // The node is a guest of the member with its number.
}

func (s Setup) lease() time.Duration { return cmp.Or(s.Lease, lease) }

// Connect comes before all other calls.
func (w *Worker) Connect(setup Setup, _ *Nothing) (err error) {
	w.setup = setup
	if w.witness, err = openWitness(setup.Witness); err != nil {
		return err
	}
	i := slices.IndexFunc(systems, func(s contender) bool { return s.key == setup.System })
	w.conn, err = systems[i].connect(setup)
	return err
}

// A LockerSet is the lockers that a job needs in one process.
type LockerSet struct {
	Size    int
	Options Options
}

// Prepare replaces the lockers, so that no job is timed while it connects.
func (w *Worker) Prepare(set LockerSet, _ *Nothing) (err error) {
	for _, l := range w.lockers {
		l.close()
	}
	w.lockers, err = each(set.Size, func(int) (locker, error) { return w.conn.locker(context.Background(), set.Options) })
	return err
}

// Run does this process's part of a job, with a goroutine for each locker.
func (w *Worker) Run(job Job, total *Tally) error {
	if job.Profile != "" {
		file, err := os.Create(fmt.Sprintf("%s-%d.pprof", job.Profile, w.setup.Process))
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var timekeeper sync.WaitGroup
	if job.Grants == 0 {
		timekeeper.Go(func() { total.Sent = w.keepTime(job) })
	} else {
		time.Sleep(time.Until(job.Start))
		w.witness.begun.Store(true)
	}
	tallies, err := each(len(w.lockers), func(i int) (Tally, error) {
		next := job.names(w.witness, w.setup.Process, i)
		tally, err := job.loop(w.lockers[i], w.setup.Process, next, w.witness)
		if err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err) // Now, since the others may wait for this lock for ever.
		}
		return tally, err
	})
	timekeeper.Wait() // A process that only answers is profiled too.
	for _, tally := range tallies {
		total.add(tally)
	}
	return err
}

// keepTime begins and ends a job for all processes, unless another's timer is quicker. It returns
// how many lock messages this one sent in between.
func (w *Worker) keepTime(job Job) int64 {
	time.Sleep(time.Until(job.Start))
	w.witness.begun.Store(true)
	before := w.sent()
	time.Sleep(time.Until(job.Start.Add(job.Duration)))
	w.witness.over.Store(true)
	return w.sent() - before
}

func (w *Worker) sent() int64 {
	if n, ok := w.conn.(*node); ok {
		return int64(n.Status().Stats.Sent)
	}
	return 0
}

// A Claim asks for one name.
type Claim struct {
	Name    string
	Within  time.Duration // If set, how long to wait.
	Options Options
}

// A Grant answers a Claim. It is zero if the claim ran out of time.
type Grant struct {
	At    time.Time
	Fence int64
}

// Hold locks a name until Release.
func (w *Worker) Hold(claim Claim, grant *Grant) error {
	ctx := context.Background()
	l, err := w.conn.locker(ctx, claim.Options)
	if err != nil {
		return err
	}
	if claim.Within > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, claim.Within)
		defer cancel()
	}
	fence, err := l.lock(ctx, claim.Name)
	if err != nil {
		l.close()
		if deadline, ok := ctx.Deadline(); ok && time.Now().After(deadline) {
			return nil
		}
		return err
	}
	w.holder, *grant = l, Grant{time.Now(), fence}
	return nil
}

// Release ends the hold, and tells when.
func (w *Worker) Release(_ Nothing, at *time.Time) error {
	if w.holder == nil {
		return errors.New("nothing is held")
	}
	defer w.holder.close()
	*at = time.Now()
	return w.holder.unlock(context.Background())
}

// Usage is what processes have spent.
type Usage struct {
	CPU         time.Duration
	Allocations int64
	Messages    int64 // Of the lock algorithm, sent.
	Bytes       int64 // Sent through the tap, if there is one.
}

// Usage reports the totals since the process started.
func (w *Worker) Usage(_ Nothing, usage *Usage) error {
	var contender syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &contender); err != nil {
		return err
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	*usage = Usage{CPU: time.Duration(contender.Utime.Nano() + contender.Stime.Nano()), Allocations: int64(memory.Mallocs)}
	if n, ok := w.conn.(*node); ok {
		usage.Messages, usage.Bytes = w.sent(), n.tap.sent.Load()
	}
	return nil
}

// Heap reports the live heap in bytes.
func (w *Worker) Heap(_ Nothing, bytes *uint64) error {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	*bytes = memory.HeapAlloc
	return nil
}
