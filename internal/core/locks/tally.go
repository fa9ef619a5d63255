package locks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/shares"
	"github.com/peerlock/peerlock/internal/wire"
)

// A tally sums up the locks that a scan has read. Its size does not grow with their number.
type tally struct {
	prefix   string
	totals   TotalsItem
	rankings [NumRankings]ranking
	guests   map[*Guest]*GuestItem

	shares     []*ShareItem
	shareIndex map[sharer]*ShareItem
	truncated  bool // truncated is true if a sharer has been left out.
}

// A sharer is a node that calls Share for a name. Its guest is nil if it is this node.
type sharer struct {
	name  string
	guest *Guest
}

func newTally(prefix string) tally {
	return tally{prefix: prefix, guests: map[*Guest]*GuestItem{}, shareIndex: map[sharer]*ShareItem{}}
}

func (s *tally) add(l *lock) {
	name, role, _ := ParseKey(l.key)
	matches := strings.HasPrefix(name, s.prefix)
	for t, state := range l.entries() {
		s.countForGuest(t, state)
		if matches {
			s.addMatch(Subject{Name: name, Semaphore: role != Plain}, t, state)
		}
	}
}

// countForGuest counts a request once, however many names it has.
func (s *tally) countForGuest(t *ticket, state EntryState) {
	r := t.request
	holds, waits := state == Holds && t == r.firstTicket(), state == Waits
	if r.guest() == nil || !holds && !waits {
		return
	}
	item := s.guests[r.guest()]
	if item == nil {
		item = &GuestItem{}
		s.guests[r.guest()] = item
	}
	if holds {
		item.Held++
	} else {
		item.Waiting++
	}
}

// addMatch adds a request for a name with the prefix. Elections and shares last for ever, so they are kept out of the
// longest holds and waits. A search within a share still finds its parts there.
func (s *tally) addMatch(subject Subject, t *ticket, state EntryState) {
	r, ranking := t.request, LongestHolds
	if state == Waits {
		ranking = LongestWaits
		s.totals.MatchingWaits++
	} else {
		s.totals.MatchingHolds++
	}
	if r.purpose() == wire.ForLead {
		ranking = Elections
	}
	if share, ok := s.addToShare(subject.Name, t, state); !ok || len(s.prefix) > len(share) {
		s.rankings[ranking].offer(subject, r.since)
	}
}

// addToShare adds a request if it is for a part of a share or for its registry, and returns the name of that share.
func (s *tally) addToShare(name string, t *ticket, state EntryState) (share string, ok bool) {
	r := t.request
	if slash := strings.LastIndexByte(name, '/'); slash >= 0 && r.purpose() == wire.ForShare {
		part, err := strconv.Atoi(name[slash+1:])
		if item := s.share(name[:slash], r); err == nil && state == Holds {
			item.addPart(part)
		}
		return name[:slash], true
	}
	if share, ok = strings.CutSuffix(name, shares.RegistrySuffix); !ok || t.mode != algo.Shared {
		return "", false
	}
	if count := shares.CountIn(r.note()); count > 0 {
		item := s.share(share, r)
		item.Count = max(item.Count, count)
	}
	return share, true
}

// share returns the item for a share and the node that made a request.
func (s *tally) share(name string, r *Request) *ShareItem {
	key := sharer{name, r.guest()}
	if item := s.shareIndex[key]; item != nil {
		return item
	}
	item := &ShareItem{Name: name, Guest: r.guestName()}
	if len(s.shares) == MaxShareItems {
		s.truncated = true
	} else {
		s.shares, s.shareIndex[key] = append(s.shares, item), item
	}
	return item
}

func (m *ShareItem) addPart(part int) {
	m.Held++
	if at, _ := slices.BinarySearch(m.Parts, part); at < MaxPartsShown && part >= 0 && part < shares.MaxParts {
		m.Parts = slices.Insert(firstOf(m.Parts, MaxPartsShown-1), at, part)
	}
}

// answer completes the tally with what the member has besides its table.
func (s *tally) answer(e *env, cycles *cycleLog) queries.Answer {
	a := queries.Answer{Truncated: s.truncated}
	var guests []GuestItem
	if around := e.cfg.Surroundings; around != nil {
		guests = s.busiestGuests(around)
		for _, h := range around.PoorlyHeard() {
			a.Items = append(a.Items, h)
		}
	}
	s.totals.Held, s.totals.Waiting = e.meter.Held, e.meter.Waiting
	a.Items = append(a.Items, s.totals)
	for _, c := range cycles.recent(e.now, s.prefix) {
		a.Items = append(a.Items, c)
	}
	for kind, r := range s.rankings {
		a.Truncated = a.Truncated || r.overflowed
		for _, entry := range r.entries {
			a.Items = append(a.Items, RankedItem{Subject: entry.Subject, Ranking: Ranking(kind), Age: e.now - entry.since})
		}
	}
	for _, item := range s.shares {
		a.Items = append(a.Items, *item)
	}
	for _, item := range guests {
		a.Items = append(a.Items, item)
	}
	return a
}

// busiestGuests counts all guests, and returns the first MaxGuestItems of them.
func (s *tally) busiestGuests(around Surroundings) (busiest []GuestItem) {
	for g := range around.Guests() {
		s.totals.Guests++
		item := GuestItem{Name: g.Name}
		if counted := s.guests[g]; counted != nil {
			item.Held, item.Waiting = counted.Held, counted.Waiting
		}
		if at, _ := slices.BinarySearchFunc(busiest, item, busierFirst); at < MaxGuestItems {
			busiest = slices.Insert(firstOf(busiest, MaxGuestItems-1), at, item)
		}
	}
	return busiest
}

func busierFirst(a, b GuestItem) int {
	return cmp.Or(cmp.Compare(b.Held+b.Waiting, a.Held+a.Waiting), cmp.Compare(a.Name, b.Name))
}
