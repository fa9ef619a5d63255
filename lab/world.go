package lab

import "slices"

const (
	maxChecked = 4 // Nodes.
	maxMail    = 40
)

// A world is the state of all the nodes and the network, in a check.
type world struct {
	states  [maxChecked]uint32
	mail    [maxMail]step // The first letters of them are in flight, sorted by link and then by age.
	phases  [maxChecked]phase
	asked   [maxChecked]uint8
	letters uint16
	lost    uint8
	crashed uint8
}

// A phase says what a node is doing. Its value draws the node's lane.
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

// steps appends all that can happen next.
func (c *checker) steps(steps []step) []step {
	for i, p := range c.phases[:c.Nodes] {
		if p == idle && int(c.asked[i]) < c.Entries {
			steps = append(steps, stepOf(request, 0, i, 0))
		} else if p == inside {
			steps = append(steps, stepOf(release, 0, i, 0))
		}
	}
	for i, s := range c.mail[:c.letters] {
		// To lose a message later, when it is the oldest on its link, comes to the same.
		if i == 0 || c.mail[i-1].link() != s.link() || c.Reorder && c.mail[i-1] != s {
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
		c.letters = uint16(len(slices.DeleteFunc(c.mail[:c.letters], func(l step) bool { return l.node() == node })))
		c.crashed++
		return nil
	}
	o, err := c.machines.follow(edge{c.states[node], s})
	if err != nil {
		return err
	}
	if c.states[node] = o.state; o.entered {
		c.phases[node] = inside
		if err := exclusion(c.phases[:]); err != nil {
			return err
		}
	}
	for _, letter := range o.sent {
		if c.letters == maxMail {
			return tooLarge("more than %d messages are in flight", maxMail)
		}
		c.post(letter)
	}
	return nil
}

func (c *checker) post(letter step) {
	if c.phases[letter.node()] == dead {
		return
	}
	at := c.letters
	// Where messages overtake each other their age means nothing, and to forget it makes for fewer worlds.
	for ; at > 0 && (c.mail[at-1].link() > letter.link() || c.Reorder && c.mail[at-1] > letter); at-- {
		c.mail[at] = c.mail[at-1]
	}
	c.mail[at] = letter
	c.letters++
}

func (w *world) remove(letter step) {
	at := slices.Index(w.mail[:w.letters], letter)
	w.letters = uint16(len(slices.Delete(w.mail[:w.letters], at, at+1)))
}
