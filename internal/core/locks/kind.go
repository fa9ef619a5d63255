package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// A kind is the state and the logic of one request for more than a plain lock. It queues the tickets that the request needs,
// and ends the wait by calling waits.grant or waits.fail. From the grant on, all kinds are alike: the hold consists of the
// tickets that the request has at that moment.
//
// The kinds are multiLock, semaphore, readTry, onceCall and inheritedHold. Each embeds a kindBase.
type kind interface {
	// start queues the first ticket. It is called again, with no tickets left, if the lease ends while that ticket is
	// admitted and the request still waits. So a kind that keeps admitted tickets while it waits must keep the first.
	start()
	// admitted is called when one of the tickets has become a holder. The node can grant during the call.
	admitted(t *ticket)
	// refused is called when the try of one of the tickets has failed. A kind that tries must then remove that ticket
	// or fail the request, or else the ticket tries again.
	refused(t *ticket)
	// failed is called when the wait ends without a grant, before the tickets are removed.
	failed()
	// awaitedTicket returns the queued ticket that stands for the request's wait in a search for deadlocks.
	awaitedTicket() *ticket
	// keptTickets returns the tickets that stay admitted, once they are, for as long as the request waits.
	keptTickets() []*ticket
	// extraTickets returns the request's tickets other than Request.ticket.
	extraTickets() *kindBase
}

// A kindBase has the tickets of a request other than Request.ticket, oldest first. It gives a kind default methods for the
// events that the kind does not care about.
type kindBase struct{ tickets []*ticket }

func (p *kindBase) extraTickets() *kindBase { return p }
func (*kindBase) refused(*ticket)           {}
func (*kindBase) keptTickets() []*ticket    { return nil }
func (*kindBase) failed()                   {}

// add queues another exclusive ticket for r.
func (p *kindBase) add(tb *table, r *Request, key string, try bool) {
	t := new(ticket)
	p.tickets = append(p.tickets, t)
	tb.enqueue(t, r, key, algo.Exclusive, try)
}

// keepOnly removes all of the tickets but the given ones.
func (p *kindBase) keepOnly(tb *table, keep ...*ticket) {
	for _, t := range p.tickets {
		if !slices.Contains(keep, t) {
			tb.remove(t)
		}
	}
	p.tickets = keep
}

func (p *kindBase) last() *ticket { return p.tickets[len(p.tickets)-1] }
