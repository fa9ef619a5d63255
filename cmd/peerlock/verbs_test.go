//go:build linux || darwin

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// awkward is a name that a terminal would act on.
const awkward = "<b a=\"'\">&\x1b[2J\u009b\u202e\n\t"

func TestReportsComeFromEmbeddedNodesToo(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a := startAlone(t, "--algorithm="+algorithm)
		node, err := mutex.Start(mutex.Config{Name: "app", Cluster: t.Name(), Bind: "127.0.0.1:0", Join: []string{a.addr}, Secret: testSecret})
		require.NoError(t, err)
		defer node.Close()
		app := &testAgent{Command: a.Command, addr: node.Addr()}
		awaitReady(app)
		before := node.Status().Epoch

		hold, err := node.Lock(t.Context(), awkward)
		require.NoError(t, err)
		waiter := a.ask("run", "--note", awkward, awkward, "--", "true").Begin()
		a.awaitClaims(awkward, 2)

		for _, args := range [][]string{{"who", awkward}, {"locks"}} {
			words, data := app.ask(args...).Exits(0), a.ask(append(args, "--json")...).Exits(0)
			require.NotRegexp(t, "[\x1b\u009b\u202e\t]", words+data)
			require.Regexp(t, `(?s)exclusive +app +held .*exclusive +\S+ via a +waiting`, words)
			claims := decode[mutex.Inspection](t, data).Claims
			require.Len(t, claims, 2)
			require.Equal(t, mutex.Claim{Name: awkward, Node: "app", State: "held", Fence: hold.Fence(), Since: claims[0].Since}, claims[0])
			require.Equal(t, awkward, claims[1].Note)
		}
		require.Contains(t, a.ask("who", "other").Exits(0), "Nobody")
		require.Contains(t, app.ask("status").Exits(0), "can grant")
		require.Contains(t, a.ask("evict", "nobody").Exits(exitFailure), `"app"`)

		require.Contains(t, a.ask("evict", "app\r").Exits(0), "1 hold")
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		waiter.Exits(0)
		app.ask("run", "--try", awkward, "--", "true").Exits(0) // The lost hold was never unlocked.

		words, data := app.ask("history", "--since", "1m").Exits(0), a.ask("history", awkward[:1], "--json").Exits(0)
		require.NotRegexp(t, "[\x1b\u009b\u202e\t]", words+data)
		require.Regexp(t, `(?s)joined +- +app .*lost .* app +- +\d+ +evicted, held .*released .* via a +run .*complete since`, words)
		events := decode[historyReport](t, data).Events
		require.Equal(t, &mutex.LostError{Name: awkward, Reason: mutex.Evicted}, events[2].Err)
		require.Equal(t, hold.Fence(), events[2].Fence)
		require.Contains(t, a.ask("history", "other").Exits(0), "No notable event")
		a.ask("history", "--since", "-1h").Exits(exitUsage)

		require.Equal(t, before, decode[mutex.Status](t, a.ask("status", "--json").Exits(0)).Epoch, "clients change no view")
	})
}

func TestAVerbWaitsForAnAgentThatWasJustStarted(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "--expect=1")
	a.ask("status").Exits(0)
}

func TestRecoverAsksFirst(t *testing.T) {
	t.Parallel()
	a, b, c := startCluster(t, "token-ring")
	require.Contains(t, c.ask("recover", "--yes").Exits(exitFailure), "needs no recovery")
	watch := c.client()
	procs.Eventually(t, "c counts all seeds", func() bool {
		s, err := watch.status(t.Context())
		return err == nil && s.CanLose == 1
	})
	require.Regexp(t, `can lose +1 more member\n`, c.ask("status", "--can-lose", "1").Exits(0))
	require.Contains(t, c.ask("status", "--can-lose", "2").Exits(exitFailure), "asks for 2")
	c.ask("status", "--can-lose", "-1").Exits(exitUsage)
	a.Signal(syscall.SIGKILL)
	b.Signal(syscall.SIGKILL)
	procs.Eventually(t, "c has no lease", func() bool {
		s, err := watch.status(t.Context())
		return err == nil && !s.Ready
	})
	require.Contains(t, c.ask("status").Exits(exitFailure), "cannot reach")
	require.Contains(t, c.ask("run", "--timeout=1s", "job", "--", "true").Exits(exitUnavailable), "cannot reach")
	require.Contains(t, c.ask("locks").Exits(exitUnavailable), "No answer from a, b")
	require.Regexp(t, "(?s)formed the cluster.*No answer from a, b", c.ask("history").Exits(exitUnavailable))

	answer := func(text string) *procs.Command {
		p := c.ask("recover")
		p.Stdin = strings.NewReader(text)
		return p
	}
	for _, refusal := range []string{"", "\n", "no\n"} {
		require.Regexp(t, `(?s)for dead: +a, b.*nothing was changed`, answer(refusal).Exits(exitFailure))
	}
	c.ask("status").Exits(exitFailure)
	answer("\ufeff Yes\r\n").Exits(0)
	c.ask("run", "job", "--", "true").Exits(0)
}

