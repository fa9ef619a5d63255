package driver

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/system/clock"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
	"github.com/peerlock/peerlock/transport"
)

const lease = 400 * time.Millisecond

// start is for what the testbed cannot reach from above package mutex: the inside of a member.
func start(t *testing.T, network *memnet.Network, number, expect int) *Member {
	ip := fmt.Sprint("10.0.0.", number)
	return startOn(t, network.Host(ip), ip, expect)
}

func startOn(t *testing.T, network system.Network, ip string, expect int) *Member {
	n, err := StartMember(Config{
		Transport: transport.Config{Bind: ip, Insecure: true}, Join: []string{"10.0.0.1"}, Expect: expect, Lease: lease, Logger: zap.NewNop(),
		Machine: system.Machine{Network: network, Now: clock.New().Now, Wall: func() int64 { return 1 }},
	}, func(*Member, grpc.ServiceRegistrar) {})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	return n.Role.(*Member)
}

// A wait for a mutex stops virtual time, so this runs in real time. It measures none: a lease that waited for
// locking would wait for ever.
func TestTheLeaseNeverWaitsForLocking(t *testing.T) {
	const forever = time.Minute
	network := memnet.New()
	members := []*Member{start(t, network, 1, 3), start(t, network, 2, 3), start(t, network, 3, 3)}
	for _, m := range members {
		require.NoError(t, m.Ready(t.Context()))
	}
	for _, m := range members {
		m.Enter()
		defer m.Exit()
	}
	// Lock messages get stuck too: their writers ask for the mutex, on the transport that the heartbeats use.
	for _, m := range members {
		for _, peer := range members {
			if peer != m {
				m.transport.Wake(peer.Addr())
			}
		}
	}

	// The newcomer makes them agree on a view as well.
	members = append(members, start(t, network, 4, 0))
	for _, m := range members {
		// Only a ping that is sent a lease from now, and read and answered by a quorum, can renew it so far.
		far := m.Now() + 2*lease
		require.Eventually(t, func() bool {
			s := m.Standing()
			return s.Until > far && len(s.View.Members) == len(members) && m.Report().Why == ""
		}, forever, lease/8, "%s has not renewed its lease", m.Name)
	}
}

// Each waiter that gives up asks for a report, and so does each client that wants the status.
func TestAHeartbeatWaitsForOneReportAtMost(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := start(t, memnet.New(), 1, 1)
		require.NoError(t, m.Ready(t.Context()))
		synctest.Wait()

		var callers sync.WaitGroup
		var reports atomic.Int64
		release := make(chan struct{})
		callers.Go(func() { m.viewLoop.steps.Wait(func() { <-release }) })
		synctest.Wait()
		for range 1000 {
			callers.Go(func() {
				assert.Empty(t, m.Report().Why)
				reports.Add(1)
			})
		}
		synctest.Wait()
		callers.Go(func() {
			m.stepViews(func(*membership.Machine, wire.Time) { assert.LessOrEqual(t, reports.Load(), int64(1)) })
		})
		synctest.Wait()
		close(release)
		callers.Wait()
	})
}
