package guests

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Seat is a host's end of a line.
type Seat struct {
	Wake func() // Says that Pull may have something. It is called from inside the machine.

	session  *session
	echo     wire.Time
	owed     bool
	view     wire.ViewID // The last that was sent.
	farewell *News
	over     bool
}

// Hangup reports that a line has broken. Its session may be resumed (G3).
func (h *Host) Hangup(seat *Seat) {
	if s := seat.session; s != nil {
		s.seat = nil
	}
	seat.session, seat.over = nil, true
}

// dismiss ends the session's line, if it has one.
func (s *session) dismiss(farewell News) {
	if s.seat != nil {
		s.seat.dismiss(farewell)
		s.seat = nil
	}
}

func (seat *Seat) dismiss(farewell News) {
	seat.session, seat.farewell, seat.over = nil, &farewell, true
	seat.Wake()
}

// Pull returns the next News for a line, if there is any.
func (h *Host) Pull(seat *Seat) (News, bool) {
	if farewell := seat.farewell; farewell != nil {
		seat.farewell, farewell.Lease = nil, h.locks.Lease()
		return *farewell, true
	}
	s := seat.session
	if s == nil || h.phase >= bequeathing || !seat.owed && len(s.dirty) == 0 {
		return News{}, false
	}
	news := News{Echo: seat.echo, Lease: h.locks.Lease(), Clock: h.now}
	for long := false; len(s.dirty) > 0 && len(news.Updates) < cmp.Or(h.cfg.Items, MaxItems) && !long; s.dirty = s.dirty[1:] {
		c := s.dirty[0]
		switch c.dirty = false; {
		case c.session == nil:
		case c.request != nil:
			u := Update{ID: c.id, Snapshot: c.request.Snapshot()}
			news.Updates, long = append(news.Updates, u), u.Cycle != nil
		case c.query.Report() != nil:
			news.Updates, long = append(news.Updates, Update{ID: c.id, Report: c.query.Report()}), true
		}
	}
	standing := h.locks.Standing()
	if seat.owed = len(s.dirty) > 0; seat.owed { // No promise may overtake the news of a loss.
		seat.Wake()
		return news, true
	}
	if standing == nil {
		return news, true
	}
	if seat.view != standing.View.ViewID {
		news.View, news.Host, seat.view = standing.View, h.addr(), standing.View.ViewID
	}
	// G2. A promise stays short of a healthy lease, so that an heir's will outlast it.
	news.Certain = min(standing.Notice-h.now, news.Lease*7/10)
	s.LeaseEnd = max(s.LeaseEnd, s.heard+news.Certain+news.Lease/10)
	return news, true
}

// Backing is for checkers. It returns until when the host keeps the names of a line's session, and the fences of
// its valid holds. The last result is false if the line has no session.
func (seat *Seat) Backing() (until wire.Time, fences []int64, ok bool) {
	if seat.session == nil {
		return 0, nil, false
	}
	for c := range seat.session.all {
		if c.granted() && c.request.State() == locks.Held {
			fences = append(fences, c.request.Fence())
		}
	}
	return seat.session.LeaseEnd, fences, true
}
