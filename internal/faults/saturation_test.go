//go:build linux || darwin

package faults

import (
	"crypto/sha256"
	"flag"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/mutex"
)

var (
	saturateFlag = flag.Duration("saturate", 0, "run TestSaturation for this long")
	burnersFlag  = flag.Int("burners", 1, "how many busy goroutines per core each process runs in TestSaturation")
)

// Strain is what a process went through.
type Strain struct {
	CPU       time.Duration
	RoundTrip time.Duration // The slowest heartbeat seen.
	Remaining time.Duration // The least that was left of the lease.
	Lateness  time.Duration // The most that a sleeping goroutine overslept.
}

// Burn starts goroutines that compute and allocate, and never block.
func (*Worker) Burn(perCore int, _ *None) error {
	for range perCore * runtime.NumCPU() {
		go func() {
			var garbage [64][]byte
			for i := 0; ; i = (i + 1) % len(garbage) {
				sum := sha256.Sum256(garbage[i])
				garbage[i] = append(make([]byte, 16<<10), sum[:]...)
			}
		}()
	}
	return nil
}

// Endure sleeps in short steps, to measure how badly the process is scheduled.
func (w *Worker) Endure(length time.Duration, strain *Strain) error {
	strain.Remaining = time.Hour
	for end := now() + length; now() < end; {
		before := now()
		time.Sleep(glance)
		strain.Lateness = max(strain.Lateness, now()-before-glance)
		status := w.node.Status()
		strain.Remaining = min(strain.Remaining, status.Remaining)
		for _, peer := range status.Peers {
			strain.RoundTrip = max(strain.RoundTrip, peer.RoundTrip)
		}
	}
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	strain.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	return err
}

// Each of three processes holds a name throughout, and they pass another around, while each one's
// own goroutines try to use every core.
//
// Raise -burners to find the limit. Go has no priorities: a heartbeat waits its turn behind every busy
// goroutine, for 10 to 20 ms each, about four times per round trip. Holds are lost when a round trip
// passes about 60% of the lease, or jumps from nothing to more than a third of it.
func TestSaturation(t *testing.T) {
	if *saturateFlag <= 0 {
		t.Skip("takes the whole machine: ask for it with -saturate 1m")
	}
	for _, algorithm := range algorithms { // In turn, since each takes the whole machine.
		t.Run(algorithm.String(), func(t *testing.T) { saturate(t, algorithm) })
	}
}

func saturate(t *testing.T, algorithm mutex.Algorithm) {
	c := newCluster(t, setup{Expect: 3, Algorithm: algorithm})
	for _, name := range []string{"a", "b", "c"} {
		c.start(name, anyPort, "")
	}
	for name, p := range c.running {
		p.lock(name)
	}
	onAll[None](c, "Burn", *burnersFlag)

	worst, start := Strain{Remaining: time.Hour}, now()
	var handOffs []time.Duration
	defer func() {
		t.Logf("%d busy goroutines in each of three processes used %.2f of %d cores",
			*burnersFlag*runtime.NumCPU(), worst.CPU.Seconds()/(now()-start).Seconds(), runtime.NumCPU())
		t.Logf("at worst a sleep ran %v late, a heartbeat took %v, and %v was left of a lease",
			worst.Lateness.Round(time.Millisecond), worst.RoundTrip.Round(time.Millisecond), worst.Remaining.Round(time.Millisecond))
	}()
	for now()-start < *saturateFlag {
		worst.CPU = 0
		for _, s := range onAll[Strain](c, "Endure", time.Second) {
			worst = Strain{worst.CPU + s.CPU, max(worst.RoundTrip, s.RoundTrip), min(worst.Remaining, s.Remaining), max(worst.Lateness, s.Lateness)}
		}
		for _, name := range c.names() {
			c.running[name].held(name)
			asked := now()
			c.running[name].touch("x")
			handOffs = append(handOffs, now()-asked)
		}
	}
	for name, p := range c.running {
		assert.Equal(t, c.names(), call[[]string](p, "Members", None{}))
		p.unlock(name)
	}
	slices.Sort(handOffs)
	t.Logf("no hold was lost in %v; %d hand-offs: median %v, longest %v", (now() - start).Round(time.Second),
		len(handOffs), handOffs[len(handOffs)/2].Round(time.Millisecond), slices.Max(handOffs).Round(time.Millisecond))
}
