//go:build linux || darwin

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/internal/settings"
)

const testSecret = "a secret for the tests alone"

// reachVariable names the only address that a run can reach.
const reachVariable = "TEST_REACH"

// TestMain lets this binary stand in for the command, so that its processes are real ones.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_PEERLOCK") != "" {
		if addr := os.Getenv(reachVariable); addr != "" {
			machine.Network = singleAddrNetwork{addr: addr}
		}
		main()
		return
	}
	_ = flag.Set("test.parallel", "4") // A default only. These tests wait for leases, not for cores.
	os.Exit(m.Run())
}

// onBoth runs a test on both algorithms at once, since it spends its time waiting for leases.
func onBoth(t *testing.T, test func(t *testing.T, algorithm string)) {
	var both sync.WaitGroup
	for _, algorithm := range []string{"ricart-agrawala", "token-ring"} {
		both.Go(func() { t.Run(algorithm, func(t *testing.T) { test(t, algorithm) }) })
	}
	both.Wait()
}

func peerlock(t *testing.T, args ...string) *procs.Command {
	self, err := os.Executable()
	require.NoError(t, err)
	// A dead agent's port may pass to another test, so each has its own cluster.
	return procs.Prepare(t, self, args...).With("TEST_AS_PEERLOCK=1", "PEERLOCK_SECRET="+testSecret, "PEERLOCK_CLUSTER="+t.Name())
}

// through is an environment with one address, and no way to the others that the command learns.
func through(addr string) []string {
	return []string{"PEERLOCK_ADDR=" + addr, reachVariable + "=" + addr}
}

// A testAgent is an agent's process, which ends with the test binary if all else fails.
type testAgent struct {
	*procs.Command
	addr  string
	flags []string
}

func startAgent(t *testing.T, flags ...string) *testAgent {
	p := peerlock(t, slices.Concat([]string{"agent", "--tethered", "--bind=127.0.0.1:0"}, flags)...)
	_, err := p.StdinPipe()
	require.NoError(t, err)
	return &testAgent{p, p.Begin().Line(), flags}
}

func startCluster(t *testing.T, algorithm string) (a, b, c *testAgent) {
	a, b, c = startAgents(t, algorithm)
	awaitReady(a, b, c)
	return a, b, c
}

// startAgents starts a, b and c. Only c has the extra flags.
func startAgents(t *testing.T, algorithm string, extra ...string) (a, b, c *testAgent) {
	flags := func(name string, more ...string) []string {
		return append([]string{"--name=" + name, "--expect=3", "--algorithm=" + algorithm}, more...)
	}
	a = startAgent(t, flags("a")...)
	b = startAgent(t, flags("b", "--join="+a.addr)...)
	c = startAgent(t, append(flags("c", "--join="+a.addr+","+b.addr), extra...)...)
	return a, b, c
}

func startAlone(t *testing.T, flags ...string) *testAgent {
	a := startAgent(t, append(flags, "--name=a", "--expect=1")...)
	awaitReady(a)
	return a
}

// startWithLongLease starts a lone agent whose lease of an hour never runs out during a test. To form a cluster would
// take it that long, so it takes over from an agent with a short lease.
func startWithLongLease(t *testing.T) *testAgent {
	founder := startAgent(t, "--name=founder", "--expect=1", "--lease=1s")
	awaitReady(founder)
	a := startAgent(t, "--name=a", "--expect=1", "--lease=1h", "--join="+founder.addr)
	awaitReady(a)
	founder.Signal(syscall.SIGTERM)
	c := a.client()
	procs.Eventually(t, "the long lease is in force", func() bool {
		s, err := c.status(t.Context())
		return err == nil && s.Remaining > time.Minute
	})
	return a
}

// ask prepares a verb that talks to this agent.
func (a *testAgent) ask(args ...string) *procs.Command {
	return peerlock(a.T, args...).With("PEERLOCK_ADDR=" + a.addr)
}

func (a *testAgent) client() *client {
	c := &client{addrs: []string{a.addr}, credentials: settings.Credentials{Cluster: a.T.Name()}}
	c.credentials.SecretFile = writeFile(a.T, "secret", testSecret)
	require.NoError(a.T, c.dial(a.T.Context()))
	a.T.Cleanup(c.close)
	return c
}

func awaitReady(agents ...*testAgent) {
	for _, a := range agents {
		c := a.client()
		procs.Eventually(a.T, "the agent can grant", func() bool {
			s, err := c.status(a.T.Context())
			return err == nil && s.Ready
		})
	}
}

// awaitClaims waits until so many callers hold or wait for a name.
func (a *testAgent) awaitClaims(name string, count int) {
	c := a.client()
	procs.Eventually(a.T, fmt.Sprint(count, " callers are at the lock"), func() bool {
		l, err := c.list(a.T.Context(), &admin.LocksRequest{Name: []byte(name)})
		return err == nil && len(l.Claims) == count
	})
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func decode[T any](t *testing.T, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// A relay is a stretch of network that can fall silent.
type relay struct {
	addr   string
	to     chan string // Takes the far end's address, once.
	silent atomic.Bool
	broken chan struct{} // Close it to reset every connection.
}

func newRelay(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String(), to: make(chan string, 1), broken: make(chan struct{})}
	ended := t.Context().Done()
	go func() {
		for to := <-r.to; ; {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(near, to, ended)
		}
	}()
	return r
}

func (r *relay) serve(near net.Conn, to string, ended <-chan struct{}) {
	defer near.Close()
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	hungUp := make(chan struct{}, 2)
	carry := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if r.silent.Load() {
				return len(p), nil
			}
			return to.Write(p)
		}), from)
		if !r.silent.Load() {
			hungUp <- struct{}{}
		}
	}
	go carry(far, near)
	go carry(near, far)
	select {
	case <-hungUp:
	case <-r.broken:
	case <-ended:
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
