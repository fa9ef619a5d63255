package lab

import "slices"

const (
	maxCheckedNodes = 4 // maxCheckedNodes is the largest Case.Nodes.
	maxInFlight     = 40
)

// A world is the state of all the nodes and the network, in a check.
type world struct {
	states   [maxCheckedNodes]uint32
	network  [maxInFlight]step // The first inFlight elements are the messages in flight, sorted by link and then by age.
	phases   [maxCheckedNodes]phase
	asked    [maxCheckedNodes]uint8
	inFlight uint16
	lost     uint8
	crashed  uint8
}

// A phase says what a node is doing. Its value is the character that draws the node's lane.
type phase byte

const (
	idle    phase = '|'
	waiting phase = ':'
	inside  phase = '#'
	dead    phase = ' '
)

// A step leads from one world to the next. It packs an action, a sender, the node and the number of a message.
type step uint32

func stepOf(a action, from, node int, message uint32) step {
	return step(a)<<28 | step(from)<<26 | step(node)<<24 | step(message)
}

func (s step) action() action   { return action(s >> 28) }
func (s step) link() int        { return int(s >> 24 & 15) }
func (s step) from() int        { return s.link() >> 2 }
func (s step) node() int        { return s.link() & 3 }
func (s step) message() uint32  { return uint32(s) & (1<<24 - 1) }
func (s step) as(a action) step { return stepOf(a, s.from(), s.node(), s.message()) }

// steps appends every step that is enabled.
func (c *checker) steps(steps []step) []step {
	for i, p := range c.phases[:c.Nodes] {
		if p == idle && int(c.asked[i]) < c.Entries {
			steps = append(steps, stepOf(request, 0, i, 0))
		} else if p == inside {
			steps = append(steps, stepOf(release, 0, i, 0))
		}
	}
	for i, s := range c.network[:c.inFlight] {
		// Without Reorder, only the oldest message on a link can arrive. Losses need no other choice, because losing
		// a message once it is the oldest has the same effect as losing it earlier.
		oldestOnLink := i == 0 || c.network[i-1].link() != s.link()
		if oldestOnLink || c.Reorder && c.network[i-1] != s {
			if steps = append(steps, s); int(c.lost) < c.Losses && s.from() != s.node() {
				steps = append(steps, s.as(lose))
			}
		}
	}
	for i, p := range c.phases[:c.Nodes] {
		if p != dead && int(c.crashed) < c.Crashes {
			steps = append(steps, stepOf(crash, 0, i, 0))
		}
	}
	return steps
}

func (c *checker) take(s step) error {
	node := s.node()
	switch s.action() {
	case boot, release:
		c.phases[node] = idle
	case request:
		c.phases[node] = waiting
		c.asked[node]++
	case deliver:
		c.remove(s)
	case lose:
		c.remove(s.as(deliver))
		c.lost++
		return nil
	case crash:
		c.states[node], c.phases[node], c.asked[node] = 0, dead, 0
		c.inFlight = uint16(len(slices.DeleteFunc(c.network[:c.inFlight], func(l step) bool { return l.node() == node })))
		c.crashed++
		return nil
	}
	o, err := c.transitions.follow(edge{c.states[node], s})
	if err != nil {
		return err
	}
	if c.states[node] = o.state; o.entered {
		c.phases[node] = inside
		if err := exclusion(c.phases[:]); err != nil {
			return err
		}
	}
	for _, envelope := range o.sent {
		if c.inFlight == maxInFlight {
			return tooLarge("more than %d messages are in flight", maxInFlight)
		}
		c.enqueue(envelope)
	}
	return nil
}

// enqueue puts a message in flight, unless its receiver has crashed.
func (c *checker) enqueue(envelope step) {
	if c.phases[envelope.node()] == dead {
		return
	}
	at := c.inFlight
	// With Reorder a message's age does not matter, so messages are sorted by content, which makes fewer distinct
	// states.
	for ; at > 0 && (c.network[at-1].link() > envelope.link() || c.Reorder && c.network[at-1] > envelope); at-- {
		c.network[at] = c.network[at-1]
	}
	c.network[at] = envelope
	c.inFlight++
}

func (w *world) remove(envelope step) {
	at := slices.Index(w.network[:w.inFlight], envelope)
	w.inFlight = uint16(len(slices.Delete(w.network[:w.inFlight], at, at+1)))
}
