package locks

import (
	"math"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
)

// The node's own messages travel among the algorithm's, packed into the same fields. Only this file
// knows how, and all of it is part of the wire format. They do not move the Lamport clock, and are
// neither traced nor counted. One of an unknown kind is ignored.
const (
	askEntries   algo.Kind = iota + 32 // A question.
	askWaits                           // A question.
	rowEntry                           // An entry of an answer.
	rowWait                            // A wait of an answer.
	rowKeeps                           // What the latest wait keeps.
	rowEnd                             // The rest of an answer.
	rowGuest                           // Whose the latest entry or wait is.
	rowNote                            // The note of the latest entry.
	seekHeir                           // Who would take my guests?
	offerHeir                          // I would.
	willGuest                          // The start of a Handoff.
	willHold                           // A HandoffHold, with its first key.
	willKey                            // Another of its keys.
	willNote                           // Its note.
	willEnd                            // The end of the Handoff.
	willsConfirm                       // I have so many of your wills, and a lease that outlasts their promises.
	willCaller                         // Set is the caller of the latest HandoffHold, which has a window and may not have reached its guest.
	willWithin                         // Set is the ID of the earlier HandoffHold that the latest is within.
)

const (
	rowParties algo.Kind = iota + 52 // Who else may hold the name that was asked about.
	unwatch                          // Drop my post.
	askPrefix                        // That of the question which follows.
)

// handleOwn unpacks one of the node's own messages, and passes it on. Stamp.Time names a survey.
func (m *Machine) handleOwn(from int, msg *algo.Message) {
	switch msg.Kind {
	case askPrefix:
		m.prefixes[from] = msg.Name
	case askEntries, askWaits:
		q := question{waits: msg.Kind == askWaits, watch: msg.Try, name: msg.Name, upTo: uint64(msg.Set)}
		q.prefix, m.prefixes[from] = m.prefixes[from], ""
		m.reply(from, msg.Stamp.Time, q)
	case rowEntry, rowWait, rowKeeps, rowEnd, rowGuest, rowNote, rowParties:
		if w := m.watches[msg.Stamp.Time]; w != nil {
			if w.drafts[from].unpack(msg) {
				m.onChange(w, from, w.drafts[from])
			}
		} else if s := m.awaiting(from, msg.Stamp.Time); s != nil && s.answers[from].unpack(msg) {
			m.answered(s, from)
		}
	case unwatch:
		m.unpost(from, msg.Stamp.Time, msg.Name)
	case seekHeir:
		m.onSeekHeir(from)
	case offerHeir:
		m.heirs = m.heirs.With(from)
	case willGuest, willHold, willKey, willNote, willCaller, willWithin, willEnd:
		m.unpackWill(from, msg)
	case willsConfirm:
		m.confirmed[from] = int(min(msg.Time, math.MaxInt32))
	}
}

func spanOf(msg *algo.Message) time.Duration {
	return time.Duration(min(msg.Time, uint64(wire.Never/4)))
}

func (m *Machine) signal(to int, kind algo.Kind, count int) {
	m.links.Send(m.now, to, algo.Message{Kind: kind, Time: uint64(count)})
}

// packWill returns the messages that carry a will.
func (m *Machine) packWill(w Handoff) []algo.Message {
	rows := []algo.Message{{Kind: willGuest, Name: w.Guest.Name, Set: algo.Set(w.Session), Time: uint64(max(w.Guest.LeaseEnd-m.now, 0))}}
	ids := map[*Request]uint64{}
	for _, l := range w.Holds {
		r := l.Request
		ids[r] = l.ID
		row := algo.Message{Kind: willHold, Set: algo.Set(r.fence), Time: uint64(m.now - r.since)}
		row.Stamp.Time = l.ID
		keys, mode := r.heldKeys()
		for _, row.Name = range keys {
			row.Mode = mode
			rows, row = append(rows, row), algo.Message{Kind: willKey}
		}
		if r.more.note != "" {
			rows = append(rows, algo.Message{Kind: willNote, Name: r.more.note})
		}
		if o := r.once(); o != nil && !o.taken {
			rows = append(rows, algo.Message{Kind: willCaller, Set: algo.Set(o.Caller)})
		}
		if outer, nested := ids[r.more.within]; nested { // Or the heir would miss a deadlock through the outer hold.
			rows = append(rows, algo.Message{Kind: willWithin, Set: algo.Set(outer)})
		}
	}
	return append(rows, algo.Message{Kind: willEnd})
}

