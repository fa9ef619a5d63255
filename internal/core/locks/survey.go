package locks

import (
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxRows bounds one member's answer.
const maxRows = 4096

// A survey puts a question to every other member, and gathers the answers that come in time.
type survey struct {
	question func(member int) question
	finish   func(*survey) // Called once.
	heard    func()        // Optional. Called whenever it goes on waiting.

	id      uint64
	silent  algo.Set
	answers []answer // By member. Only those of members that are not silent are whole.
	timer   *agenda.Timer

	hastened bool // It waits only for members that cannot be holders.
	deadline wire.Time
}

// A question asks who holds and waits for name, or for any name if it is empty. With waits, it asks
// instead which waits keep others waiting, up to the ticket upTo. With watch, it asks who holds the lock of
// name, once the digest of that is not upTo.
type question struct {
	name   string
	prefix string // Of any name.
	waits  bool
	watch  bool
	upTo   uint64
}

// An answer travels as rows: one for each entry, wait, and name that a wait keeps.
type answer struct {
	entries []entry
	waits   []*wait
	rows    int
	cut     bool   // There were more rows.
	newest  uint64 // The member's newest ticket or, for a watch, the digest.
	parties algo.Parties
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
	s.deadline = m.now + patience
	m.surveys[s.id] = s
	m.ask(s)
}

func (m *Machine) endSurveyAt(s *survey, at wire.Time) {
	m.timers.Stop(s.timer)
	s.timer = m.timers.Start(at, func() { m.endSurvey(s) })
}

func (m *Machine) ask(s *survey) {
	s.silent, s.answers, s.hastened = 0, nil, false
	m.endSurveyAt(s, s.deadline)
	if m.view != nil {
		s.silent, s.answers = m.peers(), make([]answer, len(m.view.Members))
	}
	for member := range s.silent.All() {
		if q := s.question(member); m.links.SpareCapacity(member) > min(len(q.prefix), 1) { // A prefix takes a message of its own.
			m.sendQuestion(member, s.id, q)
		}
	}
	m.review(s)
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
	if q.watch {
		m.post(to, survey, q)
		return
	}
	room := min((m.links.SpareCapacity(to)-2)/3, maxRows) // A row may bring two more, with its label.
	if m.links.SpareCapacity(to) < 2 {
		return
	}
	var a answer
	if q.waits {
		a = m.waitsUpTo(q.upTo, room)
	} else {
		a = m.entries(q.name, q.prefix, min(room, MaxEntries))
		a.parties = m.parties(q.name, true)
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
	s.silent = s.silent.Without(member)
	m.review(s)
}

func (m *Machine) review(s *survey) {
	if s.silent == 0 {
		m.endSurvey(s)
	} else if s.heard != nil {
		s.heard()
	}
}
