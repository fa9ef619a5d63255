package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A host that closes bequeaths its guests' holds (G4). For the rest of the view the algorithm still counts them
// as the host's, so from its first will on the host frees nothing, and it takes part in no later view. The heir
// keeps them in an estate, apart from its table, and carries them into the next view as its own.

// A Handoff is the holds of one guest.
type Handoff struct {
	Session uint64
	Guest   *Guest
	Holds   []HandoffHold
}

// A HandoffHold is one of them, under the number by which its guest knows it.
type HandoffHold struct {
	ID      uint64
	Request *Request
}

// Names returns how many names, or places of a semaphore, it holds.
func (l HandoffHold) Names() int {
	keys, _ := l.Request.heldKeys()
	return len(keys)
}

// An Successor takes on the guests of members that close. It is called from inside the machine, which it must not call.
type Successor interface {
	// HasCapacity reports whether it has room for more.
	HasCapacity() bool
	// Adopt reports whether it takes a will on, and if so observes its requests from then on.
	Adopt(*Handoff) bool
}

// bequest is a node's part in wills, as host and as heir. Only bequeathed outlasts a view.
type bequest struct {
	bequeathed bool
	heirs      algo.Set             // Who has offered to inherit,
	confirmed  [algo.MaxMembers]int // and how many wills each has confirmed.

	estate   []*Request
	drafts   [algo.MaxMembers]*Handoff // What each member is sending.
	executed [algo.MaxMembers]int      // How many of its wills have been taken on, or -1 once one has not.
	owed     algo.Set                  // Who awaits a confirmation,
	owedTill wire.Time                 // which takes a lease that runs this far.
}

// SeekSuccessors asks the other members whether they would inherit.
func (m *Machine) SeekSuccessors() {
	for member := range m.peers().All() {
		m.signal(member, seekHeir, 0)
	}
}

// Heirs returns the members that have offered to, in this view, and those that have not.
func (m *Machine) Successors() (offered, others algo.Set) { return m.heirs, m.peers() &^ m.heirs }

func (m *Machine) onSeekHeir(from int) {
	if m.leased && m.closeBy == wire.Never && m.cfg.Successor != nil && m.cfg.Successor.HasCapacity() {
		m.signal(from, offerHeir, 0)
	}
}

// HandOff sends a will to one of the Heirs, and reports whether it fitted. No request may be waiting, and the
// machine must be Drained.
func (m *Machine) HandOff(heir int, w Handoff) bool {
	m.bequeathed = true
	rows := m.packWill(w)
	if len(rows) > m.links.SpareCapacity(heir) {
		return false
	}
	for _, row := range rows {
		m.links.Send(m.now, heir, row)
	}
	return true
}

// Confirmed returns for how many of the wills that it was sent, from the first on, an heir answers.
func (m *Machine) ConfirmedHandoffs(heir int) int { return m.confirmed[heir] }

// heldKeys returns what a hold keeps taken, whether it has tickets or is still in the estate.
func (r *Request) heldKeys() (keys []string, mode algo.Mode) {
	for t := range r.tickets() {
		keys, mode = append(keys, t.lock.key), t.mode
	}
	if keys == nil {
		return r.more.keys, r.ticket.mode
	}
	return keys, mode
}

func (m *Machine) execute(from int, w *Handoff) {
	if !m.leased || m.bequeathed || m.executed[from] < 0 || m.cfg.Successor == nil || !m.cfg.Successor.Adopt(w) {
		m.executed[from] = -1
		m.owed = m.owed.Without(from)
		return
	}
	for _, l := range w.Holds {
		m.cfg.Marks.Hit("locks: a hold is inherited")
		l.Request.term = m.standing.Term
		l.Request.state.Store(uint32(Held))
		m.estate = append(m.estate, l.Request)
		m.meter.Held++
	}
	m.executed[from]++
	m.owed, m.owedTill = m.owed.With(from), max(m.owedTill, w.Guest.LeaseEnd)
	m.confirmWills()
}

// confirmWills lets the old hosts go, once this node cannot be dropped before their promises have run out.
func (m *Machine) confirmWills() {
	if m.owed == 0 || !m.leased || m.standing.Until < m.owedTill {
		return
	}
	for member := range m.owed.All() {
		m.signal(member, willsConfirm, m.executed[member])
	}
	m.owed = 0
}

// inherited returns the requests of the estate that still keep their names.
func (m *Machine) inherited() []*Request {
	return slices.DeleteFunc(slices.Clone(m.estate), func(r *Request) bool { return r.State() != Held && !r.more.kept })
}

// enterEstate puts the inherited holds in the table, at the start of a view.
func (m *Machine) enterEstate() {
	for _, r := range m.inherited() {
		for _, key := range r.more.keys {
			l := m.table.open(key)
			m.serial++
			t := &ticket{request: r, lock: l, id: m.serial, mode: r.ticket.mode, place: holding}
			l.holders.push(t)
			l.valid++
			l.claim, l.claimant, l.granted, l.untold = t.mode, t.id, true, true
			r.more.parts = append(r.more.parts, t)
		}
	}
	m.bequest = bequest{bequeathed: m.bequeathed}
}
