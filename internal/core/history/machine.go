package history

import (
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// admitRate is how many records a second a member makes for each Cause.
	admitRate = 1000
	// sendRate is how many records a second a member sends at once, and also how many of those that have had to wait.
	sendRate = 128
	// maxOpen is how many plain holds of a member have a record while they last. The others get one when they end.
	maxOpen = 1024
)

// A Cause is a reason to record a request whose Purpose is not notable by itself.
type Cause uint8

// Each cause has a rate of its own, so that a flood of one does not hide another.
const (
	LongHold Cause = iota
	LongWait
	Loss

	numCauses
)

// A Machine is one member's part in the history.
type Machine struct {
	driver queries.Driver
	client *queries.Client
	log    log
	copier copier

	view *wire.View // view is nil while the node is in no view.
	self int
	last *wire.View // last is the latest view that the node was in, or nil.
	own  uint64     // own is the node's incarnation in last.

	open     map[Key]bool // open has this node's recorded holds, and says for each whether others may know of it.
	serial   uint64       // serial is the ID of the latest Wait.
	admitted [numCauses]rate
	sent     rate
	flush    *timers.Timer // flush is nil unless it runs.
}

// New returns the machine of a process that has just started.
func New(driver queries.Driver, client *queries.Client) *Machine {
	m := &Machine{driver: driver, client: client, log: log{byKey: map[Key]*entry{}, thinned: never}, open: map[Key]bool{}}
	m.copier.Machine = m
	return m
}

// Admit reports whether the rate of a cause allows another record. If not, it notes that the history has a gap.
func (m *Machine) Admit(c Cause) bool {
	now := m.driver.Now()
	allowed := m.admitted[c].allow(now, admitRate)
	if !allowed {
		m.log.thinned = now
	}
	return allowed
}

// Has reports whether the log has a record.
func (m *Machine) Has(k Key) bool { return m.log.byKey[k] != nil }

// Begin records a hold of this node that goes on, which may have been handed off to it. End must follow.
func (m *Machine) Begin(r Record) {
	known, limit := m.log.byKey[r.Key], maxOpen
	if r.Purpose.Notable() {
		limit *= 2
	}
	if known != nil {
		r.Moves = known.Moves + 1
	} else if len(m.open) >= limit {
		m.log.thinned = m.driver.Now()
		return
	}
	m.open[r.Key] = known != nil
	m.publish(r, known != nil)
}

// End records the end of a hold or a wait of this node.
func (m *Machine) End(r Record) {
	if r.Type == Wait {
		m.serial = max(m.serial+1, uint64(m.driver.Now())) // The time keeps two runs of a node from using the same numbers.
		r.ID = m.serial
	}
	othersKnow := m.open[r.Key]
	delete(m.open, r.Key)
	m.publish(r, othersKnow)
}

// publish stores a record of this node, and sends it if the rate allows (H1). An urgent record corrects one that the others
// have, so it does not wait: if it were trimmed meanwhile, they would show the hold for ever.
func (m *Machine) publish(r Record, urgent bool) {
	now := m.driver.Now()
	r.Owner = m.own
	e := m.log.put(r, now)
	e.unsent = true
	if urgent || m.sent.allow(now, sendRate) {
		m.send(e)
	}
	if e.unsent {
		m.flushLater()
	}
	m.log.trim(now)
}

// send sends a record to all other members, or to none if some link lacks the capacity.
func (m *Machine) send(e *entry) {
	if m.view == nil {
		return
	}
	peers := m.view.Everyone().Without(m.self)
	for member := range peers.All() {
		if m.driver.SpareCapacity(member) == 0 {
			return
		}
	}
	var message wire.NodeMessage = m.disclose(e)
	for member := range peers.All() {
		m.driver.Send(member, message)
	}
	e.unsent = false
}

// disclose returns a record for another member.
func (m *Machine) disclose(e *entry) Record {
	if _, isOwn := m.open[e.Key]; isOwn {
		m.open[e.Key] = true
	}
	return e.at(m.driver.Now())
}

func (m *Machine) flushLater() {
	if m.flush == nil && m.view != nil {
		m.flush = m.driver.Timers().Start(m.driver.Now()+time.Second, func() {
			m.flush = nil
			m.sendUnsent()
		})
	}
}

func (m *Machine) sendUnsent() {
	for i, e := range byWorth(m.unsent("")) {
		if i < sendRate {
			m.send(e)
		}
		if e.unsent {
			m.flushLater()
		}
	}
}

func (m *Machine) unsent(prefix string) (entries []*entry) {
	for _, e := range m.log.entries {
		if e.unsent && strings.HasPrefix(e.Name, prefix) {
			entries = append(entries, e)
		}
	}
	return entries
}

// Receive stores a record that another member of the view has sent.
func (m *Machine) Receive(r Record) {
	now := m.driver.Now()
	m.log.put(r, now).received = now
	m.log.trim(now)
}

// Unsent answers an UnsentQuestion with at most limit items.
func (m *Machine) Unsent(q UnsentQuestion, limit int) (a queries.Answer) {
	a.Add(m.coverage(), limit)
	for _, e := range byWorth(m.unsent(q.Prefix)) {
		if !a.Add(m.disclose(e), limit) {
			break
		}
	}
	return a
}

func (m *Machine) coverage() Coverage {
	now := m.driver.Now()
	return Coverage{Began: now - m.log.began, Thinned: now - max(m.log.thinned, m.log.began), Complete: !m.copier.running}
}

// absorb stores the records of an answer. It returns the answer's Coverage, if it has one.
func (m *Machine) absorb(a queries.Answer) (c Coverage) {
	now := m.driver.Now()
	for _, item := range a.Items {
		switch item := item.(type) {
		case Record:
			m.log.put(item, now)
		case Coverage:
			if c = item; c.Thinned < c.Began {
				m.log.thinned = max(m.log.thinned, now-c.Thinned)
			}
		}
	}
	if a.Truncated {
		m.log.thinned = now
	}
	m.log.trim(now)
	return c
}

// Collect asks the other members for their unsent records, and then calls done with what the log has, and with the members
// that did not answer. It may do so during the call. A member that is still copying first waits for that, for up to half of
// the timeout. The function that Collect returns ends the query early.
func (m *Machine) Collect(f Filter, timeout time.Duration, done func(result *Result, silent algo.Set)) (finish func()) {
	began := m.driver.Now()
	q := &queries.Query{Question: func(int) queries.Question { return UnsentQuestion{Prefix: f.Prefix} }}
	q.Answered = func(member int) { m.absorb(q.Answers[member]) }
	q.Done = func() {
		now := m.driver.Now()
		f.Within += now - began
		done(&Result{Coverage: m.coverage(), Records: m.log.find(f, now)}, q.Silent)
	}
	var delay *timers.Timer
	var start func(atOnce bool)
	start = func(atOnce bool) {
		now := m.driver.Now()
		if delay = nil; !atOnce && m.copier.running && now < began+timeout/2 {
			delay = m.driver.Timers().Start(now+timeout/100, func() { start(false) })
			return
		}
		m.client.Start(q, timeout-min(now-began, timeout/2))
	}
	start(false)
	return func() {
		if delay != nil {
			m.driver.Timers().Stop(delay)
			start(true)
		}
		m.client.Finish(q)
	}
}
