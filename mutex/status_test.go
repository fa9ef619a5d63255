package mutex_test

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/internal/format/trace"
	"github.com/peerlock/peerlock/mutex"
)

func TestStatus(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.network.SetDelay(time.Millisecond)
		time.Sleep(lease)
		s := t.a.Status()
		require.True(t, s.Ready)
		require.Empty(t, s.Why)
		require.Equal(t, []string{"a", "b", "c"}, s.Members)
		require.Equal(t, t.algorithm, s.Algorithm)
		require.Equal(t, lease, s.Lease)
		require.Greater(t, s.Remaining, lease/2)
		require.Equal(t, []mutex.Peer{
			{Name: "b", Addr: t.b.Addr(), Member: true, Heard: true, Leased: true, RoundTrip: 2 * time.Millisecond},
			{Name: "c", Addr: t.c.Addr(), Member: true, Heard: true, Leased: true, RoundTrip: 2 * time.Millisecond},
		}, s.Peers)

		text, err := json.Marshal(s)
		require.NoError(t, err)
		var read mutex.Status
		require.NoError(t, json.Unmarshal(text, &read))
		require.Equal(t, s, read)

		t.cut("a")
		time.Sleep(lease)
		s = t.a.Status()
		require.False(t, s.Ready)
		require.Contains(t, s.Why, "cannot reach b, c")
		require.Zero(t, s.Remaining)
		require.NotEmpty(t, s.Peers[0].Problem)
	})
}

func TestStats(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.lock(t.a, "x")
		waiter := t.queue(t.a, "x")
		require.ErrorIs(t, errorOf(t.a.TryLock(t.patiently(), "x")), mutex.ErrLocked)
		s := t.a.Status().Stats
		require.Equal(t, []int{1, 1}, []int{s.Held, s.Waiting})

		time.Sleep(time.Second)
		t.unlock(hold)
		waiter.granted().ExpireAfter(2 * time.Second)
		<-waiter.hold.Context().Done()
		s = t.a.Status().Stats
		require.Equal(t, []int{0, 0}, []int{s.Held, s.Waiting})
		require.Equal(t, []uint64{1, 1, 2, 2}, []uint64{s.Refusals, s.Losses, s.Waits.Count, s.Holds.Count})
		require.Equal(t, []float64{1, 3}, []float64{s.Waits.Seconds, s.Holds.Seconds})
		require.Equal(t, []uint64{1, 2}, []uint64{s.Waits.AtMost[time.Millisecond], s.Waits.AtMost[time.Second]})
		require.Equal(t, []uint64{0, 1}, []uint64{s.Holds.AtMost[time.Millisecond], s.Holds.AtMost[time.Second]})
	})
}

func TestInspect(t *testing.T) {
	onCluster(t, func(t *cluster) {
		began := time.Now().Round(0)
		x, y := t.lock(t.a, "x"), t.must(t.a.RLock(t.patiently(), "y"))
		place := t.must(t.b.Acquire(t.patiently(), "y", 2))
		time.Sleep(time.Second)
		waiter := t.queue(t.b, "x")
		want := []mutex.Claim{
			{Name: "x", Node: "a", State: "held", Fence: x.Fence(), Since: began},
			{Name: "x", Node: "b", State: "waiting", Since: began.Add(time.Second)},
			{Name: "y", Node: "a", State: "held", Shared: true, Fence: y.Fence(), Since: began},
			{Name: "y", Node: "b", State: "held", Semaphore: true, Fence: place.Fence(), Since: began},
		}
		found, err := t.c.Inspect(t.patiently(), "")
		require.NoError(t, err)
		require.ElementsMatch(t, want, found.Claims)
		found, err = t.c.Inspect(t.patiently(), "x")
		require.NoError(t, err)
		require.Equal(t, mutex.Inspection{Claims: want[:2]}, found)
		leader, err := t.c.Leader(t.patiently(), "y")
		require.NoError(t, err)
		require.Empty(t, leader, "neither a reader nor a place at a semaphore leads")

		t.cut("a")
		found, err = t.c.Inspect(t.within(time.Millisecond), "x")
		require.NoError(t, err)
		require.Equal(t, []string{"a"}, found.Silent)
		require.Len(t, found.Claims, 1)
		t.unlock(waiter.granted(), place)

		require.ErrorIs(t, errorOf(t.start("d", func(c *mutex.Config) { c.Join = nil }).Inspect(t.patiently(), "x")), mutex.ErrNoQuorum)
	})
}

