package sim

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A stream is a connection for lock messages. It keeps their order until it breaks, and then loses them.
type stream struct {
	to      *process  // to is nil while the stream is being dialled.
	arrives wire.Time // arrives is when the latest batch arrives.
	broken  bool
}

// flush sends all that the lock machine has for some members of its view.
func (p *process) flush(view *wire.View, members algo.Set) {
	for i := range members.All() {
		addr := view.Members[i].Addr
		if s := p.streams[addr]; s == nil {
			p.dial(addr)
		} else if s.to != nil {
			for b, ok := p.locks.Pull(i); ok; b, ok = p.locks.Pull(i) {
				p.write(addr, s, b)
			}
		}
	}
}

func (p *process) write(addr string, s *stream, b wire.Batch) {
	w := p.w
	if !s.broken && (s.to.dead || !w.net.streamPasses(p.node, s.to.node) || w.oneIn(w.storm.resets)) {
		s.broken = true
		// The sender may learn of the break, or may keep writing until it gives the connection up. That needs a
		// view that lasts, so the sender always learns of it if small limits keep views short.
		if s.to.dead || w.oneIn(2) || w.fenceRange != 0 || w.backlog != 0 {
			p.later(w.latency+w.upTo(w.lease/8), func() {
				if p.streams[addr] == s {
					p.dial(addr)
				}
			})
		}
	}
	if s.broken || w.oneIn(w.storm.resets*8) { // No real connection skips a batch, but delivery allows for it.
		return
	}
	if w.encode {
		b = must(codec.DecodeBatch(codec.AppendBatch(nil, b)))
	}
	s.arrives = max(s.arrives, w.now+w.streamDelay(p.node, s.to.node))
	w.events.push(s.arrives, event{to: s.to, batch: &b})
}

// dial replaces the stream to addr, and tries for as long as a member is there.
func (p *process) dial(addr string) {
	w, s := p.w, &stream{}
	p.streams[addr] = s
	var attempt func()
	attempt = func() {
		if p.streams[addr] != s {
			return
		}
		member, to := p.memberAt(addr), w.net.owners[addr]
		switch {
		case member < 0:
			delete(p.streams, addr)
		case to == nil || to.proc == nil || !w.net.connects(p.node, to):
			p.later(w.lease/8, attempt)
		default:
			s.to = to.proc
			p.stepLocks(func() { p.locks.Reconnected(member) })
		}
	}
	p.later(w.latency, attempt)
}

// disconnect breaks the connections that lead to or from a node.
func (p *process) disconnect(n *node) {
	maps.DeleteFunc(p.connected, func(_ string, to *process) bool { return to != nil && (p.node == n || to.node == n) })
	for _, addr := range slices.Sorted(maps.Keys(p.streams)) {
		if to := p.streams[addr].to; to != nil && (p.node == n || to.node == n) {
			p.dial(addr)
		}
	}
}

// memberAt returns the index of another member at addr in the lock machine's view, or -1.
func (p *process) memberAt(addr string) int {
	if i := p.core.MemberAt(addr); i >= 0 && p.locks.View().Members[i].Name != p.name {
		return i
	}
	return -1
}

// must stops the history if the codec refuses what an honest node wrote.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
