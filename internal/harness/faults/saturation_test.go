//go:build linux || darwin

package faults

import (
	"flag"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

var (
	saturateFlag = flag.Duration("saturate", 0, "run TestSaturation for this long")
	burnersFlag  = flag.Int("burners", 1, "how many busy goroutines per core each process runs in TestSaturation")
)

// Each of three processes holds one name throughout, and they take turns at another. Meanwhile busy goroutines in
// each process try to use every core.
//
// Raise -burners to find the limit. Go has no priorities: a heartbeat waits its turn behind every busy
// goroutine, for 10 to 20 ms each, about four times per round trip. Holds are lost when a round trip
// passes about 60% of the lease, or jumps from nothing to more than a third of it.
func TestSaturation(t *testing.T) {
	if *saturateFlag <= 0 {
		t.Skip("takes the whole machine: ask for it with -saturate 1m")
	}
	for _, algorithm := range procs.Algorithms { // In turn, since each takes the whole machine.
		t.Run(algorithm.String(), func(t *testing.T) { saturate(t, algorithm) })
	}
}

func saturate(t *testing.T, algorithm mutex.Algorithm) {
	c := procs.New(t, procs.Setup{Expect: 3, Algorithm: algorithm})
	for _, name := range []string{"a", "b", "c"} {
		c.Start(name, procs.AnyPort, "")
	}
	for name, p := range c.Running {
		p.Lock(name)
	}
	procs.OnAll[procs.None](c, "Burn", *burnersFlag)

	worst, start := procs.Delays{Remaining: time.Hour}, procs.Now()
	var handOffs []time.Duration
	defer func() {
		t.Logf("%d busy goroutines in each of three processes used %.2f of %d cores",
			*burnersFlag*runtime.NumCPU(), worst.CPU.Seconds()/(procs.Now()-start).Seconds(), runtime.NumCPU())
		t.Logf("at worst a sleep ran %v late, a heartbeat took %v, and %v was left of a lease",
			worst.Lateness.Round(time.Millisecond), worst.RoundTrip.Round(time.Millisecond), worst.Remaining.Round(time.Millisecond))
	}()
	for procs.Now()-start < *saturateFlag {
		worst.CPU = 0
		for _, s := range procs.OnAll[procs.Delays](c, "MeasureDelays", time.Second) {
			worst = procs.Delays{
				CPU: worst.CPU + s.CPU, RoundTrip: max(worst.RoundTrip, s.RoundTrip),
				Remaining: min(worst.Remaining, s.Remaining), Lateness: max(worst.Lateness, s.Lateness),
			}
		}
		for _, name := range c.Names() {
			c.Running[name].Held(name)
			asked := procs.Now()
			c.Running[name].LockBriefly("x")
			handOffs = append(handOffs, procs.Now()-asked)
		}
	}
	for name, p := range c.Running {
		assert.Equal(t, c.Names(), procs.Call[[]string](p, "Members", procs.None{}))
		p.Unlock(name)
	}
	slices.Sort(handOffs)
	t.Logf("no hold was lost in %v; %d hand-offs: median %v, longest %v", (procs.Now() - start).Round(time.Second),
		len(handOffs), handOffs[len(handOffs)/2].Round(time.Millisecond), slices.Max(handOffs).Round(time.Millisecond))
}
