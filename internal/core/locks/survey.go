package locks

import (
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
)

// maxRows bounds one member's answer.
const maxRows = 4096

// A survey puts a question to every other member, and gathers the answers that come in time.
type survey struct {
	question func(member int) question
	finish   func(*survey) // Called once.

	id      uint64
	silent  algo.Set
	answers []answer // By member. Only those of members that are not silent are whole.
	timer   *agenda.Timer
}

// A question asks who holds and waits for name, or for any name if it is empty. With waits, it asks
// instead which waits keep others waiting, up to the ticket upTo.
type question struct {
	name  string
	waits bool
	upTo  uint64
}

// An answer travels as rows: one for each entry, wait, and name that a wait keeps.
type answer struct {
	entries []entry
	waits   []*wait
	rows    int
	cut     bool   // There were more rows.
	newest  uint64 // The member's newest ticket.
}

// reserve counts one more row if the answer has room for it, and reports whether it had.
func (a *answer) reserve(room int) bool {
	if a.rows >= room {
		a.cut = true
		return false
	}
	a.rows++
	return true
}

func (m *Machine) startSurvey(s *survey, patience time.Duration) {
	m.serial++
	s.id = m.serial
	s.timer = m.timers.Start(m.now+patience, func() { m.endSurvey(s) })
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
			m.sendQuestion(member, s.id, s.question(member))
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
	m.timers.Stop(s.timer)
	s.finish(s)
}

// reply answers as much of a question as fits: lock messages must never overflow because of it.
func (m *Machine) reply(to int, survey uint64, q question) {
	room := min((m.links.Room(to)-1)/3, maxRows) // A row may bring two more, with its label.
	if m.links.Room(to) == 0 {
		return
	}
	var a answer
	if q.waits {
		a = m.waitsUpTo(q.upTo, room)
	} else {
		a = m.entries(q.name, min(room, MaxEntries))
	}
	a.newest = m.serial
	m.sendAnswer(to, survey, a)
}

// awaiting returns the survey with that id, if it still lacks the member's answer.
func (m *Machine) awaiting(member int, id uint64) *survey {
	if s := m.surveys[id]; s != nil && s.silent.Has(member) {
		return s
	}
	m.cfg.Marks.Hit("locks: an answer comes after its survey has ended")
	return nil
}

func (m *Machine) answered(s *survey, member int) {
	if s.silent = s.silent.Without(member); s.silent == 0 {
		m.endSurvey(s)
	}
}
