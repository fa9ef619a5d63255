package guests

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	firstPause   = 50 * time.Millisecond  // After a round of the members that came to nothing. It doubles,
	longestPause = 2 * time.Second        // up to this.
	waitingPace  = 500 * time.Millisecond // The longest time between pings while some call waits.
	byePatience  = 500 * time.Millisecond
)

// travel is how a guest finds a host, and keeps it (G1, G3).
type travel struct {
	visits  []*visit
	current *visit // The one that takes new calls, or nil.

	seeds []string
	route []string // The seeds and the members, in the order in which they are tried.
	next  int
	first string    // Where the route is to begin, until it has.
	left  string    // The host that was last given up.
	proxy string    // The latest address at which a host answered that was not its own, or "". See fallback.
	tries int       // Visits in a row that came to nothing.
	pause wire.Time // No visit begins before this.

	lease     time.Duration
	roundTrip time.Duration
	standing  *wire.Standing
	faults    map[string]wire.Fault // Of the addresses on the route that failed when they were last tried.
	detail    string                // Why the last host that spoke cannot grant.
	lookup    string                // Why Join does not resolve.
}

// Discover replaces the addresses that Join stands for. Problem says why it may lack some.
func (g *Guest) Discover(seeds []string, problem string) {
	if g.lookup = problem; !slices.Equal(seeds, g.seeds) {
		g.seeds = seeds
		g.plan()
	}
}

func (g *Guest) learn(view *wire.View) {
	if old := g.standing.View; view != nil && (old == nil || old.Cluster != view.Cluster || old.Epoch < view.Epoch) {
		g.meter.Views++
		g.standing = &wire.Standing{View: view, Term: 1, Notice: g.standing.Notice}
		g.plan()
	}
}

// plan draws a route at random, so that guests spread over the members.
func (g *Guest) plan() {
	g.route = slices.Clone(g.seeds)
	for _, m := range g.members() {
		if !slices.Contains(g.route, m.Addr) {
			g.route = append(g.route, m.Addr)
		}
	}
	g.cfg.Rand.Shuffle(len(g.route), func(i, j int) { g.route[i], g.route[j] = g.route[j], g.route[i] })
	for addr := range g.faults {
		if !slices.Contains(g.route, addr) {
			delete(g.faults, addr)
		}
	}
}

func (g *Guest) members() []wire.Member {
	if g.standing.View == nil {
		return nil
	}
	return g.standing.View.Members
}

// nextStop returns the next address of the route, and avoids one that has just failed if there is another.
func (g *Guest) nextStop(avoid string) string {
	if i := slices.Index(g.route, g.first); i >= 0 {
		g.next, g.first = i, ""
	} else if g.next++; g.route[g.next%len(g.route)] == avoid {
		g.next++
	}
	return g.route[g.next%len(g.route)]
}

// missed notes that the current visit has been given up.
func (g *Guest) missed() {
	if g.tries++; g.tries%max(len(g.route), 2) == 0 {
		pause := min(firstPause<<min(g.tries/max(len(g.route), 2)-1, 8), longestPause, g.lease/2)
		g.pause = g.now + pause/2 + time.Duration(g.cfg.Rand.Int64N(int64(pause/2)))
	}
}

// arrived notes a visit whose host can grant.
func (g *Guest) arrived(v *visit) {
	if g.current == nil || g.current != v && !g.current.begun {
		if g.current != nil {
			g.retire(g.current)
		}
		g.current, g.unpark = v, true
	}
	if g.current == v {
		g.tries, g.pause = 0, 0
	}
}

// Settle does whatever is due, and returns when that will next be so.
func (g *Guest) Settle() wire.Time {
	deadline := wire.Never
	if v := g.current; v != nil && (g.now >= v.trusted || g.closeBy != wire.Never) {
		g.retire(v)
	}
	for i := len(g.visits) - 1; i >= 0; i-- {
		g.review(g.visits[i])
	}
	if g.current == nil && g.closeBy == wire.Never && len(g.route) > 0 {
		if g.now >= g.pause {
			g.setOut()
		} else {
			deadline = g.pause
		}
	}
	g.dispatch()
	for _, v := range g.visits {
		if l := v.line; l != nil && g.hasAsk(v) {
			g.cfg.Network.Wake(l)
		}
		deadline = min(deadline, g.deadline(v))
	}
	if notice := g.notice(); notice != g.standing.Notice {
		g.standing = &wire.Standing{View: g.standing.View, Term: 1, Notice: notice}
	}
	return min(deadline, g.timers.Next())
}

// setOut begins a visit. After each round that came to nothing it stays longer with a host that cannot grant, to
// spare a cluster that is in trouble.
func (g *Guest) setOut() {
	patience := max(g.lease/2, time.Second)
	v := &visit{id: max(g.cfg.Rand.Uint64(), 1), host: g.nextStop(g.left), errands: map[uint64]*errand{}}
	v.trusted = g.now + patience<<min(g.tries/len(g.route), 3)
	g.visits, g.current, g.unpark = append(g.visits, v), v, true
	g.dial(v, v.host, patience)
	if g.tries > len(g.route) { // The proxy may lead only to a member that cannot grant.
		g.cancelFallback(v)
	}
}

