package locks

import (
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// The node's own messages: questions, and the rows of their answers. The numbers are part of the
// wire format. Stamp.Time names the survey, and the other fields mean what is said here. They take
// no part in locking, so they do not move the Lamport clock and are neither traced nor counted.
// One of an unknown kind is ignored.
const (
	askEntries algo.Kind = iota + 32 // Who holds and waits for Name, or for any name if it is empty?
	askWaits                         // Which of your waits, up to ticket Set, keep others waiting?
	rowEntry                         // See entryRow.
	rowWait                          // See waitRow.
	rowKeeps                         // The latest wait keeps the key Name taken, in Mode.
	rowEnd                           // Set is the newest ticket. Try says that rows were left out.
)

// maxRows bounds one member's answer.
const maxRows = 4096

// A survey puts a question to every other member, and gathers the answers that come in time.
type survey struct {
	question func(member int) algo.Message
	finish   func(*survey) // Called once.

	id      uint64
	silent  algo.Set
	answers []answer // By member. Only those of members that are not silent are whole.
	timer   *timer
}

type answer struct {
	rows   []algo.Message
	cut    bool // There were more rows.
	newest uint64
}

// add appends a row if the answer has room for one, and reports whether it had.
func (a *answer) add(row algo.Message, room int) bool {
	if len(a.rows) >= room {
		a.cut = true
		return false
	}
	a.rows = append(a.rows, row)
	return true
}

func (m *Machine) startSurvey(s *survey, patience time.Duration) {
	m.serial++
	s.id = m.serial
	s.timer = m.timers.start(m.now+patience, func() { m.endSurvey(s) })
	m.surveys[s.id] = s
	m.ask(s)
}

func (m *Machine) ask(s *survey) {
	s.silent, s.answers = 0, nil
	if m.view != nil {
		s.silent, s.answers = m.peers(), make([]answer, len(m.view.Members))
	}
	for member := range s.silent.All() {
		if m.links.Room(member) > 0 {
			m.tell(member, s.id, s.question(member))
		}
	}
	if s.silent == 0 {
		m.endSurvey(s)
	}
}

// askAgain moves the surveys to a new view.
func (m *Machine) askAgain() {
	for _, id := range slices.Sorted(maps.Keys(m.surveys)) {
		m.cfg.Marks.Hit("locks: a survey starts again in a new view")
		m.ask(m.surveys[id])
	}
}

func (m *Machine) endSurvey(s *survey) {
	delete(m.surveys, s.id)
	m.timers.stop(s.timer)
	s.finish(s)
}

// onSurvey handles one of the node's own messages.
func (m *Machine) onSurvey(from int, msg *algo.Message) {
	switch msg.Kind {
	case askEntries, askWaits:
		m.reply(from, msg)
	case rowEntry, rowWait, rowKeeps, rowEnd:
		m.gather(from, msg)
	}
}

// reply answers as much of a question as fits: lock messages must never overflow because of it.
func (m *Machine) reply(to int, question *algo.Message) {
	room := min(m.links.Room(to)-1, maxRows)
	if room < 0 {
		return
	}
	var a answer
	if question.Kind == askEntries {
		a = m.entries(question.Name, min(room, MaxEntries))
	} else {
		a = m.waitsUpTo(uint64(question.Set), room)
	}
	for _, row := range a.rows {
		m.tell(to, question.Stamp.Time, row)
	}
	m.tell(to, question.Stamp.Time, algo.Message{Kind: rowEnd, Set: algo.Set(m.serial), Try: a.cut})
}

func (m *Machine) gather(from int, row *algo.Message) {
	s := m.surveys[row.Stamp.Time]
	if s == nil || !s.silent.Has(from) {
		m.cfg.Marks.Hit("locks: an answer comes after its survey has ended")
		return
	}
	a := &s.answers[from]
	if row.Kind != rowEnd {
		a.add(*row, maxRows)
		return
	}
	a.cut, a.newest = a.cut || row.Try, uint64(row.Set)
	if s.silent = s.silent.Without(from); s.silent == 0 {
		m.endSurvey(s)
	}
}

func (m *Machine) tell(to int, survey uint64, msg algo.Message) {
	msg.Stamp.Time = survey
	m.links.Send(m.now, to, msg)
}
