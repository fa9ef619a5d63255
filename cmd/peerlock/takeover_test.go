//go:build linux || darwin

package main

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// stubborn ignores SIGTERM, as does its child, so it lives for as long as run lets it.
const stubborn = `trap '' TERM; sleep 60 & echo $$ $PEERLOCK_FENCE; wait`

// successor fails if any process of the group $1 exists, or if its own fence is not above $2.
const successor = `if kill -0 -$1 2>/dev/null; then echo overlap; exit 1; fi; test $PEERLOCK_FENCE -gt $2`

// A scene is a command that holds a lock through c, and another that waits for it.
type scene struct {
	a, c  *testAgent
	peers *relay // Carries what the other nodes send to c, if the fault needs it.
	link  *relay // Between the holder's run and c.
}

func TestCommandIsDeadBeforeTheNextHolderStarts(t *testing.T) {
	t.Parallel()
	kill := func(s scene) {
		s.c.Signal(syscall.SIGKILL)
		s.c.Exits(-1)
	}
	restart := func(s scene) *testAgent {
		kill(s)
		return startAgent(s.c.T, s.c.flags...)
	}
	evict := func(s scene) { require.Contains(s.a.T, s.a.ask("evict", "c").Exits(0), "1 hold") }

	for _, test := range []struct {
		name              string
		fault             func(scene)
		disk, cut, beside bool // c has a DataDir; it is behind a relay; the successor waits at c too.
	}{
		{name: "agent killed", fault: kill},
		{name: "agent frozen", fault: func(s scene) { s.c.Signal(syscall.SIGSTOP) }},
		{name: "agent cut off", cut: true, fault: func(s scene) { s.peers.silent.Store(true) }},
		{name: "agent closed", fault: func(s scene) { s.c.Signal(syscall.SIGTERM) }},
		{name: "agent evicted", beside: true, fault: evict},
		{name: "agent evicted and closed", fault: func(s scene) {
			evict(s)
			s.c.Signal(syscall.SIGTERM)
		}},
		{name: "agent restarted", disk: true, fault: func(s scene) { restart(s) }},
		{name: "agent restarted and closed", disk: true, fault: func(s scene) { restart(s).Signal(syscall.SIGTERM) }},
		{name: "client cut off", beside: true, fault: func(s scene) { s.link.silent.Store(true) }},
		{name: "client reset and agent closed", fault: func(s scene) {
			close(s.link.broken)
			s.c.Signal(syscall.SIGTERM)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			onBoth(t, func(t *testing.T, algorithm string) {
				s := scene{link: newRelay(t)}
				var flags []string
				var behind string
				if test.disk {
					flags = append(flags, "--data-dir="+t.TempDir())
				}
				if test.cut {
					if runtime.GOOS != "linux" {
						t.Skip("it needs a second loopback address")
					}
					s.peers = newRelay(t)
					behind = strings.Replace(s.peers.addr, "127.0.0.1", "127.0.0.2", 1)
					s.peers.to <- behind
					flags = append(flags, "--advertise="+s.peers.addr, "--bind="+behind)
				}
				var b *testAgent
				s.a, b, s.c = startAgents(t, algorithm, flags...)
				if test.cut {
					s.c.addr = behind
				}
				awaitReady(s.a, b, s.c)
				s.link.to <- s.c.addr

				holder := s.c.ask("run", "job", "--", "sh", "-c", stubborn).With(through(s.link.addr)...).Begin()
				var group, fence string
				_, err := fmt.Sscan(holder.Line(), &group, &fence)
				require.NoError(t, err)
				via := s.a
				if test.beside {
					via = s.c
				}
				next := via.ask("run", "job", "--", "sh", "-c", successor, "sh", group, fence).With(through(via.addr)...).Begin()
				s.a.awaitClaims("job", 2)

				test.fault(s)
				next.Exits(0)
				require.Contains(t, holder.Exits(exitLost), "was lost, so the command was stopped")
			})
		})
	}
}

// The agents have no data directory, so they come back with no memory of the job. The successor starts afterwards,
// and so cannot know that they have restarted.
func TestAJobIsDeadBeforeAgentsThatWereAllKilledGrantItsNameAgain(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " agents"), func(t *testing.T) {
			t.Parallel()
			agents, addrs := make([]*testAgent, size), make([]string, size)
			flags := func(i int) []string { return []string{fmt.Sprint("--name=n", i), fmt.Sprint("--expect=", size)} }
			for i := range agents {
				agents[i] = startAgent(t, append(flags(i), "--join="+strings.Join(addrs[:i], ","))...)
				addrs[i] = agents[i].addr
			}
			awaitReady(agents...)

			// The job hears nothing of the restart, so it lives for as long as its guest lease allows.
			link := newRelay(t)
			link.to <- addrs[0]
			holder := agents[0].ask("run", "job", "--", "sh", "-c", stubborn).With(through(link.addr)...).Begin()
			var group, fence string
			_, err := fmt.Sscan(holder.Line(), &group, &fence)
			require.NoError(t, err)
			link.silent.Store(true)

			for _, a := range agents {
				a.Signal(syscall.SIGKILL)
			}
			for i, a := range agents {
				a.Exits(-1)
				agents[i] = startAgent(t, append(flags(i), "--bind="+addrs[i], "--join="+strings.Join(addrs, ","))...)
			}
			agents[0].ask("run", "job", "--", "sh", "-c", successor, "sh", group, fence).Exits(0)
			require.Regexp(t, `was lost, so the command was stopped: .* \(host_lost\)`, holder.Exits(exitLost))
		})
	}
}

func TestSuccessorNoticesAnOverlap(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	var group, fence string
	holder := a.ask("run", "one", "--", "sh", "-c", stubborn).Begin()
	_, err := fmt.Sscan(holder.Line(), &group, &fence)
	require.NoError(t, err)
	require.Contains(t, a.ask("run", "another", "--", "sh", "-c", successor, "sh", group, fence).Exits(1), "overlap")
	holder.Signal(syscall.SIGUSR1)
	holder.Exits(exitSignal + int(syscall.SIGUSR1))
}

func TestCommandOutlivesTheDeathOfAnotherNode(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, c := startCluster(t, algorithm)
		holder := c.ask("run", "job", "--", "sh", "-c", "echo started; read line")
		input, err := holder.StdinPipe()
		require.NoError(t, err)
		holder.Begin().Line()

		a.Signal(syscall.SIGKILL)
		require.Contains(t, b.ask("evict", "a").Exits(0), "dropped")
		b.ask("run", "--try", "job", "--", "true").Exits(exitBusy)
		_, err = fmt.Fprintln(input)
		require.NoError(t, err)
		holder.Exits(0)
	})
}
