package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/search"
)

// The limits of what one check remembers of its nodes.
const (
	maxOutcomes     = 500_000
	maxCalls        = 3_000 // In the life of one node.
	maxMessageBytes = 64 << 20
)

// A map's order shows only now and then, so the first outcomes are worked out many times, and the others twice.
const (
	firstOutcomes = 500
	firstRepeats  = 32
)

// machines numbers the states of the nodes, and remembers where each input leads. A state is reached again by
// replaying the inputs that first led to it, which also shows whether the algorithm is deterministic.
type machines struct {
	algorithm Algorithm
	n         int
	origins   []edge // By state. State i is that of node i before it starts.
	states    map[digest]uint32
	outcomes  map[edge]outcome
	first     []edge
	messages  []*message
	numbers   map[string]uint32 // Of the messages, by print.
	bytes     int
}

type digest [sha256.Size]byte

type edge struct {
	state uint32
	step  step
}

type outcome struct {
	state   uint32
	entered bool
	sent    []step // The deliveries that it makes possible.
	digest  digest
}

// A result is what a node did in the last step of a replay.
type result struct {
	effects
	state, digest digest // Of the node; of that and the effects.
}

func newMachines(a Algorithm, n int) *machines {
	return &machines{
		algorithm: a, n: n, origins: make([]edge, n),
		states: map[digest]uint32{}, outcomes: map[edge]outcome{}, numbers: map[string]uint32{},
	}
}

// follow returns what a step does to a node in some state.
func (ms *machines) follow(e edge) (outcome, error) {
	if o, known := ms.outcomes[e]; known {
		return o, nil
	}
	if len(ms.outcomes) == maxOutcomes || ms.bytes > maxMessageBytes {
		return outcome{}, tooLarge("the nodes have too many different states or messages")
	}
	repeats := 2
	if len(ms.first) < firstOutcomes {
		repeats = firstRepeats
	}
	r, err := ms.replay(e, repeats)
	if err != nil {
		return outcome{}, err
	}
	state, known := ms.states[r.state]
	if !known {
		state = uint32(len(ms.origins))
		ms.states[r.state], ms.origins = state, append(ms.origins, e)
	}
	o := outcome{state: state, entered: r.entered, digest: r.digest}
	for _, m := range r.sent {
		o.sent = append(o.sent, stepOf(deliver, e.step.node(), m.to, ms.number(m)))
	}
	if ms.outcomes[e] = o; repeats == firstRepeats {
		ms.first = append(ms.first, e)
	}
	return o, nil
}

func (ms *machines) number(m *message) uint32 {
	number, known := ms.numbers[m.print]
	if !known {
		number = uint32(len(ms.messages))
		ms.numbers[m.print], ms.messages = number, append(ms.messages, m)
		ms.bytes += len(m.print) + 256 // With its overhead, which also keeps the numbers small enough for a step.
	}
	return number
}

// replay makes a node afresh and takes it through e, several times over.
func (ms *machines) replay(e edge, repeats int) (result, error) {
	var inputs []input
	for at := e; ; at = ms.origins[at.state] {
		in := input{action: at.step.action(), from: at.step.from()}
		if in.action == deliver {
			in.message = ms.messages[at.step.message()]
		}
		if inputs = append(inputs, in); in.action == boot {
			break
		}
	}
	if len(inputs) > maxCalls {
		return result{}, tooLarge("a node takes %d steps and is never in the same state twice", maxCalls)
	}
	node := e.step.node()
	var first result
	for i := range repeats {
		var r result
		err := guard(node, func() { r = ms.play(node, inputs) })
		switch {
		case err != nil && i == 0:
			return result{}, err
		case i == 0:
			first = r
		case err != nil || r.digest != first.digest:
			return result{}, unsteady(node)
		}
	}
	return first, nil
}

// play gives a fresh node some inputs, from the last to the first.
func (ms *machines) play(node int, inputs []input) result {
	i := &instance{algorithm: ms.algorithm, self: node, n: ms.n}
	for k, in := range slices.Backward(inputs) {
		if k == 0 {
			i.detail = compared
		}
		i.call(in)
	}
	r := result{effects: i.effects}
	r.state = sha256.Sum256(fmt.Append(nil, node, i.waits, search.Fingerprint(i.process)))
	slices.SortStableFunc(r.sent, func(a, b *message) int { return a.to - b.to }) // Only the order on a link counts.
	all := fmt.Append(r.state[:], r.entered)
	for _, m := range r.sent {
		all = append(append(all, byte(m.to)), m.print...)
	}
	r.digest = sha256.Sum256(all)
	return r
}

// recheck works out the first outcomes once more, and returns an error if one has changed since. That shows
// a variable that one node writes and another reads.
func (ms *machines) recheck() error {
	for _, e := range ms.first {
		if r, err := ms.replay(e, 1); err != nil || r.digest != ms.outcomes[e].digest {
			return unsteady(e.step.node())
		}
	}
	return nil
}

var errUnsteady = errors.New("not deterministic")

func unsteady(node int) error {
	return misuse("%w: node %d was given the same calls again, and did something else. Look for a range "+
		"over a map, the time, a random number, a goroutine, or a variable that outlives the node or that nodes share",
		errUnsteady, node)
}

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s. Check fewer Nodes, Entries or faults, and look for a counter or a list that grows "+
		"while messages go round", search.ErrTooLarge, fmt.Sprintf(format, args...))
}
