//go:build linux || darwin

package procs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/mutex"
)

// Count runs Counters goroutines, and each adds one to the number Increments times.
const (
	Counters   = 50
	Increments = 10
)

// HotNames are the names that Work and CancelWaits compete for.
var HotNames = []string{"x", "y", "z"}

// together runs f in n goroutines, and returns their errors.
func together(n int, f func() error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = f() })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Count makes many goroutines add to the number in a file, with only the lock to guard it.
func (w *Worker) Count(path string, _ *None) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	add := func(_ context.Context, hold *mutex.Hold) error {
		check, number := w.recorder(hold, exclusive, "counter"), make([]byte, 8)
		if _, err := file.ReadAt(number, 0); err != nil {
			return err
		}
		binary.BigEndian.PutUint64(number, binary.BigEndian.Uint64(number)+1)
		if err := check(); err != nil { // Its system call also gives a second holder time to interfere.
			return err
		}
		_, err := file.WriteAt(number, 0)
		return err
	}
	return together(Counters, func() (err error) {
		for i := 0; i < Increments && err == nil; i++ {
			err = w.node.Do(context.Background(), "counter", add)
		}
		return err
	})
}

// CancelWaits locks the hot names with deadlines so short that about half of the waits are cancelled, at every
// stage of a request. It returns how many were cancelled.
func (w *Worker) CancelWaits(_ None, cancelled *int) error {
	return together(5, func() error {
		for range 100 {
			name := HotNames[rand.N(len(HotNames))]
			ctx, cancel := context.WithTimeout(context.Background(), rand.N(3*time.Millisecond))
			hold, err := w.node.Lock(ctx, name)
			cancel()
			if err == nil {
				err = w.use(hold, rand.N(time.Millisecond), exclusive, name)
			}
			if errors.Is(err, context.DeadlineExceeded) {
				w.mu.Lock()
				*cancelled++
				w.mu.Unlock()
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// Work starts a light load of every kind of request, which lasts as long as the node.
func (w *Worker) Work(seed uint64, _ *None) error {
	for i := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, i))
		go repeat(func() error {
			time.Sleep(UpTo(random, 200*time.Millisecond))
			return w.request(random)
		}, context.DeadlineExceeded, mutex.ErrLocked, mutex.ErrNoQuorum)
	}
	// Long holds make it likely that a fault hits a holder while other nodes wait.
	go repeat(func() error {
		hold, err := w.node.Lock(context.Background(), "long")
		if err != nil {
			return err
		}
		return w.use(hold, 2*w.setup.Lease, exclusive, "long")
	})
	return nil
}

// UseSemaphore starts two callers of one semaphore, which run until the node closes. The callers disagree on its
// limit, and together the workers want more slots than it has.
func (w *Worker) UseSemaphore(None, *None) error {
	for range 2 {
		go repeat(func() error {
			kind := history.Hold{Limit: 1 + rand.N(3)}
			hold, err := w.node.Acquire(context.Background(), "crowd", kind.Limit)
			if err != nil {
				return err
			}
			return w.use(hold, rand.N(w.setup.Lease/2), kind, "crowd")
		})
	}
	return nil
}

// repeat calls f until the node closes. Any error but a loss or an expected one ends the process.
func repeat(f func() error, expected ...error) {
	for {
		switch err := f(); {
		case errors.Is(err, mutex.ErrClosed):
			return
		case !errors.Is(err, mutex.ErrLost) && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }):
			must(err)
		}
	}
}

func (w *Worker) request(random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(context.Background(), UpTo(random, 3*w.setup.Lease))
	defer cancel()
	pick := func() string { return HotNames[random.IntN(len(HotNames))] }
	names, kind := []string{pick()}, exclusive
	var hold *mutex.Hold
	var err error
	switch random.IntN(8) {
	case 0:
		hold, err = w.node.TryLock(ctx, names[0])
	case 1, 2:
		kind.Shared = true
		hold, err = w.node.RLock(ctx, names[0])
	case 3:
		names = append(names, pick())
		hold, err = w.node.LockAll(ctx, names...)
	case 4:
		names[0] = fmt.Sprint("cold/", random.IntN(50))
		fallthrough
	default:
		hold, err = w.node.Lock(ctx, names[0])
	}
	if err != nil {
		return err
	}
	return w.use(hold, UpTo(random, 3*checkPeriod), kind, names...)
}

// UpTo returns a random duration below limit.
func UpTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}
