//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience only ends a test that hangs. Nothing is asserted about speed.
const patience = 30 * time.Second

const testSecret = "a secret for the tests alone"

// reachVariable names the only address that a run can reach.
const reachVariable = "TEST_REACH"

// TestMain lets this binary stand in for the command, so that its processes are real ones.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_PEERLOCK") != "" {
		if addr := os.Getenv(reachVariable); addr != "" {
			machine.Network = leash{addr: addr}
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

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		require.Less(t, time.Since(start), patience, "waiting until %s", what)
	}
}

// A process is one run of the command.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
	exited         chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func peerlock(t *testing.T, args ...string) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{Cmd: exec.Command(self, args...), t: t, exited: make(chan struct{})}
	p.Stdout, p.Stderr, p.WaitDelay = &p.stdout, &p.stderr, time.Second
	p.Env = []string{"TEST_AS_PEERLOCK=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "PATH=" + os.Getenv("PATH"), "PEERLOCK_SECRET=" + testSecret}
	return p.with("PEERLOCK_CLUSTER=" + t.Name()) // A dead agent's port may pass to another test.
}

func (p *process) with(env ...string) *process {
	p.Env = append(p.Env, env...)
	return p
}

// through gives the command one address, and no way to the others that it learns.
func (p *process) through(addr string) *process {
	return p.with("PEERLOCK_ADDR="+addr, reachVariable+"="+addr)
}

func (p *process) start() *process {
	require.NoError(p.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		_ = p.Process.Kill()
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("%q: %v\n%s%s", p.Args[1:], p.ProcessState, &p.stdout, &p.stderr)
		}
	})
	return p
}

// exits waits for the process to end with the given code, and returns all that it wrote.
func (p *process) exits(code int) string {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.Fail(p.t, "a process did not end", "%q", p.Args[1:])
	}
	text := p.stdout.String() + p.stderr.String()
	require.Equal(p.t, code, p.ProcessState.ExitCode(), "%q: %s", p.Args[1:], text)
	return text
}

// firstLine waits for a line on standard output.
func (p *process) firstLine() string {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%q prints a line", p.Args[1:]), func() bool { return strings.Contains(p.stdout.String(), "\n") })
	line, _, _ := strings.Cut(p.stdout.String(), "\n")
	return line
}

func (p *process) signal(s os.Signal) { require.NoError(p.t, p.Process.Signal(s)) }

// A testAgent is an agent's process, which ends with the test binary if all else fails.
type testAgent struct {
	*process
	addr  string
	flags []string
}

func startAgent(t *testing.T, flags ...string) *testAgent {
	p := peerlock(t, slices.Concat([]string{"agent", "--tethered", "--bind=127.0.0.1:0"}, flags)...)
	_, err := p.StdinPipe()
	require.NoError(t, err)
	return &testAgent{p, p.start().firstLine(), flags}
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

// ask prepares a verb that talks to this agent.
func (a *testAgent) ask(args ...string) *process {
	return peerlock(a.t, args...).with("PEERLOCK_ADDR=" + a.addr)
}

func (a *testAgent) client() *client {
	c := &client{addrs: []string{a.addr}, credentials: credentials{cluster: a.t.Name()}}
	c.credentials.secretFile = writeFile(a.t, "secret", testSecret)
	require.NoError(a.t, c.dial(a.t.Context()))
	a.t.Cleanup(c.close)
	return c
}

func awaitReady(agents ...*testAgent) {
	for _, a := range agents {
		c := a.client()
		eventually(a.t, "the agent can grant", func() bool {
			s, err := c.status(a.t.Context())
			return err == nil && s.Ready
		})
	}
}

// awaitClaims waits until so many callers hold or wait for a name.
func (a *testAgent) awaitClaims(name string, count int) {
	c := a.client()
	eventually(a.t, fmt.Sprint(count, " callers are at the lock"), func() bool {
		l, err := c.list(a.t.Context(), name, "")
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
