//go:build linux || darwin

package faults

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

const (
	anyPort = "127.0.0.1:0"

	// patience tells a cluster that is stuck from one that is slow. No test asserts a speed.
	patience = 30 * time.Second
)

// A cluster is a set of worker processes. Only the test's own goroutine may use it.
type cluster struct {
	t        *testing.T
	dir      string
	log      *os.File
	template setup
	running  map[string]*process
	cut      map[link]bool
	births   int
}

type link struct{ from, to string }

type process struct {
	t          *testing.T
	name, addr string
	cmd        *exec.Cmd
	client     *rpc.Client
}

var algorithms = []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing}

// onBothAlgorithms runs a test once for each algorithm, side by side.
func onBothAlgorithms(t *testing.T, test func(*testing.T, mutex.Algorithm)) {
	for _, algorithm := range algorithms {
		t.Run(algorithm.String(), func(t *testing.T) {
			t.Parallel()
			test(t, algorithm)
		})
	}
}

// newCluster starts no process. When the test ends, it kills them all and checks their history.
func newCluster(t *testing.T, template setup) *cluster {
	template.Secret = rand.Text() + rand.Text()
	c := &cluster{t: t, dir: t.TempDir(), template: template, running: map[string]*process{}, cut: map[link]bool{}}
	var err error
	c.log, err = os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		for name := range c.running {
			c.kill(name)
		}
		c.log.Close()
		text, err := os.ReadFile(c.log.Name())
		require.NoError(t, err)
		assert.NoError(t, Check(c.history()))
		if _, race, found := strings.Cut(string(text), "DATA RACE"); found {
			t.Errorf("a worker has a data race:%.5000s", race)
		}
		if t.Failed() {
			lines := strings.Split(string(text), "\n")
			t.Logf("the end of the log:\n%s", strings.Join(lines[max(0, len(lines)-150):], "\n"))
		}
	})
	return c
}

// note writes a line among those that the workers log.
func (c *cluster) note(format string, args ...any) {
	fmt.Fprintf(c.log, "%s\t=== %s (clock %v)\n", time.Now().Format("2006-01-02T15:04:05.000Z0700"), fmt.Sprintf(format, args...), now())
}

func (c *cluster) names() []string { return slices.Sorted(maps.Keys(c.running)) }

// start runs a worker that joins the others. An empty dataDir gives it no memory.
func (c *cluster) start(name, bind, dataDir string) *process {
	c.note("start %s on %s with DataDir %q", name, bind, dataDir)
	c.births++
	s := c.template
	s.Name, s.Bind, s.DataDir = name, bind, dataDir
	s.History = filepath.Join(c.dir, fmt.Sprint("history", c.births))
	for _, other := range c.names() {
		s.Join = append(s.Join, c.running[other].addr)
	}
	if s.Cuts != nil {
		s.Cuts = new(c.cutsOf(name))
	}
	text, err := json.Marshal(s)
	require.NoError(c.t, err)
	program, err := os.Executable()
	require.NoError(c.t, err)

	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), setupVariable+"="+string(text)), c.log
	input, err := cmd.StdinPipe()
	require.NoError(c.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, cmd.Start())
	p := &process{t: c.t, name: name, cmd: cmd, client: rpc.NewClient(pipes{output, input})}
	c.running[name] = p
	p.addr = call[string](p, "Addr", None{})
	if len(c.cut) > 0 {
		c.applyCuts() // The others have yet to learn this address.
	}
	return p
}

// kill fails the test if the worker had already died by itself.
func (c *cluster) kill(name string) {
	c.note("kill %s", name)
	p := c.running[name]
	delete(c.running, name)
	_ = p.cmd.Process.Kill() // The status below says whether this was its end.
	err := p.cmd.Wait()
	assert.Equal(c.t, syscall.SIGKILL, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), "%s ended by itself: %v", name, err)
}

func (c *cluster) freeze(name string) { c.signal(name, syscall.SIGSTOP) }
func (c *cluster) thaw(name string)   { c.signal(name, syscall.SIGCONT) }

func (c *cluster) signal(name string, signal syscall.Signal) {
	c.note("%s is %v", name, signal)
	require.NoError(c.t, c.running[name].cmd.Process.Signal(signal))
}

// sever makes links drop all that is sent along them, until heal.
func (c *cluster) sever(links ...link) {
	c.note("cut %v", links)
	for _, l := range links {
		c.cut[l] = true
	}
	c.applyCuts()
}

func (c *cluster) heal() {
	c.note("heal")
	clear(c.cut)
	c.applyCuts()
}

// applyCuts does not wait for answers, since a frozen worker gives none.
func (c *cluster) applyCuts() {
	for name, p := range c.running {
		begin[None](p, "Cut", c.cutsOf(name))
	}
}

func (c *cluster) cutsOf(name string) Cuts {
	cuts := Cuts{At: now()}
	for other, p := range c.running {
		if c.cut[link{name, other}] {
			cuts.To = append(cuts.To, p.addr)
		}
		if c.cut[link{other, name}] {
			cuts.From = append(cuts.From, p.addr)
		}
	}
	return cuts
}

// awaitView waits until each of the named nodes has exactly them in its view.
func (c *cluster) awaitView(names ...string) {
	c.t.Helper()
	deadline := now() + patience
	for _, name := range names {
		for {
			members := call[[]string](c.running[name], "Members", None{})
			if slices.Equal(members, names) {
				break
			}
			require.Less(c.t, now(), deadline, "the view of %s is still %v, not %v", name, members, names)
			time.Sleep(2 * glance)
		}
	}
}

// history returns every hold so far, each with the last time at which it was certain.
func (c *cluster) history() []Hold {
	files, err := filepath.Glob(filepath.Join(c.dir, "history*"))
	require.NoError(c.t, err)
	until := map[Hold]time.Duration{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(c.t, err)
		whole := text[:bytes.LastIndexByte(text, '\n')+1] // A kill may tear the last line.
		for line := range bytes.Lines(whole) {
			var h Hold
			require.NoError(c.t, json.Unmarshal(line, &h))
			seen := h.Until
			h.Until = 0
			until[h] = max(until[h], seen)
		}
	}
	var history []Hold
	for h, seen := range until {
		h.Until = seen
		history = append(history, h)
	}
	return history
}

// A pending call is one that a worker has been sent.
type pending[R any] struct {
	p    *process
	call *rpc.Call
}

// begin calls a method of Worker, and does not wait.
func begin[R, A any](p *process, method string, argument A) pending[R] {
	return pending[R]{p, p.client.Go("Worker."+method, argument, new(R), nil)}
}

// result waits for the call. Only the text of an error survives the trip.
func (c pending[R]) result() (R, error) {
	c.p.t.Helper()
	select {
	case <-c.call.Done:
	case <-time.After(2 * patience):
		_ = c.p.cmd.Process.Signal(syscall.SIGQUIT) // Puts its stacks in the log.
		<-c.call.Done
		c.p.t.Fatalf("%s hung in %s", c.p.name, c.call.ServiceMethod)
	}
	return *c.call.Reply.(*R), c.call.Error
}

// wait is result for a call that must succeed.
func (c pending[R]) wait() R {
	c.p.t.Helper()
	result, err := c.result()
	require.NoError(c.p.t, err, "%s(%v) on %s", c.call.ServiceMethod, c.call.Args, c.p.name)
	return result
}

func call[R, A any](p *process, method string, argument A) R {
	p.t.Helper()
	return begin[R](p, method, argument).wait()
}
