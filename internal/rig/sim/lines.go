package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A line is a guest's connection to a member. It keeps the order of messages until it breaks, and then loses them.
type line struct {
	*guests.Line
	seat        guests.Seat
	guest, host *process      // The host is nil until it has been reached.
	relay       *process      // The member that copies the line to its host, or nil.
	up, down    time.Duration // When the latest message each way arrives.
	asks, news  []func()      // Those on their way.
	session     uint64
	broken      bool
}

// reaches reports whether a guest and a member can exchange packets.
func (n *node) reaches(member *node) bool { return n.w.now >= n.away && n.w.net.links(n.near, member) }

func (p *process) line(l *guests.Line) *line {
	return p.lines[slices.IndexFunc(p.lines, func(other *line) bool { return other.Line == l })]
}

// Open, Wake and HangUp are a guests.Network.
func (p *process) Open(to *guests.Line) {
	w, l := p.w, &line{Line: to, guest: p}
	p.lines = append(p.lines, l)
	p.later(2*w.latency, func() {
		switch n, refused := p.answerer(l.Addr); {
		case refused:
			l.tellGuest()
		case l.broken || n == nil || !p.reaches(n) || n.proc == nil && w.dark:
		case n.proc == nil:
			l.tellGuest()
		default:
			l.host = n.proc
			l.host.lines = append(l.host.lines, l)
			l.seat.Wake = func() { l.host.later(0, l.sendNews) }
			l.sendAsks()
		}
	})
}

func (p *process) Wake(l *guests.Line) { p.later(0, p.line(l).sendAsks) }

func (p *process) HangUp(to *guests.Line) {
	l := p.line(to)
	p.lines = slices.DeleteFunc(p.lines, func(other *line) bool { return other == l })
	if l.passes() {
		l.tellHost()
	}
	l.broken = true
}

// passes reports whether a message gets through. If not, the line is broken, and its ends may or may not learn of it.
func (l *line) passes() bool {
	w := l.guest.w
	switch {
	case l.broken || l.host == nil:
	case !l.linked():
		l.broken = true
	case w.oneIn(w.storm.resets):
		l.reset()
	}
	return !l.broken && l.host != nil
}

func (l *line) reset() {
	l.broken = true
	l.tellGuest()
	if l.host != nil && l.guest.w.oneIn(2) {
		l.tellHost()
	}
}

func (l *line) tellGuest() {
	l.toGuest(func() { l.guest.guest.Broke(l.Line, wire.Fault{Detail: "the connection broke"}) })
}

func (l *line) tellHost() { l.toHost(func() { l.host.core.Guests.Hangup(&l.seat) }) }

// post has a message arrive in its turn, even if its receiver is paused meanwhile.
func (p *process) post(queue *[]func(), at *time.Duration, input func()) {
	*queue, *at = append(*queue, input), max(*at, p.w.now+p.w.delay())
	p.later(*at-p.w.now, func() {
		next := (*queue)[0]
		*queue = (*queue)[1:]
		p.stepLocks(next)
	})
}

func (l *line) toGuest(input func()) { l.guest.post(&l.news, &l.down, input) }

func (l *line) toHost(input func()) { l.host.post(&l.asks, &l.up, input) }

func (l *line) sendAsks() {
	if l.host == nil {
		return
	}
	l.guest.stepLocks(func() {
		for a, ok := l.guest.guest.Pull(l.Line); ok; a, ok = l.guest.guest.Pull(l.Line) {
			if l.guest.w.encode {
				a = must(codec.ToAsk(codec.FromAsk(a)))
			}
			if a = l.route(a); l.passes() {
				l.toHost(func() { l.receiveAsk(a) })
			}
		}
	})
}

func (l *line) sendNews() {
	l.host.stepLocks(func() {
		news, ok := l.host.core.Guests.Pull(&l.seat)
		if ok && l.host.w.encode {
			news = must(codec.ToNews(codec.FromNews(news)))
		}
		if l.checkPromise(news); ok && l.passes() {
			until, fences, _ := l.seat.Backing()
			term := l.host.standing.Term
			l.toGuest(func() { l.receiveNews(news, term, until, fences) })
		}
	})
}

// closeLines is what the kernel does for a process that ends.
func (p *process) closeLines() {
	for _, l := range p.lines {
		switch {
		case !l.passes() || p.w.dark && !p.closing:
		case l.guest == p:
			l.tellHost()
		default:
			l.tellGuest()
		}
		l.broken = true
	}
}
