package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A promise that is too long gives two holders only if several faults follow at just the right times. So the two ends
// of a line are checked against each other, in true time, whenever one is made or taken over.

// receiveAsk demands that whoever resumes a session keeps its names for as long as its guest was promised.
func (l *line) receiveAsk(a guests.Ask) {
	w := l.host.w
	if l.host.core.Guests.Receive(&l.seat, a); a.Hello == nil {
		return
	}
	l.session = a.Hello.Session
	if until, _, ok := l.seat.Backing(); ok && l.host.when(until) < w.promises[l.session] {
		w.fail("backing", "%s keeps the names of %s until %v, though it was promised %v", l.host.name, l.guest.name, l.host.when(until), w.promises[l.session])
	}
}

// checkPromise demands that a host promises nothing beyond its own notice, and leaves a promise that is still open only
// to an heir whose lease has been seen to outlast it.
func (l *line) checkPromise(news guests.News) {
	p, w := l.host, l.host.w
	if news.Certain > 0 && news.Clock+news.Certain > p.core.Standing().Notice {
		w.fail("backing", "%s promises %s more than its own lease", p.name, l.guest.name)
	}
	if news.Farewell != guests.Moved || !p.core.Guests.Done() {
		return
	}
	if heir := w.net.owners[news.Detail]; heir != nil && w.promises[l.session] > max(w.now+time.Microsecond, heir.leasedTill) {
		w.fail("backing", "%s leaves %s to %s, whose lease ends before the promise", p.name, l.guest.name, heir.name)
	}
}

// receiveNews demands that a guest counts on no more than its host stood for when it sent the news: on those holds,
// and until a tenth of a lease before it would free their names.
func (l *line) receiveNews(news guests.News, term uint64, until wire.Time, fences []int64) {
	p := l.guest
	before := map[*call]wire.Time{}
	for _, c := range p.calls {
		before[c] = p.guest.Certain(&c.Request)
	}
	p.guest.Receive(l.Line, news)
	for _, c := range p.calls {
		certain := p.guest.Certain(&c.Request)
		switch {
		case before[c] == 0 || certain <= before[c]:
		case !slices.Contains(fences, c.Fence()):
			p.w.fail("backing", "%s counts on %v for longer, though %s has ended it", p.name, c, l.host.name)
		case p.when(certain) > l.host.when(until-news.Lease/10):
			p.w.fail("backing", "%s counts on %v until %v, but %s keeps it only until %v", p.name, c, p.when(certain), l.host.name, l.host.when(until))
		default:
			p.w.promises[l.session] = l.host.when(until)
			c.keeper, c.term = l.host, term
		}
	}
}
