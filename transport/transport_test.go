package transport

import (
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestMessagesArriveInOrderOnTwoConnections(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		var ballots []uint64
		var batches []wire.Batch
		for i := range uint64(maxControls) {
			ballots, batches = append(ballots, i), append(batches, batch(i, "x", "\xff\x00"))
			a.Send(addrB, control(i))
			a.post(addrB, batches[i])
		}
		pass(time.Hour)
		a.Send(addrB, control(99))
		synctest.Wait()
		assert.Equal(t, append(ballots, 99), b.ballots.all())
		assert.Equal(t, batches, b.batches.all())
		assert.Len(t, a.dials.all(), 2)
		assert.Len(t, a.fresh.all(), 1)
		assert.Empty(t, append(a.logs.All(), b.logs.All()...))
	})
}

func TestTheLargestBatchArrives(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		a.post(addrB, largeBatch())
		synctest.Wait()
		assert.Equal(t, []wire.Batch{largeBatch()}, b.batches.all())
	})
}

func largeBatch() wire.Batch {
	names := make([]string, wire.MaxBatchMessages)
	for i := range names {
		names[i] = strings.Repeat("n", wire.MaxBatchBytes/len(names))
	}
	return batch(0, names...)
}

func TestABrokenConnectionMakesAFreshPullAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, _, _, hostB := pair(t, network)
		a.post(addrB, batch(0, "x"))
		pass(time.Second)
		require.Len(t, a.fresh.all(), 1)

		hostB.Crash()
		synctest.Wait()
		assert.Equal(t, []string{addrB, addrB}, a.fresh.all())
		assert.Len(t, a.dials.all(), 1, "with nothing to send, there is no dial")

		b := start(t, network.Host(ipB), Config{Secret: secret})
		a.post(addrB, batch(1, "y"))
		synctest.Wait()
		assert.Equal(t, []wire.Batch{batch(1, "y")}, b.batches.all())
	})
}

func TestDialsAreSpacedOut(t *testing.T) {
	for name, c := range map[string]struct {
		listen bool
		gap    time.Duration
	}{"nothing listens": {false, dialGap}, "it refuses": {true, refusalGap}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				a := start(t, network.Host(ipA), Config{Secret: secret})
				if hostB := network.Host(ipB); c.listen {
					start(t, hostB, Config{Secret: otherSecret})
				}
				for range 300 {
					a.Send(addrB, control(1))
					pass(10 * time.Millisecond)
				}
				dials := a.dials.all()
				require.GreaterOrEqual(t, len(dials), 3)
				for i := 1; i < len(dials); i++ {
					assert.Equal(t, c.gap, dials[i].Sub(dials[i-1]))
				}
				assert.Len(t, a.faults.all(), len(dials))
			})
		})
	}
}

func TestACallFromThePeerEndsTheWaitToDialIt(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, hostB := start(t, network.Host(ipA), Config{Secret: secret}), network.Host(ipB)
		b := start(t, hostB, Config{Secret: otherSecret})
		requireVerdict(t, a, b, wire.Refused, "different secret")
		b.Close()

		b = start(t, hostB, Config{Secret: secret})
		a.Send(addrB, control(2))
		synctest.Wait()
		require.Empty(t, b.ballots.all())
		b.Send(addrA, control(3))
		synctest.Wait()
		assert.Equal(t, []uint64{2}, b.ballots.all())
	})
}

func TestRedialSparesOnlyNewConnections(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		talk := func(i uint64) {
			a.Redial(addrB)
			synctest.Wait()
			a.Send(addrB, control(i))
			a.post(addrB, batch(i))
			synctest.Wait()
		}
		talk(0)
		pass(redialGrace - 1)
		talk(1)
		assert.Len(t, a.dials.all(), 2)
		pass(1)
		talk(2)
		assert.Len(t, a.dials.all(), 4)
		assert.Len(t, a.fresh.all(), 2)
		assert.Equal(t, []uint64{0, 1, 2}, b.ballots.all())
		assert.Len(t, b.batches.all(), 3)
		assert.Equal(t, [2]int{0, 2}, b.inboundCounts())
	})
}

func TestASlowLinkConnectsDespiteRedials(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		network.SetDelay(250 * time.Millisecond)
		a, b, _, _ := pair(t, network)
		a.Send(addrB, control(1))
		for range 12 {
			pass(250 * time.Millisecond)
			a.Redial(addrB)
		}
		assert.Equal(t, []uint64{1}, b.ballots.all())
	})
}

func TestKeepDropsTheOthers(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		c := start(t, network.Host(ipC), Config{Secret: secret})
		a.Send(addrB, control(1))
		a.Send(c.Addr(), control(1))
		synctest.Wait()
		a.Keep([]string{c.Addr()})
		synctest.Wait()
		assert.Equal(t, [2]int{0, 0}, b.inboundCounts())
		assert.Equal(t, [2]int{0, 1}, c.inboundCounts())

		a.Send(addrB, control(2))
		synctest.Wait()
		assert.Equal(t, []uint64{1, 2}, b.ballots.all())
		assert.Empty(t, a.faults.all())
	})
}

