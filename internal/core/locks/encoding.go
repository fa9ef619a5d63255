package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// The node's own messages travel among the algorithm's, packed into the same fields. Only this file
// knows how, and all of it is part of the wire format. They do not move the Lamport clock, and are
// neither traced nor counted. One of an unknown kind is ignored.
const (
	askEntries  algo.Kind = iota + 32 // A question.
	askWaits                          // A question.
	rowEntry                          // An entry of an answer.
	rowWait                           // A wait of an answer.
	rowKeeps                          // What the latest wait keeps.
	rowEnd                            // The rest of an answer.
	windowOpen                        // A bulletin.
	windowEnded                       // A bulletin.
)

// handleOwn unpacks one of the node's own messages, and passes it on. Stamp.Time names a survey.
func (m *Machine) handleOwn(from int, msg *algo.Message) {
	switch msg.Kind {
	case askEntries, askWaits:
		m.reply(from, msg.Stamp.Time, question{waits: msg.Kind == askWaits, name: msg.Name, upTo: uint64(msg.Set)})
	case rowEntry, rowWait, rowKeeps, rowEnd:
		if s := m.awaiting(from, msg.Stamp.Time); s != nil && s.answers[from].unpack(msg) {
			m.answered(s, from)
		}
	case windowOpen, windowEnded:
		span := time.Duration(min(msg.Time, uint64(wire.Never/4)))
		m.onBulletin(from, bulletin{key: msg.Name, fence: int64(msg.Set), ended: msg.Kind == windowEnded, span: span})
	}
}

func (m *Machine) sendQuestion(to int, survey uint64, q question) {
	kind := askEntries
	if q.waits {
		kind = askWaits
	}
	m.sendInSurvey(to, survey, algo.Message{Kind: kind, Name: q.name, Set: algo.Set(q.upTo)})
}

func (m *Machine) sendAnswer(to int, survey uint64, a answer) {
	for _, e := range a.entries {
		row := algo.Message{Kind: rowEntry, Name: e.key, Mode: e.mode, Time: uint64(e.age), Set: algo.Set(e.fence)}
		row.Stamp.Node = int(e.stance)
		m.sendInSurvey(to, survey, row)
	}
	for _, w := range a.waits {
		m.sendInSurvey(to, survey, algo.Message{Kind: rowWait, Name: w.key, Mode: w.mode, Set: algo.Set(w.id), Time: uint64(w.limit), Try: w.nested})
		for _, c := range w.keeps {
			m.sendInSurvey(to, survey, algo.Message{Kind: rowKeeps, Name: c.Name, Mode: c.Mode})
		}
	}
	m.sendInSurvey(to, survey, algo.Message{Kind: rowEnd, Set: algo.Set(a.newest), Try: a.cut})
}

// unpack adds a row to an answer, and reports whether it was the last.
func (a *answer) unpack(row *algo.Message) (whole bool) {
	switch {
	case row.Kind == rowEnd:
		a.cut, a.newest = a.cut || row.Try, uint64(row.Set)
		return true
	case !a.reserve(maxRows):
	case row.Kind == rowEntry && row.Stamp.Node <= int(Waits):
		a.entries = append(a.entries, entry{
			key: row.Name, mode: row.Mode, stance: Stance(row.Stamp.Node), age: time.Duration(row.Time), fence: int64(row.Set),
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

func (m *Machine) sendBulletin(to int, b bulletin) {
	kind := windowOpen
	if b.ended {
		kind = windowEnded
	}
	m.links.Send(m.now, to, algo.Message{Kind: kind, Name: b.key, Set: algo.Set(b.fence), Time: uint64(b.span)})
}
