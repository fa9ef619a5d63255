package host

import "github.com/peerlock/peerlock/internal/core/guests"

// refusalAllowance is how many refusals a guest may leave unread, however many the other guests have.
const refusalAllowance = 256

// A usage counts calls and their weight. A refusal is kept until its guest has read and released it, so it counts as a
// call. It weighs nothing.
type usage struct{ calls, weight int }

// A quota bounds the memory that one session takes. The host's usage is the sum of the usage of all its sessions.
type quota struct {
	own  usage
	host *usage
}

func (q *quota) add(weight int)    { q.change(1, weight) }
func (q *quota) remove(weight int) { q.change(-1, -weight) }

func (q *quota) change(calls, weight int) {
	q.own = usage{q.own.calls + calls, q.own.weight + weight}
	*q.host = usage{q.host.calls + calls, q.host.weight + weight}
}

// admits reports whether there is room for a call of the given weight.
func (q *quota) admits(weight int) bool {
	return q.own.weight+weight <= guests.MaxWeight && q.host.weight+weight <= guests.MaxHostWeight
}

// admitsRefusal reports whether there is room to keep one more refusal.
func (q *quota) admitsRefusal() bool {
	hostHasRoom := q.host.calls < 2*guests.MaxHostWeight
	withinAllowance := q.own.calls < q.own.weight+refusalAllowance
	return q.own.calls < 2*guests.MaxWeight && (hostHasRoom || withinAllowance)
}