// unpackWill adds a row to the will that a member is sending, and executes it once it is whole.
func (m *Machine) unpackWill(from int, row *algo.Message) {
	if row.Kind == willGuest {
		left := min(spanOf(row), wire.MaxLease)
		m.drafts[from] = &Handoff{Session: uint64(row.Set), Guest: &Guest{Name: row.Name, LeaseEnd: m.now + left + left/50}}
	}
	w := m.drafts[from]
	switch {
	case w == nil:
	case row.Kind == willHold && row.Mode.Valid():
		r := &Request{name: nameOf(row.Name), since: m.now - spanOf(row), fence: int64(row.Set)}
		r.ticket.mode, r.more = row.Mode, &extras{guest: w.Guest, keys: []string{row.Name}}
		w.Holds = append(w.Holds, HandoffHold{ID: row.Stamp.Time, Request: r})
	case row.Kind == willEnd:
		m.drafts[from] = nil
		m.execute(from, w)
	case len(w.Holds) == 0:
	case row.Kind == willKey:
		x := w.Holds[len(w.Holds)-1].Request.more
		x.keys = append(x.keys, row.Name)
	case row.Kind == willNote:
		w.Holds[len(w.Holds)-1].Request.more.note = row.Name
	case row.Kind == willCaller:
		x := w.Holds[len(w.Holds)-1].Request.more
		x.once = &onceState{Call: windows.Call{Name: x.keys[0], Caller: uint64(row.Set)}}
	case row.Kind == willWithin:
		last := len(w.Holds) - 1
		for _, l := range slices.Backward(w.Holds[:last]) { // Only an earlier one, so that holds form no loop.
			if l.ID == uint64(row.Set) {
				w.Holds[last].Request.more.within = l.Request
				break
			}
		}
	}
}

func (m *Machine) sendQuestion(to int, survey uint64, q question) {
	kind := askEntries
	if q.waits {
		kind = askWaits
	}
	if q.prefix != "" {
		m.sendInSurvey(to, survey, algo.Message{Kind: askPrefix, Name: q.prefix})
	}
	m.sendInSurvey(to, survey, algo.Message{Kind: kind, Name: q.name, Set: algo.Set(q.upTo), Try: q.watch})
}

func (m *Machine) sendUnwatch(to int, id uint64, name string) {
	m.sendInSurvey(to, id, algo.Message{Kind: unwatch, Name: name})
}

func (m *Machine) sendAnswer(to int, survey uint64, a answer) {
	for _, e := range a.entries {
		row := algo.Message{Kind: rowEntry, Name: e.key, Mode: e.mode, Time: uint64(e.age), Set: algo.Set(e.fence)}
		row.Stamp.Node = int(e.stance)
		m.sendInSurvey(to, survey, row)
		m.sendLabel(to, survey, e.label)
	}
	for _, w := range a.waits {
		m.sendInSurvey(to, survey, algo.Message{Kind: rowWait, Name: w.key, Mode: w.mode, Set: algo.Set(w.id), Time: uint64(w.limit), Try: w.nested})
		m.sendLabel(to, survey, label{guest: w.guest})
		for _, c := range w.keeps {
			m.sendInSurvey(to, survey, algo.Message{Kind: rowKeeps, Name: c.Name, Mode: c.Mode})
		}
	}
	if a.parties != (algo.Parties{}) {
		m.sendInSurvey(to, survey, algo.Message{Kind: rowParties, Set: a.parties.Named, Time: uint64(a.parties.Basis)})
	}
	m.sendInSurvey(to, survey, algo.Message{Kind: rowEnd, Set: algo.Set(a.newest), Try: a.cut})
}

func (m *Machine) sendLabel(to int, survey uint64, l label) {
	if l.guest != "" {
		m.sendInSurvey(to, survey, algo.Message{Kind: rowGuest, Name: l.guest})
	}
	if l.note != "" {
		m.sendInSurvey(to, survey, algo.Message{Kind: rowNote, Name: l.note})
	}
}

// unpack adds a row to an answer, and reports whether it was the last.
func (a *answer) unpack(row *algo.Message) (whole bool) {
	switch {
	case row.Kind == rowEnd:
		a.cut, a.newest = a.cut || row.Try, uint64(row.Set)
		return true
	case row.Kind == rowParties:
		a.parties = algo.Parties{Named: row.Set, Basis: algo.Basis(min(row.Time, math.MaxUint8))}
	case a.cut:
	case row.Kind == rowGuest && len(a.waits) > 0:
		a.waits[len(a.waits)-1].guest = row.Name
	case row.Kind == rowGuest && len(a.entries) > 0:
		a.entries[len(a.entries)-1].guest = row.Name
	case row.Kind == rowNote && len(a.entries) > 0:
		a.entries[len(a.entries)-1].note = row.Name
	case !a.reserve(maxRows):
	case row.Kind == rowEntry && row.Stamp.Node <= int(Waits):
		a.entries = append(a.entries, entry{
			key: row.Name, mode: row.Mode, stance: EntryState(row.Stamp.Node), age: time.Duration(row.Time), fence: int64(row.Set),
		})
	case row.Kind == rowWait:
		a.waits = append(a.waits, &wait{
			id: uint64(row.Set), key: row.Name, mode: row.Mode, limit: int(min(row.Time, MaxLimit)), nested: row.Try,
		})
	case row.Kind == rowKeeps && len(a.waits) > 0:
		w := a.waits[len(a.waits)-1]
		w.keeps = append(w.keeps, algo.Claim{Name: row.Name, Mode: row.Mode})
	}
	return false
}

func (m *Machine) sendInSurvey(to int, survey uint64, msg algo.Message) {
	msg.Stamp.Time = survey
	m.links.Send(m.now, to, msg)
}
