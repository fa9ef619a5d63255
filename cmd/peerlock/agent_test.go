//go:build linux || darwin

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// asPowerShellSaves returns text in UTF-16, with CRLF.
func asPowerShellSaves(text string) string {
	text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	return text
}

// tether starts an agent that a test has prepared.
func tether(p *procs.Command) *testAgent {
	p.Args = append(p.Args, "--tethered", "--bind=127.0.0.1:0")
	_, err := p.StdinPipe()
	require.NoError(p.T, err)
	return &testAgent{Command: p, addr: p.Begin().Line()}
}

func TestAgentOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	p := peerlock(t, "agent", "--expect=1")
	p.Stderr = writer
	a := tether(p)
	awaitReady(a)
	a.Signal(syscall.SIGTERM)
	a.Exits(0)
}

func TestAgentLeavesOnAHangUpUnlessUnderNohup(t *testing.T) {
	t.Parallel()
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP) // If the tests run under nohup, b must not inherit that.
	defer signal.Stop(caught)
	nohup, err := exec.LookPath("nohup")
	require.NoError(t, err)
	p := peerlock(t, "agent", "--name=a", "--expect=1")
	p.Path, p.Args = nohup, append([]string{"nohup"}, p.Args...)
	a := tether(p)
	b := startAgent(t, "--name=b", "--join="+a.addr)
	awaitReady(a, b)

	a.Signal(syscall.SIGHUP)
	b.Signal(syscall.SIGHUP)
	b.Says("agent leaving")
	_ = b.Process.Signal(syscall.SIGHUP) // A closing terminal sends two, and b may be gone by then.
	b.Exits(0)
	a.ask("run", "job", "--", "true").Exits(0)
	require.NotContains(t, a.Err.String(), "agent leaving")
}

func TestSettingsAsEnvFilesLeaveThem(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=3s")
	b := tether(peerlock(t, "agent").With(
		"PEERLOCK_NAME=b\r", "PEERLOCK_JOIN=# The seeds.\r\n"+a.addr+"\r\n", `PEERLOCK_SECRET="`+testSecret+"\"\r", `PEERLOCK_EXPECT="0"`,
		"PEERLOCK_LEASE='3 S'", "PEERLOCK_ALGORITHM=Ricart-Agrawala ", "PEERLOCK_LOG_LEVEL=INFO", "PEERLOCK_JSON=Yes", `PEERLOCK_HTTP=""`))
	awaitReady(b)
	b.Says(`"msg":"agent started"`)
	s := decode[mutex.Status](t, peerlock(t, "status", "--json=on\r").With(`PEERLOCK_ADDR="`+b.addr+`"`).Exits(0))
	require.Equal(t, []string{"a", "b"}, s.Members)

	require.Contains(t, b.ask("status").With(`PEERLOCK_CLUSTER="`+t.Name()+`"`).Exits(exitUsage), "quotes")
	startAgent(t, "--expect=1", "--data-dir="+t.TempDir()+"/state\r").Says("hidden characters")
	require.NotRegexp(t, `default (0s|\[\]|false|0|"")\)`, peerlock(t, "help", "agent").Exits(0))
}

func TestTheLibraryAndTheCommandReadASecretAlike(t *testing.T) {
	t.Parallel()
	const comment, next = "# production key, rotated in March", "the-next-secret-of-the-tests"
	text := comment + "\n" + testSecret + "\n" + next + "\n"
	a := startAlone(t, "--secret-file="+writeFile(t, "secret", asPowerShellSaves(text)))
	node, err := mutex.Start(mutex.Config{Name: "app", Cluster: t.Name(), Bind: "127.0.0.1:0", Join: []string{a.addr}, Secret: "\ufeff" + text})
	require.NoError(t, err)
	defer node.Close()
	for _, n := range []*testAgent{a, {Command: a.Command, addr: node.Addr()}} {
		awaitReady(n)
		n.ask("who", "job").With("PEERLOCK_SECRET=" + next).Exits(0)
		require.Contains(t, n.ask("status").With(`PEERLOCK_SECRET="`+comment+`"`).Exits(exitUnavailable), "different secret")
	}
}

func TestALocalAgentIsNeverAFallback(t *testing.T) {
	t.Parallel()
	require.Contains(t, peerlock(t, "agent").Exits(exitFailure), "--local=true for one process alone")
	require.Contains(t, peerlock(t, "agent", "--local").With("PEERLOCK_JOIN=127.0.0.1:1").Exits(exitFailure), "beside --join")

	a := peerlock(t, "agent", "--local").With("PEERLOCK_LAESE=5s").Begin()
	a.Says("PEERLOCK_LAESE")
	a.Says("running alone")
	a.Says("agent started")
	a.Signal(syscall.SIGTERM)
	a.Exits(0)
}
