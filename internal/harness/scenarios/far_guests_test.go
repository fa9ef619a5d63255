package scenarios

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// A dialLog is a network that remembers the connections that were made through it.
type dialLog struct {
	system.Network
	mu    sync.Mutex
	conns []net.Conn
	down  atomic.Bool // down makes dials fail, and leaves datagrams alone.
}

func (d *dialLog) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if d.down.Load() {
		return nil, net.ErrClosed
	}
	conn, err := d.Network.Dial(ctx, addr)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.conns = append(d.conns, conn)
	}
	return conn, err
}

func (d *dialLog) made() []net.Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.conns
}

// farGuest sets the network's round trip, and returns a hold of a new guest of the given member.
func (w *world) farGuest(of *node, roundTrip time.Duration) (*mutex.Hold, *dialLog) {
	w.t.Helper()
	w.Net.SetDelay(roundTrip / 2)
	network := &dialLog{Network: w.Net.Host(testbed.IP(9))}
	cfg := mutex.Config{Guest: true, Join: []string{of.Spec.IP}, Secret: secret}
	g, err := w.Start(spec{IP: testbed.IP(10), Config: cfg}, func(c *mutex.Config) { system.Attach(c, system.Machine{Network: network}) })
	require.NoError(w.t, err)
	ctx, cancel := context.WithTimeout(w.t.Context(), forever)
	defer cancel()
	hold, err := g.Lock(ctx, "x")
	require.NoError(w.t, err)
	return hold, network
}

func TestAFarGuestLocksAndHoldsOnItsFirstConnection(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		a := w.form(w.specs(1, allowGuests, withSecret))[0]
		hold, network := w.farGuest(a, 500*time.Millisecond)
		time.Sleep(5 * lease)
		require.NoError(t, hold.Unlock())
		assert.Len(t, network.made(), 1)
	})
}

func TestAFarGuestKeepsItsHoldThroughAResetAtAnyMoment(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		a := w.form(w.specs(1, allowGuests, withSecret))[0]
		a.Host.BlockUDP(true)
		hold, network := w.farGuest(a, 150*time.Millisecond)
		for i := range 12 { // The resets fall at each stage between two pings.
			time.Sleep(lease + time.Duration(i)*lease/6/12)
			for _, conn := range network.made() {
				_ = conn.Close() // All but the latest are closed already.
			}
		}
		time.Sleep(lease)
		require.NoError(t, hold.Unlock())
		assert.Greater(t, len(network.made()), 12)
	})
}

func TestDatagramsCarryAHoldUntilTheGuestCanConnectAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, _ := w.trio(allowGuests, withSecret)
		hold, network := w.farGuest(a, 2*delay)
		rival := b.ask("x")
		network.down.Store(true)
		require.NoError(t, network.made()[0].Close())
		rival.waits(5 * lease)
		network.down.Store(false)
		time.Sleep(lease / 2)
		require.NoError(t, hold.Unlock())
		rival.granted(lease / 10)
	})
}

// The handshake takes longer than a guest lease, as it does for the last of many guests.
func TestAGuestWithASlowHandshakeKeepsItsHoldThroughAHandoff(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		a, _, _ := w.trio(allowGuests, withSecret)
		hold, network := w.farGuest(a, 300*time.Millisecond)
		time.Sleep(lease)
		require.NoError(t, a.Close())
		time.Sleep(2 * lease)
		require.NoError(t, hold.Unlock())
		assert.Len(t, network.made(), 2)
	})
}
