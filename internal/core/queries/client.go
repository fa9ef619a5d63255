package queries

import (
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Driver connects a Client and a Server to their node. It must not call them back.
type Driver interface {
	Now() wire.Time
	Lease() time.Duration
	Timers() *timers.Queue
	Send(to int, m wire.NodeMessage)
	// SpareCapacity returns how many messages may be sent to a member now.
	SpareCapacity(to int) int
}

// Results are the answers that a query or a subscription has received in the current view.
type Results struct {
	// Answers has the latest complete answer of each member. It is empty while the node is in no view.
	Answers []Answer
	// Silent holds the members that owe an answer.
	Silent algo.Set

	partial []Answer // partial has the answer that each member is still sending.
}

func newResults(members int) Results {
	return Results{Answers: make([]Answer, members), partial: make([]Answer, members)}
}

// receive adds a message to a member's answer, and reports whether that completes the answer.
func (r *Results) receive(from int, m Response) bool {
	a := &r.partial[from]
	switch m := m.(type) {
	case Part:
		a.Add(m.Item, MaxItems)
	case End:
		r.complete(from, Answer{Items: a.Items, Truncated: a.Truncated || m.Truncated, Version: m.Version, Parties: m.Parties})
		return true
	}
	return false
}

func (r *Results) complete(from int, a Answer) {
	r.Answers[from], r.partial[from], r.Silent = a, Answer{}, r.Silent.Without(from)
}

// A Query asks the other members once. It does not ask its own node, whose state the caller can read. It is used once.
type Query struct {
	// Question returns what to ask a member of the current view, or nil to leave that member out.
	Question func(member int) Question
	// Answered is optional. It is called after each complete answer.
	Answered func(member int)
	// Waiting is optional. It is called whenever the query has asked or been answered, and still waits for a member.
	Waiting func()
	// Done is called once, when the query ends.
	Done func()

	Results

	id        uint64
	deadline  wire.Time
	timer     *timers.Timer
	shortened bool
}

// Shortened reports whether Client.Shorten has been called for the query in this view.
func (q *Query) Shortened() bool { return q.shortened }

// A Subscription follows what every member, this node included, answers about one key. It is used once.
type Subscription struct {
	Key string
	// Restarted is called when the subscription begins and in each new view, after Results has been emptied.
	Restarted func()
	// Answered is called after each complete answer.
	Answered func(member int)

	Results

	id      uint64
	unasked algo.Set      // unasked holds the members whose links had no capacity for the question.
	retry   *timers.Timer // retry runs while unasked is not empty.
}

// ID returns a number that is higher for each later subscription of one Client.
func (s *Subscription) ID() uint64 { return s.id }

// A Client runs a node's queries and subscriptions.
//
// Its invariant is that the Results of each are indexed by the members of the current view.
type Client struct {
	driver Driver
	marks  algo.Marks
	local  *Server // local answers for this node.

	members, self int // members is zero while the node is in no view.

	lastID        uint64
	queries       map[uint64]*Query
	subscriptions map[uint64]*Subscription
}

// New returns the two sides of a node that is in no view.
func New(driver Driver, source Source, marks algo.Marks) (*Client, *Server) {
	c := &Client{driver: driver, marks: marks, queries: map[uint64]*Query{}, subscriptions: map[uint64]*Subscription{}}
	c.local = &Server{driver: driver, source: source, local: c, subscribers: map[string]*subscriberList{}}
	return c, c.local
}

// Len returns how many queries and subscriptions are running.
func (c *Client) Len() int { return len(c.queries) + len(c.subscriptions) }

// Install starts every query and subscription again in a new view, which may be nil. It also makes the node's Server
// forget the subscribers of the last view.
func (c *Client) Install(view *wire.View, self int) {
	c.members, c.self = 0, self
	if view != nil {
		c.members = len(view.Members)
	}
	clear(c.local.subscribers)
	c.local.installs++
	for _, id := range slices.Sorted(maps.Keys(c.queries)) {
		c.marks.Hit("queries: a query starts again in a new view")
		c.ask(c.queries[id])
	}
	for _, id := range slices.Sorted(maps.Keys(c.subscriptions)) {
		c.restart(c.subscriptions[id])
	}
}

// Receive handles a response from another member of the view.
func (c *Client) Receive(from int, m Response) {
	if s := c.subscriptions[m.queryID()]; s != nil {
		if s.receive(from, m) {
			c.renew(s, from)
		}
		return
	}
	q := c.queries[m.queryID()]
	if q == nil || !q.Silent.Has(from) {
		c.marks.Hit("queries: an answer comes after its query has ended")
		return
	}
	if q.receive(from, m) {
		if q.Answered != nil {
			q.Answered(from)
		}
		c.review(q)
	}
}

// Start runs a query, which may end during the call. A member whose link has no capacity for the question stays silent.
func (c *Client) Start(q *Query, timeout time.Duration) {
	c.lastID++
	q.id, q.deadline = c.lastID, c.driver.Now()+timeout
	c.queries[q.id] = q
	c.ask(q)
}

// Shorten ends a query at the given time, if that is before its timeout. A new view restores the timeout.
func (c *Client) Shorten(q *Query, at wire.Time) {
	q.shortened = true
	c.finishAt(q, min(q.deadline, at))
}

// Finish ends a query with the answers that it has, unless it has ended already.
func (c *Client) Finish(q *Query) {
	if c.queries[q.id] != nil {
		delete(c.queries, q.id)
		c.driver.Timers().Stop(q.timer)
		q.Done()
	}
}

func (c *Client) finishAt(q *Query, at wire.Time) {
	c.driver.Timers().Stop(q.timer)
	q.timer = c.driver.Timers().Start(at, func() { c.Finish(q) })
}

func (c *Client) ask(q *Query) {
	q.Results, q.shortened = newResults(c.members), false
	c.finishAt(q, q.deadline)
	for member := range algo.Everyone(c.members).Without(c.self).All() {
		question := q.Question(member)
		if question == nil {
			continue
		}
		q.Silent = q.Silent.With(member)
		if c.driver.SpareCapacity(member) > 0 {
			c.driver.Send(member, Ask{ID: q.id, Question: question})
		}
	}
	c.review(q)
}

func (c *Client) review(q *Query) {
	if q.Silent == 0 {
		c.Finish(q)
	} else if q.Waiting != nil {
		q.Waiting()
	}
}

// Subscribe starts a subscription. This node's own answer comes with the next Server.Flush.
func (c *Client) Subscribe(s *Subscription) {
	c.lastID++
	s.id = c.lastID
	c.subscriptions[s.id] = s
	c.restart(s)
}

// Unsubscribe ends a subscription. A member whose link has no capacity for the message forgets the subscription at the
// key's next change, or at the end of the view.
func (c *Client) Unsubscribe(s *Subscription) {
	delete(c.subscriptions, s.id)
	c.driver.Timers().Stop(s.retry)
	for member := range c.members {
		c.request(member, Unsubscribe{ID: s.id, Key: s.Key})
	}
}

func (c *Client) restart(s *Subscription) {
	c.driver.Timers().Stop(s.retry)
	s.Results, s.unasked = newResults(c.members), 0
	s.Silent = algo.Everyone(c.members)
	s.Restarted()
	for member := range c.members {
		c.askForChange(s, member)
	}
}

// renew follows a member's complete answer.
func (c *Client) renew(s *Subscription, member int) {
	c.askForChange(s, member)
	s.Answered(member)
}

func (c *Client) receiveLocal(id uint64, a Answer) {
	s := c.subscriptions[id]
	s.complete(c.self, a)
	c.renew(s, c.self)
}

func (c *Client) askForChange(s *Subscription, member int) {
	if c.request(member, Subscribe{ID: s.id, Key: s.Key, Known: s.Answers[member].Version}) {
		return
	}
	if s.unasked == 0 {
		s.retry = c.driver.Timers().Start(retryTime(c.driver), func() {
			due := s.unasked
			s.unasked = 0
			for member := range due.All() {
				c.askForChange(s, member)
			}
		})
	}
	s.unasked = s.unasked.With(member)
}

// request passes a message to a member's Server. It returns false if the link has no capacity for it.
func (c *Client) request(member int, m Request) bool {
	switch {
	case member == c.self:
		c.local.Receive(member, m)
	case c.driver.SpareCapacity(member) > 0:
		c.driver.Send(member, m)
	default:
		return false
	}
	return true
}

// retryTime returns when to try again to send what a link had no capacity for.
func retryTime(d Driver) wire.Time { return d.Now() + d.Lease()/4 }
