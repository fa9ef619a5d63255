package queries

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

// A text serves as a question and as an item.
type text string

func (t text) Size() int { return len(t) }

// A member is a Driver and a Source. It answers every question and subscription with its items.
type member struct {
	*Client
	server   *Server
	cluster  *cluster
	index    int
	items    []Item
	version  uint64
	capacity int
	stalled  bool // stalled is true while the messages for the member stay in flight.
}

type flight struct {
	from, to int
	message  wire.NodeMessage
}

type cluster struct {
	now     wire.Time
	timers  timers.Queue
	members []*member
	flights []flight
	sent    int
}

func (m *member) Now() wire.Time        { return m.cluster.now }
func (*member) Lease() time.Duration    { return lease }
func (m *member) Timers() *timers.Queue { return &m.cluster.timers }
func (m *member) SpareCapacity(int) int { return m.capacity }

func (m *member) Send(to int, message wire.NodeMessage) {
	m.cluster.flights = append(m.cluster.flights, flight{m.index, to, message})
	m.cluster.sent++
}

func (m *member) Answer(_ Question, limit int) (a Answer) {
	for _, item := range m.items {
		a.Add(item, limit)
	}
	return a
}

func (m *member) AnswerLater(q SlowQuestion, reply func(Answer)) { reply(m.Answer(q, MaxItems)) }

func (m *member) Current(string) Answer { return Answer{Items: m.items, Version: m.version} }

func (m *member) set(items ...Item) {
	m.items = items
	m.version++
	m.server.MarkDirty("key")
	m.cluster.run(0)
}

func newCluster() (c *cluster, x, y, z *member) {
	c = &cluster{}
	for i := range 3 {
		m := &member{cluster: c, index: i, version: 1, capacity: 100}
		m.Client, m.server = New(m, m, nil)
		c.members = append(c.members, m)
	}
	c.install(3)
	return c, c.members[0], c.members[1], c.members[2]
}

// install starts a view of the first members, and drops what is in flight.
func (c *cluster) install(size int) {
	c.flights = nil
	for i, m := range c.members[:size] {
		m.Install(&wire.View{Members: make([]wire.Member, size)}, i)
	}
}

// run lets time pass, and then delivers every message that it can.
func (c *cluster) run(d time.Duration) {
	c.now += d
	c.timers.Fire(c.now)
	for busy := true; busy; {
		for _, m := range c.members {
			m.server.Flush()
		}
		flights := c.flights
		c.flights, busy = nil, false
		for _, f := range flights {
			to := c.members[f.to]
			if to.stalled {
				c.flights = append(c.flights, f)
			} else if request, ok := f.message.(Request); ok {
				to.server.Receive(f.from, request)
			} else {
				to.Receive(f.from, f.message.(Response))
			}
			busy = busy || !to.stalled
		}
	}
}

// ask starts a query of every other member, and returns it with the number of times that it has ended.
func (m *member) ask() (*Query, *int) {
	ended := new(int)
	q := &Query{Question: func(int) Question { return text("?") }, Done: func() { *ended++ }}
	m.Start(q, time.Second)
	m.cluster.run(0)
	return q, ended
}

func (m *member) subscribe() *Subscription {
	s := &Subscription{Key: "key", Restarted: func() {}, Answered: func(int) {}}
	m.Subscribe(s)
	m.cluster.run(0)
	return s
}

func TestAQueryEndsOnceWhenAllHaveAnswered(t *testing.T) {
	c, x, y, _ := newCluster()
	y.set(text("a"), text("b"))
	q, ended := x.ask()
	require.Equal(t, []Answer{{}, {Items: y.items}, {}}, q.Answers)
	x.Finish(q)
	require.Equal(t, 1, *ended)
	require.Zero(t, x.Len())
	require.Equal(t, wire.Never, c.timers.Next())
}

func TestAQueryTimesOutAndIgnoresALateAnswer(t *testing.T) {
	c, x, _, z := newCluster()
	z.set(text("late"))
	z.stalled = true
	q, ended := x.ask()
	c.run(time.Second - 1)
	require.Zero(t, *ended)
	c.run(1)
	z.stalled = false
	c.run(0)
	require.Equal(t, 1, *ended)
	require.Equal(t, algo.Set(0).With(z.index), q.Silent)
	require.Empty(t, q.Answers[z.index].Items)
}

func TestAQueryDoesNotWaitForAMemberThatItLeavesOut(t *testing.T) {
	c, x, y, z := newCluster()
	z.stalled = true
	var answered []int
	x.Start(&Query{
		Question: func(member int) Question { return map[int]Question{y.index: text("?")}[member] },
		Answered: func(member int) { answered = append(answered, member) },
		Done:     func() {},
	}, time.Second)
	c.run(0)
	require.Equal(t, []int{y.index}, answered)
	require.Zero(t, x.Len())
}

func TestANewViewRestoresTheTimeoutOfAShortenedQuery(t *testing.T) {
	c, x, y, _ := newCluster()
	y.stalled = true
	q, ended := x.ask()
	x.Shorten(q, time.Millisecond)
	c.install(2)
	c.run(time.Second - 1)
	require.Zero(t, *ended)
	y.stalled = false
	c.run(0)
	require.Equal(t, 1, *ended)
	require.Len(t, q.Answers, 2)
}

func TestAnAnswerIsTruncatedToTheSpareCapacity(t *testing.T) {
	_, x, y, z := newCluster()
	y.items, y.capacity = []Item{text("a"), text("b"), text("c")}, 3
	z.capacity = 1
	q, _ := x.ask()
	require.Equal(t, Answer{Items: y.items[:2], Truncated: true}, q.Answers[y.index])
	require.True(t, q.Silent.Has(z.index))
}

func TestAnOverlongAnswerIsTruncatedOnArrival(t *testing.T) {
	_, x, y, _ := newCluster()
	y.stalled = true
	q, _ := x.ask()
	for range MaxItems + 1 {
		x.Receive(y.index, Part{ID: q.id, Item: text("a")})
	}
	x.Receive(y.index, End{ID: q.id})
	require.Len(t, q.Answers[y.index].Items, MaxItems)
	require.True(t, q.Answers[y.index].Truncated)
}

func TestASubscriptionFollowsEveryMemberThroughViews(t *testing.T) {
	c, x, y, _ := newCluster()
	s := x.subscribe()
	require.Zero(t, s.Silent)
	sent := c.sent
	y.server.MarkDirty("key")
	c.run(time.Hour)
	require.Equal(t, sent, c.sent, "nothing has changed")

	c.install(2)
	x.set(text("own"))
	y.set(text("other"))
	require.Equal(t, []Answer{x.Current("key"), y.Current("key")}, s.Answers)
	x.Unsubscribe(s)
	c.run(0)
	require.False(t, x.server.HasSubscribers() || y.server.HasSubscribers())
}

func TestASubscriptionWaitsForCapacityInBothDirections(t *testing.T) {
	c, x, y, _ := newCluster()
	y.items, x.capacity, y.capacity = []Item{text("a")}, 0, 1
	s := x.subscribe()
	require.Zero(t, c.sent)
	x.capacity = 1
	c.run(lease / 4)
	require.Equal(t, algo.Set(0).With(y.index), s.Silent)
	y.capacity = 2
	c.run(lease / 4)
	require.Equal(t, y.items, s.Answers[y.index].Items)
}

func TestAFrozenServerReportsNoChange(t *testing.T) {
	_, x, y, _ := newCluster()
	y.set(text("a"))
	s := x.subscribe()
	y.server.Freeze()
	y.set()
	require.Equal(t, []Item{text("a")}, s.Answers[y.index].Items)
}
