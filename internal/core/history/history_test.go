package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

// A cluster is some machines on one clock. Messages arrive in order, or never if the view changes first.
type cluster struct {
	now     wire.Time
	timers  timers.Queue
	view    *wire.View
	members []*node
	flights []flight
	started uint64
	sent    int
}

type flight struct {
	from, to int
	message  wire.NodeMessage
}

type node struct {
	*Machine
	c      *cluster
	member wire.Member
	server *queries.Server
}

func (n *node) Now() wire.Time                                       { return n.c.now }
func (*node) Lease() time.Duration                                   { return lease }
func (n *node) Timers() *timers.Queue                                { return &n.c.timers }
func (*node) SpareCapacity(int) int                                  { return 10_000 }
func (*node) AnswerLater(queries.SlowQuestion, func(queries.Answer)) {}

func (*node) Current(string) queries.Answer { return queries.Answer{} }

func (n *node) Send(to int, m wire.NodeMessage) {
	if n.view == n.c.view {
		n.c.sent++
		n.c.flights = append(n.c.flights, flight{n.self, to, m})
	}
}

func (n *node) Answer(q queries.Question, limit int) queries.Answer {
	if page, ok := q.(PageQuestion); ok {
		return n.Page(page, limit)
	}
	return n.Unsent(q.(UnsentQuestion), limit)
}

func three() (c *cluster, x, y, z *node) {
	c = &cluster{view: &wire.View{}, now: time.Minute}
	x, y, z = c.start("x"), c.start("y"), c.start("z")
	c.change(0, x, y, z)
	return c, x, y, z
}

func (c *cluster) start(name string) *node {
	c.started++
	n := &node{c: c, member: wire.Member{Name: name, Incarnation: c.started}}
	client, server := queries.New(n, n, nil)
	n.Machine, n.server = New(n, client), server
	n.log.began = c.now
	return n
}

// change loses the messages in flight, installs the next view, and delivers what follows.
func (c *cluster) change(closed algo.Set, members ...*node) {
	c.view = &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: c.view.Epoch + 1}, Lease: lease}
	lost := map[*node][]Key{}
	for _, f := range c.flights {
		if r, ok := f.message.(Record); ok {
			lost[c.members[f.from]] = append(lost[c.members[f.from]], r.Key)
		}
	}
	c.members, c.flights = members, nil
	for _, n := range members {
		c.view.Members = append(c.view.Members, n.member)
	}
	for i, n := range members {
		n.Install(Change{View: c.view, Self: i, Closed: closed, LeasedUntil: c.now, Unacknowledged: lost[n]})
		n.client.Install(c.view, i)
		n.Resume()
	}
	c.run(0)
}

func (c *cluster) run(d time.Duration) {
	for end := c.now + d; ; c.timers.Fire(c.now) {
		for ; len(c.flights) > 0; c.flights = c.flights[1:] {
			f := c.flights[0]
			switch to := c.members[f.to]; m := f.message.(type) {
			case Record:
				to.Receive(m)
			case queries.Request:
				to.server.Receive(f.from, m)
			case queries.Response:
				to.client.Receive(f.from, m)
			}
		}
		if c.now == end {
			return
		}
		c.now = min(end, c.timers.Next())
	}
}

func (n *node) record(name string, purpose wire.Purpose) Record {
	n.c.started++
	return Record{Key: Key{Name: name, Node: n.member.Name, ID: n.c.started}, Purpose: purpose}
}

func (n *node) lead(name string) Record {
	r := n.record(name, wire.ForLead)
	n.Begin(r)
	return r
}

func (n *node) release(r Record) {
	r.Stage = Reported
	n.End(r)
}

func (n *node) once(name string) {
	r := n.record(name, wire.ForOnce)
	n.Begin(r)
	n.release(r)
}

func (n *node) collect(prefix string) (result *Result) {
	n.Collect(Filter{Prefix: prefix, Within: wire.Never / 8}, time.Second, func(r *Result, _ algo.Set) { result = r })
	n.c.run(0)
	return result
}

// only returns the one record of a name that the node finds.
func (n *node) only(t *testing.T, name string) Record {
	t.Helper()
	records := n.collect(name).Records
	require.Len(t, records, 1, "the records of %s at %s", name, n.member.Name)
	return records[0]
}

func TestAHoldEndsWithItsMemberUntilThatSaysWhy(t *testing.T) {
	c, x, y, z := three()
	hold := x.lead("leader")
	c.run(time.Hour)
	require.Equal(t, Open, z.only(t, "leader").Stage)

	hold.Age, hold.Held, hold.Reason = time.Hour, time.Hour, wire.Paused
	c.now += time.Second
	c.change(0, y, z)
	got := z.only(t, "leader")
	require.Equal(t, wire.Dropped, got.Reason)
	require.Equal(t, time.Hour+time.Second, got.Held)

	hold.Age += time.Second
	x.release(hold)
	x.Install(Change{LeasedUntil: c.now, Unacknowledged: []Key{hold.Key}})
	c.run(time.Minute)
	x.member.Incarnation = 99
	c.change(0, y, z, x)
	got = z.only(t, "leader")
	require.Equal(t, wire.Paused, got.Reason)
	require.Equal(t, time.Hour, got.Held)
}

