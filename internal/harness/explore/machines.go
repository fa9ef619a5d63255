package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/lamport"
)

// machines numbers the states of one member's algorithm, and remembers where each input leads. The
// algorithms cannot be copied, so a state is reached again by replaying the inputs that first led to it.
// Far fewer states exist than worlds, which combine them.
type machines struct {
	algorithm Algorithm
	marks     algo.Marks
	states    []state // State 0 is that of a member with no view.
	byPrint   map[string]stateID
	outcomes  map[edge]*outcome
	messages  numbering[algo.Message]
	starts    numbering[start]
}

type stateID uint32

type state struct {
	origin    edge
	contended [len(lockNames)]bool
	algo.State
}

type edge struct {
	from stateID
	input
}

// An input is one call to an algorithm.
type input struct {
	call  call
	name  uint8
	mode  algo.Mode
	try   bool
	peer  uint16 // peer is the sender's index in the view.
	value uint16 // value is the number of the message, the start or the timer.
}

type call uint8

const (
	callNew call = iota
	callAcquire
	callRelease
	callReceive
	callTick
)

// A start is an algo.Config that can be compared.
type start struct {
	self, cache     int
	members         string
	textbook, ahead bool
	held            algo.Claim
	fresh           algo.Set
}

type outcome struct {
	to stateID
	algo.Effects
	sent   []uint16 // sent has the numbers of the messages in Sent.
	err    error
	broken error // broken is what Check returns afterwards.
}

func newMachines(a Algorithm) *machines {
	return &machines{
		algorithm: a,
		marks:     algo.Marks{},
		states:    make([]state, 1),
		byPrint:   map[string]stateID{},
		outcomes:  map[edge]*outcome{},
	}
}

// follow returns what an input does to a state.
func (ms *machines) follow(e edge) *outcome {
	o := ms.outcomes[e]
	if o == nil {
		o = ms.compute(e)
		ms.outcomes[e] = o
	}
	return o
}

func (ms *machines) compute(e edge) (o *outcome) {
	o = new(outcome)
	defer func() {
		if r := recover(); r != nil {
			o.err = fmt.Errorf("panic: %v", r)
		}
	}()
	inputs := []input{e.input}
	for id := e.from; id != 0; id = ms.states[id].origin.from {
		inputs = append(inputs, ms.states[id].origin.input)
	}
	var machine algo.Algorithm
	var clock lamport.Clock
	for _, in := range slices.Backward(inputs) {
		o.Effects = algo.Effects{}
		switch name := lockNames[in.name : in.name+1]; in.call {
		case callNew:
			machine = ms.create(ms.starts.values[in.value], &clock, &o.Effects)
		case callAcquire:
			machine.Acquire(name, in.mode, in.try)
		case callRelease:
			machine.Release(name)
		case callReceive:
			msg := ms.messages.values[in.value]
			catchUp(&clock, msg.Time)
			o.err = machine.Receive(int(in.peer), msg)
		case callTick:
			machine.Tick(algo.Timer(in.value))
		}
	}
	o.broken = machine.Check()
	for _, envelope := range o.Sent {
		envelope.Time = clock.Now()
		o.sent = append(o.sent, ms.messages.number(envelope.Message))
	}
	o.to = ms.identify(machine, e)
	return o
}

func (ms *machines) create(s start, clock *lamport.Clock, out *algo.Effects) algo.Algorithm {
	cfg := algo.Config{
		Self: s.self, Members: strings.Split(s.members, ""), Cache: s.cache, Textbook: s.textbook,
		Fresh: s.fresh, Clock: clock, Out: out, Marks: ms.marks,
	}
	if s.ahead {
		catchUp(clock, 100)
	}
	if s.held.Mode != algo.None {
		cfg.Held = []algo.Claim{s.held}
	}
	return ms.algorithm.New(cfg)
}

// identify returns the number of the state that machine is in, having come by origin.
func (ms *machines) identify(machine algo.Algorithm, origin edge) stateID {
	key := modelcheck.Fingerprint(machine)
	id, known := ms.byPrint[key]
	if !known {
		s := state{origin: origin, State: machine.State()}
		for i := range s.contended {
			s.contended[i] = machine.Contended(lockNames[i : i+1])
		}
		id = stateID(len(ms.states))
		ms.byPrint[key], ms.states = id, append(ms.states, s)
	}
	return id
}

// catchUp advances a clock to the given time and no further, so that a message that circles leads to no new state.
func catchUp(clock *lamport.Clock, time uint64) {
	if time > clock.Now() {
		clock.Observe(time - 1)
	}
}

// A numbering gives each value a small number.
type numbering[T comparable] struct {
	values  []T
	numbers map[T]uint16
}

func (n *numbering[T]) number(v T) uint16 {
	i, known := n.numbers[v]
	if !known {
		if n.numbers == nil {
			n.numbers = map[T]uint16{}
		}
		if i = uint16(len(n.values)); int(i) != len(n.values) {
			panic("explore: more than 65536 different messages")
		}
		n.numbers[v], n.values = i, append(n.values, v)
	}
	return i
}
