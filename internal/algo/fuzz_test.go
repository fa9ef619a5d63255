package algo_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/lamport"
)

// FuzzSchedules goes where the explorer cannot: up to eight members, each with claims on several names,
// and many views. The cluster checks exclusion. In the end every claim must have had its turn.
func FuzzSchedules(f *testing.F) {
	addSeeds(f, 100, 1200)
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < 3 {
			return
		}
		for _, a := range algorithms {
			cfg := algo.Config{Members: algotest.Names(1 + int(data[0]%8)), Cache: int(data[1] % 3), Textbook: data[2]%4 == 0}
			c := algotest.New(t, a.create, cfg)
			for pair := range slices.Chunk(data[:len(data)&^1], 2) {
				play(c, int(pair[0]), int(pair[1]))
			}
			drain(t, c)
		}
	})
}

var names = []string{"x", "y", "z"}

func play(c *algotest.Cluster, what, which int) {
	i, name := which%len(c.Members), names[which/8%len(names)]
	switch {
	case what < 2:
		c.Install(algotest.Names(1 + which%8))
	case what >= 240:
		c.Tick(i, algo.Timer(what%algo.NumTimers))
	case what >= 64 && len(c.InFlight) > 0:
		l := c.InFlight[which%len(c.InFlight)]
		c.Deliver(l.From, l.To)
	case c.Members[i].Claims(name):
		c.Release(i, name)
	default:
		c.Acquire(i, name, algo.Shared+algo.Mode(what%2), what/2%4 == 0)
	}
}

// drain releases each hold until no claim is left.
func drain(t *testing.T, c *algotest.Cluster) {
	for _, name := range names {
		for c.Wait(algo.Short); holders(c, name) != 0; c.Wait(algo.Short) {
			c.Release(holders(c, name).First(), name)
		}
		for _, m := range c.Members {
			require.False(t, m.Claims(name), "%s waits for %s, which nobody holds", m.Name, name)
		}
	}
}

// FuzzMessages hands a member arbitrary messages between its own calls. It must not panic or write to
// a member that does not exist, and a message that it rejects must change nothing.
func FuzzMessages(f *testing.F) {
	addSeeds(f, 50, 1600)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, a := range algorithms {
			var out algo.Effects
			machine := a.create(algo.Config{Members: []string{"a", "b", "c"}, Clock: new(lamport.Clock), Cache: 1, Out: &out})
			for b := range slices.Chunk(data[:len(data)&^7], 8) {
				out = algo.Effects{}
				name := []string{"x", "y", "z", "w", ""}[b[1]%5]
				if b[0] < 32 && name != "" {
					machine.Release(name)
					machine.Acquire(name, algo.Shared+algo.Mode(b[2]%2), b[3]%2 == 1)
				} else {
					before := modelcheck.Fingerprint(machine)
					if machine.Receive(mostly(b[7], 3), message(name, b)) != nil {
						require.Equal(t, before, modelcheck.Fingerprint(machine))
						require.Zero(t, out)
					}
				}
				for _, e := range out.Sent {
					require.Contains(t, []int{1, 2}, e.To, "%+v", e)
				}
			}
		}
	})
}

func message(name string, b []byte) algo.Message {
	return algo.Message{
		Kind: algo.Kind(b[0]%25) + algo.Return*algo.Kind(b[4]/192), Name: name, Mode: algo.Mode(mostly(b[2], 3)), Try: b[3]%2 == 1,
		Stamp: lamport.Stamp{Time: uint64(b[4] % 8), Node: mostly(b[5], 3)},
		Set:   algo.Set(mostly(b[6], 8) * int(b[3]/2%2)),
	}
}

// mostly returns a number from 0 to limit-1, and now and then one far outside, on either side.
func mostly(b byte, limit int) int {
	if b >= 240 {
		return (int(b) - 248) * 15
	}
	return int(b) % limit
}

// addSeeds gives a fuzz test inputs that are the same in every run.
func addSeeds(f *testing.F, count, length int) {
	source := rand.NewChaCha8([32]byte{})
	for range count {
		seed := make([]byte, length)
		_, _ = source.Read(seed) // It never fails.
		f.Add(seed)
	}
}