func TestAgentServesProbesAndMetrics(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "--name=a", "--expect=2", "--http=127.0.0.1:0", "--json")
	var addr []string
	procs.Eventually(t, "the agent logs its HTTP address", func() bool {
		addr = regexp.MustCompile(`"http":"([^"]+)"`).FindStringSubmatch(a.Err.String())
		return addr != nil
	})
	get := func(path string, code int) string {
		response, err := http.Get("http://" + addr[1] + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, code, response.StatusCode)
		return string(body)
	}
	get("/livez", http.StatusOK)
	get("/readyz", http.StatusServiceUnavailable)
	startAgent(t, "--name=b", "--expect=2", "--join="+a.addr)
	awaitReady(a)
	get("/readyz", http.StatusOK)
	a.ask("run", "private", "--", "true").Exits(0)
	metrics := get("/metrics", http.StatusOK)
	require.Contains(t, metrics, "peerlock_grants_total 1\n")
	require.NotContains(t, metrics, "private")
	a.Signal(syscall.SIGTERM)
	a.Exits(0)
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	peerlock(t, "keygen", "--out", path).Exits(0)
	require.Contains(t, peerlock(t, "keygen", "--out", path).Exits(exitFailure), "exists")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	made, err := os.ReadFile(path)
	require.NoError(t, err)
	another := peerlock(t, "keygen").Exits(0)
	require.NotEqual(t, string(made), another)

	a := startAlone(t, "--secret-file="+writeFile(t, "both", "\ufeff"+testSecret+" \r\n\r\n"+string(made)))
	a.ask("status", "--secret-file", path).Exits(0)
	for _, wrong := range []string{another, ""} {
		require.Contains(t, strings.ToLower(a.ask("evict", "a").With("PEERLOCK_SECRET="+wrong).Exits(exitUnavailable)), "secret")
	}
}

func TestBadInputIsExplained(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	for want, args := range map[string][]string{
		"unknown command": {"lock"},
		"unknown flag":    {"status", "--secret", "hunter2"},
		"then --":         {"run", "job", "true"},
		"only one of":     {"run", "--try", "--shared", "job", "--", "true"},
		"one runner":      {"run", "--once=1m", "--shared", "job", "--", "true"},
		"give a window":   {"run", "--once=0", "job", "--", "true"},
		"shorten it":      {"run", "--note", strings.Repeat("n", 1025), "job", "--", "true"},
		"1 to 1024":       {"run", "--limit=1025", "job", "--", "true"},
		"not both":        {"evict", "a", "--lock=job"},
		"with --lock":     {"evict", "a", "--fence=1"},
		"name is empty":   {"evict", "--lock="},
		"one lock name":   {"who"},
		"is empty":        {"status", "--secret-file", writeFile(t, "empty", "\n")},
		"go together":     {"status", "--tls-ca", "ca.pem"},
		"token-ring":      {"demo", "--algorithm", "paxos"},
		"from 3 to":       {"demo", "--nodes", "2"},
		"at least 1 arg":  {"diagram"},
		"not be negative": {"run", "--timeout=-1s", "job", "--", "true"},
	} {
		require.Contains(t, a.ask(args...).Exits(exitUsage), want)
	}
	require.Contains(t, a.ask("run", "job", "--", "true").With("PEERLOCK_TIMEOUT=soon").Exits(exitUsage), "PEERLOCK_TIMEOUT")
	require.Contains(t, a.ask("diagram", writeFile(t, "notes", "hello\n")).Exits(exitFailure), "line 1")
	require.Contains(t, a.ask("agent", "--bind=127.0.0.1:0").Exits(exitFailure), "with --expect=3")
	require.Contains(t, a.ask("agent", "--expect=1", "--bind", a.addr).Exits(exitFailure), "in use")
}

func TestDemoAndItsDiagram(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		dir := t.TempDir()
		story := peerlock(t, "demo", "--algorithm", algorithm, "--turns=2", "--work=50ms", "--textbook", "--trace-dir", dir).Exits(0)
		require.Regexp(t, `(?s)view \d.*holds.* is killed.*view \d.*holds.*5 holds`, story)
		require.NotContains(t, story, "\x1b")
		traces, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		require.NoError(t, err)
		svg := peerlock(t, append([]string{"diagram"}, traces...)...).Exits(0)
		require.Contains(t, svg, "holds printer")
		require.Contains(t, svg, "dropped")
	})
}