func TestTheHoldOfAMemberThatClosedWasReleased(t *testing.T) {
	c, x, y, z := three()
	x.lead("leader")
	c.run(time.Minute)
	c.change(algo.Set(0).With(0), y, z)
	got := z.only(t, "leader")
	require.Equal(t, Presumed, got.Stage)
	require.Equal(t, wire.NotLost, got.Reason)
}

func TestAHoldGoesOnAtItsSuccessor(t *testing.T) {
	c, x, y, z := three()
	hold := x.record("job", wire.ForRun)
	hold.Node, hold.Host = "guest", "x"
	x.Begin(hold)
	c.run(time.Minute)
	hold.Host, hold.Age = "y", time.Minute
	y.Begin(hold)
	c.change(algo.Set(0).With(0), y, z)
	got := z.only(t, "job")
	require.Equal(t, Open, got.Stage)
	require.Equal(t, "y", got.Host)
}

func TestARecordThatReachedOneMemberReachesAll(t *testing.T) {
	c, x, y, z := three()
	x.lead("leader")
	c.flights = c.flights[:1]
	c.run(lease)
	c.change(0, y, z)
	require.Equal(t, "x", z.only(t, "leader").Node)
}

func TestAnEndThatWasNotAcknowledgedIsSentAgainHoweverOld(t *testing.T) {
	c, x, y, z := three()
	hold := x.lead("leader")
	c.run(0)
	x.release(hold)
	c.now += time.Hour // The members are cut off from each other, so the view stays and nothing arrives.
	c.change(0, x, y, z)
	require.Equal(t, Reported, z.only(t, "leader").Stage)
}

func TestAMemberThatWasAwayShowsNoStaleHold(t *testing.T) {
	c, x, y, z := three()
	hold := x.lead("leader")
	c.run(0)
	c.change(0, x, y)
	x.release(hold)
	for i := range 2 * MaxRecords {
		x.release(x.lead(fmt.Sprint("leader", i)))
	}
	c.run(time.Minute)
	require.False(t, x.Has(hold.Key))
	z.member.Incarnation = 1 << 40
	c.change(0, x, y, z)
	require.False(t, slices.ContainsFunc(z.collect("").Records, func(r Record) bool { return r.Stage == Open }), "a hold is still open")
}

func TestRecordsOutliveEveryMember(t *testing.T) {
	c, x, _, _ := three()
	for i := range 1000 {
		x.once(fmt.Sprint("job/", i))
	}
	c.run(time.Hour)
	for range 3 {
		old := c.members[0]
		c.change(algo.Set(0).With(0), c.members[1:]...)
		c.change(0, c.members[0], c.members[1], c.start(old.member.Name))
		c.run(time.Minute)
	}
	result := c.members[2].collect("job/")
	require.Len(t, result.Records, 1000)
	require.Equal(t, 63*time.Minute, result.Records[0].Age)
	require.Equal(t, Coverage{Began: 63 * time.Minute, Thinned: 63 * time.Minute, Complete: true}, result.Coverage)
}

func TestAFloodDisplacesOnlyItsLike(t *testing.T) {
	for flood, name := range map[string]func(int) string{
		"one name":        func(int) string { return "nightly/poll" },
		"one stem":        func(i int) string { return fmt.Sprint("invoice/", i) },
		"random names":    func(i int) string { return fmt.Sprintf("%x", uint32(i)*2654435761) },
		"very long names": func(i int) string { return strings.Repeat("n", 1000) + fmt.Sprint(i) },
	} {
		t.Run(flood, func(t *testing.T) {
			c, x, y, z := three()
			x.once("nightly/report")
			c.run(time.Hour)
			sent := c.sent
			for i := range 3 * MaxRecords {
				x.once(name(i))
				if i == MaxRecords {
					x.once("weekly")
				}
				c.run(time.Millisecond / 2)
				require.LessOrEqual(t, x.log.weight, MaxBytes)
			}
			require.Less(t, c.sent-sent, 8*3*sendRate*2, "the flood was sent as it came")
			result := x.collect("nightly/report")
			require.Len(t, result.Records, 1)
			require.Less(t, result.Thinned, time.Minute)

			c.change(0, y, z)
			z.only(t, "nightly/report")
			z.only(t, "weekly")
		})
	}
}

func TestAQueryFindsTheRecordsThatWaitToBeSent(t *testing.T) {
	c, x, _, z := three()
	var holds []Record
	for i := range 2 * sendRate {
		holds = append(holds, x.lead(fmt.Sprint("leader/", i)))
	}
	require.Len(t, z.collect("leader/").Records, len(holds))
	for _, hold := range holds {
		x.release(hold)
	}
	c.run(0)
	require.False(t, slices.ContainsFunc(z.log.entries, func(e *entry) bool { return e.Stage == Open }), "an end has had to wait")

	c.run(time.Minute)
	require.Equal(t, wire.Never, c.timers.Next(), "an idle cluster has a timer")
}

func TestEachCauseHasItsOwnRate(t *testing.T) {
	c, x, _, z := three()
	c.run(time.Hour)
	for range admitRate {
		require.True(t, x.Admit(LongHold))
	}
	require.False(t, x.Admit(LongHold))
	require.True(t, x.Admit(Loss))
	c.run(time.Second)
	require.True(t, x.Admit(LongHold))
	require.Equal(t, time.Second, z.collect("").Thinned)
}
