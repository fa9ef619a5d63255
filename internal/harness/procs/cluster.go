//go:build linux || darwin

package procs

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/mutex"
)

const (
	// AnyPort is a free port on loopback.
	AnyPort = "127.0.0.1:0"

	// Timeout ends a test whose cluster is stuck. It is generous, since no test asserts a speed.
	Timeout = 30 * time.Second
)

// A Cluster is a set of worker processes. Only the test's own goroutine may use it.
type Cluster struct {
	Template Setup // Template is the setup of the workers that start next.
	Running  map[string]*Process
	Starts   int // Starts counts the workers that have been started.

	t   *testing.T
	dir string
	log *os.File
	cut map[Link]bool
}

// A Link is one direction between two nodes.
type Link struct{ From, To string }

// Algorithms lists both lock algorithms.
var Algorithms = []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing}

// OnBothAlgorithms runs a test once for each algorithm, side by side.
func OnBothAlgorithms(t *testing.T, test func(*testing.T, mutex.Algorithm)) {
	for _, algorithm := range Algorithms {
		t.Run(algorithm.String(), func(t *testing.T) {
			t.Parallel()
			test(t, algorithm)
		})
	}
}

// New returns an empty cluster. When the test ends, the cluster kills its workers and checks their history.
func New(t *testing.T, template Setup) *Cluster {
	template.Secret = rand.Text() + rand.Text()
	c := &Cluster{t: t, dir: t.TempDir(), Template: template, Running: map[string]*Process{}, cut: map[Link]bool{}}
	var err error
	c.log, err = os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		for name := range c.Running {
			c.Kill(name)
		}
		c.log.Close()
		text, err := os.ReadFile(c.log.Name())
		require.NoError(t, err)
		assert.NoError(t, history.Check(c.History()))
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
func (c *Cluster) note(format string, args ...any) {
	fmt.Fprintf(c.log, "%s\t=== %s (clock %v)\n", time.Now().Format("2006-01-02T15:04:05.000Z0700"), fmt.Sprintf(format, args...), Now())
}

// Names lists the running workers, in order.
func (c *Cluster) Names() []string { return slices.Sorted(maps.Keys(c.Running)) }

// Start runs a member. Its Join is that of the template, or else the addresses of all running members.
// An empty dataDir gives it no disk.
func (c *Cluster) Start(name, bind, dataDir string) *Process {
	s := c.Template
	if s.Roster != "" { // An instance is listed before it runs.
		if bind == AnyPort {
			bind = VacantAddr(c.t)
		}
		c.list(bind)
	}
	defer c.list()
	s.Name, s.Bind, s.DataDir = name, bind, dataDir
	if s.Join == nil {
		s.Join = c.addrs(c.Names())
	}
	c.note("start %s from %v on %s with DataDir %q", name, s.Code, bind, dataDir)
	return c.start(s)
}

// StartGuest runs a worker that is a guest of the named members. If none is named, it finds all of them, wherever they move.
func (c *Cluster) StartGuest(name string, members ...string) *Process {
	t := c.Template
	s := Setup{Code: t.Code, Name: name, Guest: true, Join: c.addrs(members), Secret: t.Secret, Lease: t.Lease, Cuts: t.Cuts}
	if members == nil {
		s.Discover = c.listPath()
	}
	c.note("start the guest %s from %v", name, s.Code)
	return c.start(s)
}

// VacantAddr returns an address on loopback at which nothing listens.
func VacantAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", AnyPort)
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// addrs returns the addresses of the members among the named workers.
func (c *Cluster) addrs(names []string) (addrs []string) {
	for _, name := range names {
		if addr := c.Running[name].Addr; addr != "" {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// listPath returns the file that lists the members' addresses. That file is also the roster, if there is one.
func (c *Cluster) listPath() string {
	return cmp.Or(c.Template.Roster, filepath.Join(c.dir, "members"))
}

// list atomically rewrites the file at listPath.
func (c *Cluster) list(more ...string) {
	draft := filepath.Join(c.dir, "draft")
	require.NoError(c.t, os.WriteFile(draft, []byte(strings.Join(append(c.addrs(c.Names()), more...), "\n")), 0o600))
	require.NoError(c.t, os.Rename(draft, c.listPath()))
}

func (c *Cluster) start(s Setup) *Process {
	name := s.Name
	c.Starts++
	s.History = filepath.Join(c.dir, fmt.Sprint("history", c.Starts))
	if s.Cuts != nil {
		s.Cuts = new(c.cutsOf(name))
	}
	text, err := json.Marshal(s)
	require.NoError(c.t, err)

	cmd := exec.Command(s.Code.worker(c.t))
	cmd.SysProcAttr = dieWithParent()
	cmd.Env, cmd.Stderr = append(os.Environ(), setupVariable+"="+string(text)), c.log
	input, err := cmd.StdinPipe()
	require.NoError(c.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, cmd.Start())
	p := &Process{Code: s.Code, t: c.t, name: name, cmd: cmd, client: rpc.NewClient(pipes{output, input})}
	c.Running[name] = p
	p.Addr = Call[string](p, "Addr", None{})
	if len(c.cut) > 0 {
		c.applyCuts() // The others have yet to learn this address.
	}
	return p
}

// Kill ends a worker with SIGKILL. It fails the test if the worker had already died by itself.
func (c *Cluster) Kill(name string) {
	c.note("kill %s", name)
	p := c.Running[name]
	delete(c.Running, name)
	_ = p.cmd.Process.Kill() // The exit status shows whether this signal ended the process.
	err := p.cmd.Wait()
	assert.Equal(c.t, syscall.SIGKILL, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), "%s ended by itself: %v", name, err)
	c.list()
}

// Close closes a worker's node, and then ends its process.
func (c *Cluster) Close(name string) {
	c.t.Helper()
	c.note("close %s", name)
	Call[None](c.Running[name], "Close", None{})
	c.Kill(name)
}

// Freeze stops a worker, until Thaw.
func (c *Cluster) Freeze(name string) { c.signal(name, syscall.SIGSTOP) }

// Thaw lets a frozen worker go on.
func (c *Cluster) Thaw(name string) { c.signal(name, syscall.SIGCONT) }

func (c *Cluster) signal(name string, signal syscall.Signal) {
	c.note("%s is %v", name, signal)
	require.NoError(c.t, c.Running[name].cmd.Process.Signal(signal))
}

// Cut makes links drop all that is sent along them, until Heal.
func (c *Cluster) Cut(links ...Link) {
	c.note("cut %v", links)
	for _, l := range links {
		c.cut[l] = true
	}
	c.applyCuts()
}

// Heal restores every link.
func (c *Cluster) Heal() {
	c.note("heal")
	clear(c.cut)
	c.applyCuts()
}

// applyCuts tells every worker which of its links are cut. It does not wait for answers, since a frozen worker gives none.
func (c *Cluster) applyCuts() {
	for name, p := range c.Running {
		Begin[None](p, "Cut", c.cutsOf(name))
	}
}

func (c *Cluster) cutsOf(name string) Cuts {
	cuts := Cuts{At: Now()}
	for other, p := range c.Running {
		if c.cut[Link{name, other}] {
			cuts.To = append(cuts.To, p.Addr)
		}
		if c.cut[Link{other, name}] {
			cuts.From = append(cuts.From, p.Addr)
		}
	}
	return cuts
}

// AwaitView waits until each of the named nodes has exactly them in its view.
func (c *Cluster) AwaitView(names ...string) {
	c.t.Helper()
	deadline := Now() + Timeout
	for _, name := range names {
		for {
			members := Call[[]string](c.Running[name], "Members", None{})
			if slices.Equal(members, names) {
				break
			}
			require.Less(c.t, Now(), deadline, "the view of %s is still %v, not %v", name, members, names)
			time.Sleep(2 * checkPeriod)
		}
	}
}

// AwaitLog waits until a worker of that name has logged some text.
func (c *Cluster) AwaitLog(name, text string) {
	c.t.Helper()
	line := regexp.MustCompile(`\t` + regexp.QuoteMeta(name) + `[.\t].*` + regexp.QuoteMeta(text))
	Eventually(c.t, name+" logs "+text, func() bool {
		log, err := os.ReadFile(c.log.Name())
		require.NoError(c.t, err)
		return line.Match(log)
	})
}

// History returns every hold so far, each with the last time at which it was known to be valid.
func (c *Cluster) History() []history.Hold {
	files, err := filepath.Glob(filepath.Join(c.dir, "history*"))
	require.NoError(c.t, err)
	until := map[history.Hold]time.Duration{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(c.t, err)
		whole := text[:bytes.LastIndexByte(text, '\n')+1] // A kill may leave the last line incomplete.
		for line := range bytes.Lines(whole) {
			var h history.Hold
			require.NoError(c.t, json.Unmarshal(line, &h))
			seen := h.Until
			h.Until = 0
			until[h] = max(until[h], seen)
		}
	}
	var holds []history.Hold
	for h, seen := range until {
		h.Until = seen
		holds = append(holds, h)
	}
	return holds
}