func TestCloseFlushes(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		network.SetDelay(5 * time.Millisecond)
		a, b, _, _ := pair(t, network)
		a.Send(addrB, control(1)) // Controls have a connection by the time of Close, and batches do not.
		pass(time.Second)
		a.Send(addrB, control(2))
		a.post(addrB, batch(0, "x"), batch(1, "y"))
		began := time.Now()
		a.Close()
		assert.Less(t, time.Since(began), flushTimeout)
		assert.Equal(t, []uint64{1, 2}, b.ballots.all())
		assert.Len(t, b.batches.all(), 2)
	})
}

func TestCloseIsBoundedAndFinal(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, hostB := pair(t, network)
		a.Send(addrB, control(1))
		b.Send(addrA, control(1))
		synctest.Wait()
		network.Cut(hostA, hostB)
		a.post(addrB, batch(0))                                               // Its dial hangs.
		dialRaw(t, network.Host(ipC), addrA)                                  // This never says hello.
		_, err := a.id.connect(t.Context(), t.Context(), target{addr: addrA}) // This never starts gRPC.
		require.NoError(t, err)

		began := time.Now()
		a.Close()
		assert.Equal(t, flushTimeout, time.Since(began))

		dials := len(a.dials.all())
		a.Close()
		a.Send(addrB, control(2))
		a.Wake(addrB)
		a.Redial(addrB)
		a.Keep(nil)
		a.Gossip().Send([]byte("late"), netip.MustParseAddrPort(addrB))
		pass(time.Minute)
		assert.Len(t, a.dials.all(), dials)
		assert.Empty(t, a.faults.all())
		assert.Empty(t, a.logs.All())
		start(t, hostA, Config{Secret: secret}) // The port is free.
	})
}

func TestCloseWaitsForHandlers(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		var finished record[bool]
		a := start(t, network.Host(ipA), Config{Secret: secret})
		b := start(t, network.Host(ipB), Config{Secret: secret}, func(h *Handlers) {
			h.Control = func(wire.Control) {
				time.Sleep(time.Second)
				finished.add(true)
			}
		})
		a.Send(addrB, control(1))
		synctest.Wait()
		b.Close()
		assert.Len(t, finished.all(), 1)
	})
}

func TestCloseWithoutServe(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		hostA := network.Host(ipA)
		unserved, err := Listen(Config{Secret: secret, Network: hostA})
		require.NoError(t, err)
		unserved.Wake(addrB)
		unserved.Close()
		assert.Equal(t, addrA, start(t, hostA, Config{Secret: secret}).Addr())
	})
}

func TestRealSockets(t *testing.T) {
	cfg := Config{Bind: "127.0.0.1:0", Secret: secret}
	a, b := start(t, system.System{}, cfg), start(t, system.System{}, cfg)

	cfg.Bind = a.Addr()
	_, err := Listen(cfg)
	require.ErrorContains(t, err, "set Bind")

	a.Gossip().Send([]byte("rumour"), b.Gossip().Addr)
	assert.Equal(t, "rumour", string((<-b.Gossip().Packets).Data))

	client, err := Dial(t.Context(), Config{Secret: secret}, b.Addr())
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, checkHealth(t.Context(), client))

	a.Send(b.Addr(), control(1))
	a.post(b.Addr(), largeBatch())
	require.Eventually(t, func() bool { return len(b.ballots.all()) == 1 && len(b.batches.all()) == 1 }, time.Minute, time.Millisecond)

	var closers sync.WaitGroup
	closers.Go(a.Close)
	closers.Go(a.Close)
	a.Close()
	assert.Equal(t, cfg.Bind, start(t, system.System{}, cfg).Addr())
	closers.Wait()
}

// BenchmarkRoundTrip sends a batch of one message there and back on loopback, with a secret.
func BenchmarkRoundTrip(b *testing.B) {
	cfg, one := Config{Bind: "127.0.0.1:0", Secret: secret}, batch(0, "invoice/42")
	back := make(chan struct{}, 1)
	near := start(b, system.System{}, cfg, func(h *Handlers) { h.Batch = func(wire.Batch) { back <- struct{}{} } })
	ready := make(chan *node, 1)
	echo := sync.OnceValue(func() *node { return <-ready })
	far := start(b, system.System{}, cfg, func(h *Handlers) { h.Batch = func(in wire.Batch) { echo().post(near.Addr(), in) } })
	ready <- far
	b.ReportAllocs()
	for b.Loop() {
		near.post(far.Addr(), one)
		<-back
	}
}
