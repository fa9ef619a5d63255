package guests

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A guest may reach the members only through a proxy: a balancer, a Service, or any other address that is not a
// member's own. It learns so when a host answers at an address other than its own. From then on, when it dials a
// member and is not connected at once, it dials the proxy too. The first line to connect carries the session, and
// whichever member is behind the proxy relays it to its host (G6).

// A fallback is the line through the proxy that a visit may open while its own line has yet to connect.
type fallback struct {
	allowed  bool
	tried    bool
	due      wire.Time     // When to open it, if it is allowed and not open.
	patience time.Duration // How long it has to bring an answer.
	line     *Line         // Nil while it is not open.
}

// deadline returns when the fallback is next to be opened.
func (f *fallback) deadline() wire.Time {
	if !f.allowed || f.line != nil {
		return wire.Never
	}
	return f.due
}

// headStart is how long a member's own address has before the proxy is dialled, and the pause between such dials.
func (g *Guest) headStart() time.Duration { return g.lease / 40 }

// dial opens a visit's line to an address, and allows a fallback if the guest knows a proxy.
func (g *Guest) dial(v *visit, addr string, patience time.Duration) {
	g.open(v, addr, patience)
	if v.line.host = addr; !isMember(g.members(), addr) {
		v.line.host = v.host
	}
	allowed := g.proxy != "" && g.proxy != addr
	v.fallback = fallback{allowed: allowed, due: g.now + g.headStart(), patience: patience}
}

// locate takes in where the host of a line says that it is.
func (g *Guest) locate(l *Line, host string) {
	if host == "" {
		return
	}
	if l.host = host; host != l.Addr {
		g.proxy = l.Addr
	}
}

func (g *Guest) openFallback(v *visit) {
	f := &v.fallback
	f.tried, f.line = true, &Line{Addr: g.proxy, host: v.line.host, visit: v, pinged: g.now, silent: g.now + f.patience}
	f.line.delayed = g.now - v.line.pinged
	g.cfg.Network.Open(f.line)
}

func (g *Guest) closeFallback(v *visit) {
	if l := v.fallback.line; l != nil {
		l.visit, v.fallback.line = nil, nil
		g.cfg.Network.HangUp(l)
	}
}

// useFallback puts the open fallback in the place of the visit's line, on which nothing has been sent.
func (g *Guest) useFallback(v *visit) {
	l := v.fallback.line
	if v.leaving {
		l.ping, l.silent = v.line.ping, v.line.silent
	}
	v.fallback.line = nil
	g.hangUp(v)
	v.line = l
}

// connected notes that a line can send. The visit's other line, if it has one, is closed.
func (g *Guest) connected(l *Line) {
	if v := l.visit; v != nil && l == v.fallback.line {
		g.useFallback(v)
	} else if v != nil {
		g.cancelFallback(v)
	}
}

func (g *Guest) cancelFallback(v *visit) {
	g.closeFallback(v)
	v.fallback.allowed = false
}

// fallBack takes the failure of a line, and reports whether the visit goes on with its other line.
func (g *Guest) fallBack(l *Line, fault wire.Fault) bool {
	v := l.visit
	f := &v.fallback
	if l.Addr == g.proxy && !l.greeted {
		g.proxy = g.nextProxy()
	}
	switch {
	case l == f.line:
		g.closeFallback(v)
		f.due = g.now + g.headStart()
	case f.allowed && !f.tried:
		g.openFallback(v)
		g.useFallback(v)
	case f.line != nil:
		g.useFallback(v)
	default:
		return false
	}
	g.faults[l.Addr] = fault
	return true
}

// proxies returns the seeds that are no member's own address, once one such has led to a host.
func (g *Guest) proxies() []string {
	if g.proxy == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.seeds), func(addr string) bool { return isMember(g.members(), addr) })
}

// nextProxy returns the proxy to try once the present one has failed, which may be the same.
func (g *Guest) nextProxy() string {
	proxies := g.proxies()
	if len(proxies) == 0 {
		return g.proxy
	}
	return proxies[(slices.Index(proxies, g.proxy)+1)%len(proxies)]
}