func TestLogs(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		core, logs := observer.New(zap.InfoLevel)
		messages := func() (all []string) {
			synctest.Wait()
			for _, line := range logs.TakeAll() {
				all = append(all, line.Message)
			}
			return all
		}
		a := t.start("a", func(c *mutex.Config) { c.Logger = zap.New(core) })
		b := t.start("b")
		t.ready(a, b, t.start("c"))
		t.unlock(t.lock(a, "x"))
		time.Sleep(10 * lease)
		require.Equal(t, []string{"new view"}, messages())

		require.NoError(t, b.Close())
		time.Sleep(10 * lease)
		require.Equal(t, []string{"new view"}, messages())

		t.lock(a, "x").ExpireAfter(0)
		synctest.Wait()
		require.Equal(t, "x", logs.All()[0].ContextMap()["first"])
		require.Equal(t, []string{"holds lost"}, messages())

		require.NoError(t, a.Close())
		require.Empty(t, messages())
	})
}

func TestLogsOfANodeThatIsCutOff(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		core, logs := observer.New(zap.WarnLevel)
		a := t.start("a", func(c *mutex.Config) { c.Logger = zap.New(core) })
		t.ready(a, t.start("b"), t.start("c"))
		t.lock(a, "x")
		t.lock(a, "y")
		t.cut("a")
		time.Sleep(20 * lease)
		require.Equal(t, 1, logs.FilterMessage("lease ran out").Len())
		require.Equal(t, 1, logs.FilterMessage("holds lost").FilterField(zap.Int("count", 2)).Len())
		require.Contains(t, logs.FilterMessage("cannot grant locks").All()[0].ContextMap()["detail"], "cannot reach b, c")
		require.Equal(t, 3, logs.Len(), logs.All())
	})
}

func TestTrace(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		files := map[string]*bytes.Buffer{"a": {}, "b": {}, "c": {}}
		t.form(func(c *mutex.Config) { c.Trace, c.Textbook = files[c.Name], true })
		first := t.lock(t.a, "x\n\"")
		t.unlock(first)
		t.unlock(t.lock(t.a, "x\n\""))
		t.unlock(t.lock(t.b, "x\n\""))

		type message struct {
			from, to, kind string
			sent           uint64
		}
		var sent, received []message
		var holds []trace.Line
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			require.NoError(t, node.Close())
			lines, err := trace.Read(files[node.Status().Name])
			require.NoError(t, err)
			require.Equal(t, []string{"a", "b", "c"}, lines[0].Members)
			require.Equal(t, t.algorithm.String(), lines[0].Algorithm)
			for _, l := range lines {
				switch {
				case l.Epoch != 1:
				case l.Event == trace.Send:
					sent = append(sent, message{l.Node, l.Peer, l.Message, l.Sent})
				case l.Event == trace.Receive:
					require.Greater(t, l.Lamport, l.Sent)
					received = append(received, message{l.Peer, l.Node, l.Message, l.Sent})
				case l.Fence == first.Fence():
					require.Equal(t, []string{"x\n\"", "exclusive"}, []string{l.Name, l.Mode})
					holds = append(holds, l)
				}
			}
		}
		require.NotEmpty(t, sent)
		require.ElementsMatch(t, sent, received)
		require.Len(t, holds, 2)
		require.Equal(t, []trace.Event{trace.Grant, trace.Unlock}, []trace.Event{holds[0].Event, holds[1].Event})
		if t.algorithm == mutex.RicartAgrawala {
			require.Len(t, sent, 3*2*(3-1), "each entry costs 2(N-1) messages")
		}
	})
}

func TestStuckTraceHoldsUpNoLock(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		r, w := io.Pipe()
		node, ctx := t.start("a", alone, func(c *mutex.Config) { c.Trace = w }), t.patiently()
		t.ready(node)
		const grants = 9000
		for range grants {
			require.NoError(t, t.must(node.Lock(ctx, "x")).Unlock())
		}
		t.run(func() error { return w.CloseWithError(node.Close()) })
		lines, err := trace.Read(r)
		require.NoError(t, err)
		gap := lines[len(lines)-1]
		require.Equal(t, trace.Gap, gap.Event)
		require.Equal(t, 2*grants, len(lines[1:len(lines)-1])+gap.Skipped)
	})
}
