package scenarios

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/mutex"
)

// proxied counts the connections to the proxy, which serves none.
var proxied atomic.Int64

// TestMain sets HTTPS_PROXY for every test, since a process reads it only once.
func TestMain(m *testing.M) {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for conn, err := proxy.Accept(); err == nil; conn, err = proxy.Accept() {
			proxied.Add(1)
			conn.Close()
		}
	}()
	os.Setenv("HTTPS_PROXY", "http://"+proxy.Addr().String())
	os.Unsetenv("NO_PROXY")
	os.Unsetenv("no_proxy")
	m.Run()
}

// Loopback is never proxied, so only addresses in memory can show this.
func TestPeersAreDialledDirectlyDespiteAProxy(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(withSecret)
		request, err := http.NewRequest(http.MethodGet, "https://"+b.Addr(), nil)
		require.NoError(t, err)
		proxy, err := http.ProxyFromEnvironment(request)
		require.NoError(t, err)
		require.NotNil(t, proxy, "the setting covers the peers")
		w.serve(time.Second, a, b, c)
		assert.Zero(t, proxied.Load())
	})
}

// firstRun starts three nodes with no names on one machine, and passes a lock round them.
func firstRun(t *testing.T, cfg mutex.Config) {
	ctx, cancel := context.WithTimeout(t.Context(), forever)
	defer cancel()
	cfg.Expect = 3
	var nodes []*mutex.Node
	for range 3 {
		n, err := mutex.Start(cfg)
		require.NoError(t, err)
		defer func() { assert.NoError(t, n.Close()) }()
		nodes = append(nodes, n)
		cfg.Join = []string{nodes[0].Addr()}
	}
	var fence int64
	for i, n := range nodes {
		hold, err := n.Lock(ctx, "x")
		require.NoError(t, err)
		assert.Greater(t, hold.Fence(), fence)
		fence = hold.Fence()
		_, err = nodes[(i+1)%3].TryLock(ctx, "x")
		assert.ErrorIs(t, err, mutex.ErrLocked)
		require.NoError(t, hold.Unlock())
		assert.Contains(t, nodes[0].Members(), n.Addr())
	}
}

func TestFirstRunOnRealLoopback(t *testing.T) {
	for _, algorithm := range algorithms {
		t.Run(algorithm.String(), func(t *testing.T) {
			firstRun(t, mutex.Config{Bind: "127.0.0.1:0", Algorithm: algorithm})
		})
	}
}

func TestFirstRunOnALaptopWithNoPrivateAddress(t *testing.T) {
	for _, algorithm := range algorithms {
		for _, cfg := range []mutex.Config{{Bind: "localhost:0"}, {Bind: ":0", Secret: secret}} {
			t.Run(fmt.Sprint(algorithm, "/", cfg.Bind), func(t *testing.T) {
				bubble.Test(t, func(t *testing.T) {
					cfg.Algorithm = algorithm
					system.Attach(&cfg, system.Machine{Network: memnet.New().Host()})
					firstRun(t, cfg)
				})
			})
		}
	}
}

func TestAnAmbiguousAddressIsAnErrorThatNamesTheSetting(t *testing.T) {
	cfg := mutex.Config{Bind: ":0", Secret: secret, Expect: 3}
	system.Attach(&cfg, system.Machine{Network: memnet.New().Host("192.168.1.20", "172.17.0.1")})
	_, err := mutex.Start(cfg)
	assert.ErrorContains(t, err, "set Advertise")
	assert.ErrorContains(t, err, "172.17.0.1 192.168.1.20")
}
