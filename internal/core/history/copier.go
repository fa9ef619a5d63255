package history

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

// pageBytes is the size at which a page is full. A lock message waits behind one page at most, even on a narrow link.
const pageBytes = 8 << 10

// A copier fetches the records of the other members, after this node has joined (H4). It asks one member after another,
// oldest first, until it has copied from one that was complete, or has tried them all.
type copier struct {
	*Machine
	running bool     // running is true until the copying is over.
	asking  bool     // asking is true while a query is under way.
	tried   []uint64 // tried has the incarnations that have given their last page, or have failed to give one.
	source  uint64   // source is the incarnation from which pages are being copied, or zero.
	before  uint64   // before is the position of the next page at the source.
}

func (c *copier) reset() { c.running, c.tried, c.source = true, nil, 0 }

// resume asks for the next page, if one is due.
func (c *copier) resume() {
	if !c.running || c.asking || c.view == nil {
		return
	}
	if c.view.Index(c.source) < 0 {
		i := slices.IndexFunc(c.view.Members, func(m wire.Member) bool { return m.Incarnation != c.own && !slices.Contains(c.tried, m.Incarnation) })
		if c.running = i >= 0; !c.running {
			return
		}
		c.source, c.before = c.view.Members[i].Incarnation, 0
	}
	c.ask()
}

func (c *copier) ask() {
	q, more := &queries.Query{}, false
	q.Question = func(member int) queries.Question {
		if c.view.Members[member].Incarnation != c.source {
			return nil
		}
		return PageQuestion{Before: c.before}
	}
	q.Answered = func(member int) {
		a := q.Answers[member]
		coverage := c.absorb(a)
		if more = a.Version != 0 && (c.before == 0 || a.Version < c.before); !more {
			c.log.began, c.running = min(c.log.began, c.driver.Now()-coverage.Began), !coverage.Complete
		}
		c.before = a.Version
	}
	q.Done = func() {
		if c.asking = false; !more {
			c.tried, c.source = append(c.tried, c.source), 0
		}
		c.resume()
	}
	c.asking = true
	c.client.Start(q, doubtfulLeases*c.driver.Lease())
}

// Page answers a PageQuestion with at most limit items.
func (m *Machine) Page(q PageQuestion, limit int) (a queries.Answer) {
	size := 0
	for _, e := range slices.Backward(m.log.entries) {
		if q.Before != 0 && e.position >= q.Before {
			continue
		}
		a.Items, a.Version = append(a.Items, m.disclose(e)), e.position
		if size += e.Size(); size >= pageBytes || len(a.Items) == limit {
			return a
		}
	}
	a.Items, a.Version = append(a.Items, m.coverage()), 0
	return a
}