// review keeps a visit's line alive, or ends the visit once nothing needs it.
func (g *Guest) review(v *visit) {
	if l := v.line; l != nil && g.now >= l.silent {
		g.cfg.Marks.Hit("guests: a host is silent")
		g.retire(v)
		g.Broke(l, wire.Fault{Detail: "no answer"})
	}
	if g.now >= v.fallback.deadline() {
		g.openFallback(v)
	}
	needed := v == g.current || v.holds > 0
	switch l := v.line; {
	case v.holds > 0 && g.closeBy != wire.Never && g.meter.Held == 0 && g.now >= g.closeBy:
		g.drop(v) // Holders that were evicted have not let go.
	case l == nil && !needed, l != nil && !needed && !l.greeted && !v.begun:
		g.drop(v)
	case l == nil && g.now < v.retry:
	case l == nil && v.misses%2 == 1: // It may have been bequeathed.
		g.dial(v, g.possibleHeir(v), g.lease/4)
	case l == nil:
		g.dial(v, v.host, g.lease/4)
	case !needed && !v.leaving:
		g.vacate(v)
		v.leaving, l.ping, l.silent = true, true, g.now+min(g.lease/4, byePatience)
	case !v.leaving && l.heard && g.now >= l.pinged+g.pace(v):
		l.ping, l.pinged = true, g.now
		l.silent = min(l.silent, g.now+min(g.lease/4, time.Second+4*g.roundTrip))
	}
}

// possibleHeir returns each address in turn, other than that of a visit's host, at which its session may now be.
func (g *Guest) possibleHeir(v *visit) string {
	others := slices.DeleteFunc(slices.Clone(g.route), func(addr string) bool {
		return addr == v.host || slices.Contains(g.proxies(), addr)
	})
	if len(others) == 0 {
		return v.host
	}
	return others[v.misses/2%len(others)]
}

// pace is the time between pings.
func (g *Guest) pace(v *visit) time.Duration {
	if v == g.current && g.meter.Waiting > 0 {
		return min(g.lease/6, waitingPace)
	}
	return g.lease / 6
}

func (g *Guest) deadline(v *visit) wire.Time {
	at := v.fallback.deadline()
	if v.holds > 0 {
		at = min(at, v.notice)
		if g.now < g.closeBy {
			at = min(at, g.closeBy)
		}
	}
	if v == g.current {
		at = min(at, v.trusted)
	}
	switch l := v.line; {
	case l == nil:
		return min(at, v.retry)
	case v.leaving || !l.heard:
		return min(at, l.silent)
	}
	return min(at, v.line.silent, v.line.pinged+g.pace(v))
}

// dispatch sends the parked waits to the current host, or fails them if no member will be one.
func (g *Guest) dispatch() {
	denial := g.Denial()
	if !g.unpark && denial == "" {
		return
	}
	waits := g.parked
	g.parked, g.unpark = nil, false
	for _, e := range waits {
		if e.place == nil {
			continue
		}
		blocked := g.blocked(e)
		switch name, reentered := e.reentered(); {
		case blocked && e.Try:
			g.fail(e, locks.Snapshot{State: locks.Refused})
		case reentered:
			g.fail(e, locks.Snapshot{State: locks.Deadlock, Awaited: name, Cycle: []locks.Link{{Keeps: name, Wants: name}}})
		case denial != "":
			g.fail(e, locks.Snapshot{State: locks.Denied, Why: denial})
		case !blocked && e.nest() != nil:
			g.assign(e, e.nest())
		case blocked || g.current == nil:
			g.parked = append(g.parked, e)
		default:
			g.assign(e, g.current)
		}
	}
}

// Denial returns why this guest is turned away, if it is by every member that answers.
func (g *Guest) Denial() (why string) {
	if len(g.faults) < len(g.route) {
		return ""
	}
	for _, addr := range g.route {
		if f := g.faults[addr]; f.Refusal() {
			why = fmt.Sprintf("the member at %s turns this guest away: %s", addr, f.Detail)
		}
	}
	return why
}

func (g *Guest) notice() wire.Time {
	if g.current == nil {
		return 0
	}
	return g.current.notice
}

// CanGrant reports whether the guest has a host that can.
func (g *Guest) CanGrant() bool { return g.now < g.notice() && g.standing.View != nil }

// Lease returns the lease of the members, as far as it is known.
func (g *Guest) Lease() time.Duration { return g.lease }

// Standing returns the members, and how long the current host has promised. No request has its Term.
func (g *Guest) Standing() *wire.Standing { return g.standing }

// Report describes the guest's contact with the members to people.
func (g *Guest) Report() (r wire.Report) {
	for _, addr := range slices.Sorted(slices.Values(g.route)) {
		p := wire.PeerReport{Addr: addr, Problem: g.faults[addr].Detail}
		if i := slices.IndexFunc(g.members(), func(m wire.Member) bool { return m.Addr == addr }); i >= 0 {
			p.Name, p.Member = g.members()[i].Name, true
		}
		if v := g.current; v != nil && v.line != nil && v.line.heard && v.line.Addr == addr {
			p.Heard, p.Leased, p.RoundTrip = true, g.CanGrant(), g.roundTrip
		} else if p.Problem != "" && r.Why == "" {
			r.Why = fmt.Sprintf("this guest reaches no member (%s: %s); check Join", addr, p.Problem)
		}
		r.Peers = append(r.Peers, p)
	}
	switch {
	case g.CanGrant():
		r.Why = ""
	case g.Denial() != "":
		r.Why = g.Denial()
	case g.detail != "" && len(g.faults) < len(g.route):
		r.Why = "this guest's host cannot grant: " + g.detail
	default:
		r.Why = cmp.Or(g.lookup, r.Why, "this guest is connecting to a member")
	}
	return r
}
