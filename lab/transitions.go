package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/modelcheck"
)

// These limit what one check remembers about its nodes.
const (
	maxOutcomes     = 500_000
	maxCalls        = 3_000 // maxCalls limits the calls in the life of one node.
	maxMessageBytes = 64 << 20
)

// A dependence on a map's order shows only occasionally. So each of the first firstOutcomes outcomes is computed
// firstRepeats times, and each later one twice.
const (
	firstOutcomes = 500
	firstRepeats  = 32
)

// A transitionCache numbers the states of the nodes, and remembers the outcome of each step in each state. A node
// cannot be copied, so the cache recreates a state by replaying the inputs that first led to it. The replay also shows
// whether the algorithm is deterministic.
type transitionCache struct {
	algorithm Algorithm
	n         int
	// origins holds, for each state, the edge that first led to it. State i is that of node i before it starts.
	origins  []edge
	states   map[digest]uint32
	outcomes map[edge]outcome
	// first holds the edges of the first firstOutcomes outcomes, for recheck.
	first    []edge
	messages []*message
	// numbers maps a message's fingerprint to its index in messages.
	numbers map[string]uint32
	// bytes estimates the memory that messages takes.
	bytes int
}

type digest [sha256.Size]byte

type edge struct {
	state uint32
	step  step
}

type outcome struct {
	state   uint32
	entered bool
	sent    []step // sent holds a delivery step for each message that was sent.
	digest  digest
}

// A result is what a node did in the last step of a replay.
type result struct {
	effects
	state  digest // state covers the node's state.
	digest digest // digest covers the node's state and its effects.
}

func newTransitionCache(a Algorithm, n int) *transitionCache {
	return &transitionCache{
		algorithm: a, n: n, origins: make([]edge, n),
		states: map[digest]uint32{}, outcomes: map[edge]outcome{}, numbers: map[string]uint32{},
	}
}

// follow returns what a step does to a node in some state.
func (tc *transitionCache) follow(e edge) (outcome, error) {
	if o, known := tc.outcomes[e]; known {
		return o, nil
	}
	if len(tc.outcomes) == maxOutcomes || tc.bytes > maxMessageBytes {
		return outcome{}, tooLarge("the nodes have too many different states or messages")
	}
	repeats := 2
	if len(tc.first) < firstOutcomes {
		repeats = firstRepeats
	}
	r, err := tc.replay(e, repeats)
	if err != nil {
		return outcome{}, err
	}
	state, known := tc.states[r.state]
	if !known {
		state = uint32(len(tc.origins))
		tc.states[r.state], tc.origins = state, append(tc.origins, e)
	}
	o := outcome{state: state, entered: r.entered, digest: r.digest}
	for _, m := range r.sent {
		o.sent = append(o.sent, stepOf(deliver, e.step.node(), m.to, tc.number(m)))
	}
	if tc.outcomes[e] = o; repeats == firstRepeats {
		tc.first = append(tc.first, e)
	}
	return o, nil
}

func (tc *transitionCache) number(m *message) uint32 {
	number, known := tc.numbers[m.fingerprint]
	if !known {
		number = uint32(len(tc.messages))
		tc.numbers[m.fingerprint], tc.messages = number, append(tc.messages, m)
		tc.bytes += len(m.fingerprint) + 256 // The overhead also keeps the numbers small enough to fit in a step.
	}
	return number
}

// replay recreates the node's state and takes the step of e. It does so repeats times, and fails if the results differ.
func (tc *transitionCache) replay(e edge, repeats int) (result, error) {
	var inputs []input
	for at := e; ; at = tc.origins[at.state] {
		in := input{action: at.step.action(), from: at.step.from()}
		if in.action == deliver {
			in.message = tc.messages[at.step.message()]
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
		err := guard(node, func() { r = tc.play(node, inputs) })
		switch {
		case err != nil && i == 0:
			return result{}, err
		case i == 0:
			first = r
		case err != nil || r.digest != first.digest:
			return result{}, nondeterministic(node)
		}
	}
	return first, nil
}

// play gives the inputs to a fresh node. They are listed in reverse order.
func (tc *transitionCache) play(node int, inputs []input) result {
	i := &instance{algorithm: tc.algorithm, self: node, n: tc.n}
	for k, in := range slices.Backward(inputs) {
		if k == 0 {
			i.detail = compared
		}
		i.call(in)
	}
	r := result{effects: i.effects}
	r.state = sha256.Sum256(fmt.Append(nil, node, i.waits, modelcheck.Fingerprint(i.process)))
	slices.SortStableFunc(r.sent, func(a, b *message) int { return a.to - b.to }) // Only the order within a link matters.
	all := fmt.Append(r.state[:], r.entered)
	for _, m := range r.sent {
		all = append(append(all, byte(m.to)), m.fingerprint...)
	}
	r.digest = sha256.Sum256(all)
	return r
}

// recheck computes the first outcomes again, and returns an error if one has changed. A change reveals a variable that
// one node writes and another reads.
func (tc *transitionCache) recheck() error {
	for _, e := range tc.first {
		if r, err := tc.replay(e, 1); err != nil || r.digest != tc.outcomes[e].digest {
			return nondeterministic(e.step.node())
		}
	}
	return nil
}

var errNondeterministic = errors.New("not deterministic")

func nondeterministic(node int) error {
	return misuse("%w: node %d was given the same calls again, and did something else. Look for a range "+
		"over a map, the time, a random number, a goroutine, or a variable that outlives the node or that nodes share",
		errNondeterministic, node)
}

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %s. Check fewer Nodes, Entries or faults, and look for a counter or a list that grows "+
		"while messages go round", modelcheck.ErrTooLarge, fmt.Sprintf(format, args...))
}
