package testbed

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// A Node is one run of a process, together with its machine.
type Node struct {
	*mutex.Node
	Spec Spec // Spec is what a restart of the node would use.
	Host *memnet.Host

	bed      *Bed
	clock    clock
	stopping sync.Once
}

// Crash kills the process. Its peers see their connections close, unless it is frozen or cut off.
//
// No goroutine can be killed, so the old node is left with no network, no lease and no holds, and
// closes in the background. Spec.DataDir becomes a copy of the directory as it was at the crash.
func (n *Node) Crash() {
	n.Host.Crash()
	if dir := n.Spec.DataDir; dir != "" {
		n.Spec.DataDir = n.bed.t.TempDir()
		if err := copyFiles(dir, n.Spec.DataDir); err != nil {
			n.bed.t.Errorf("copy DataDir: %v", err)
		}
	}
	n.stop()
}

func (n *Node) stop() {
	n.stopping.Do(func() {
		n.Host.Crash()
		// Until the node stops being ready, a whole lease passes between any two readings of its clock.
		n.clock.resume()
		n.clock.advanceOnRead(2 * max(n.Status().Lease, n.Spec.Lease, time.Minute))
		defer n.clock.advanceOnRead(0)
		n.bed.closing.Go(func() { _ = n.Close() })
		for n.Ready(context.Background()) == nil {
			runtime.Gosched()
		}
	})
}

// Freeze simulates a pause of the process. It stops the node's traffic and its clock, since a node notices a pause only
// through those.
func (n *Node) Freeze() {
	n.Host.Freeze()
	n.clock.pause()
}

// Thaw ends a Freeze. The clock then shows the time that has passed, before any timer has fired for that time.
func (n *Node) Thaw() {
	n.clock.resume()
	n.Host.Thaw()
}

// Frozen reports whether the node is between Freeze and Thaw.
func (n *Node) Frozen() bool {
	n.clock.mu.Lock()
	defer n.clock.mu.Unlock()
	return !n.clock.paused.IsZero()
}

// StepWall sets the machine's wall clock forward, or back.
func (n *Node) StepWall(by time.Duration) {
	n.Spec.Skew += by
	n.clock.mu.Lock()
	defer n.clock.mu.Unlock()
	n.clock.skew += by
}

// copyFiles copies a directory that is in use. It skips empty files, such as the lock file.
func copyFiles(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.IsDir() || info.Size() == 0 {
			continue
		}
		data, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err == nil {
			err = os.WriteFile(filepath.Join(to, entry.Name()), data, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// A clock is the monotonic clock and the wall clock of one machine.
type clock struct {
	mu     sync.Mutex
	start  time.Time
	paused time.Time     // paused is when the clock was paused, or zero if it is running.
	step   time.Duration // step is added to the monotonic clock at each reading.
	skew   time.Duration
}

func (c *clock) now() wire.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.paused.IsZero() {
		return c.paused.Sub(c.start)
	}
	c.start = c.start.Add(-c.step)
	return time.Since(c.start)
}

func (c *clock) wall() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.skew).UnixNano()
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused.IsZero() {
		c.paused = time.Now()
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paused = time.Time{}
}

func (c *clock) advanceOnRead(step time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.step = step
}
