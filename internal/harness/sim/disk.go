package sim

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

var errDisk = errors.New("input/output error")

// save writes a state to the node's disk. A write that fails, or that a crash interrupts, may or may not take effect.
func (p *process) save(state *wire.State) {
	w := p.w
	if w.encode {
		state = new(must(codec.DecodeState(codec.EncodeState(*state))))
	}
	took := w.upTo(w.latency)
	if w.oneIn(w.storm.slow) {
		took = w.upTo(pick(w.rand, w.lease/10, 2*w.lease))
	}
	torn, failed := w.oneIn(w.storm.tornWrites), w.now < p.diskBroken
	if !torn && !failed || w.oneIn(2) {
		p.later(w.upTo(took), func() { p.saved = state })
	}
	p.later(took, func() {
		var err error
		if torn && w.storm.active { // After the storm nothing crashes, and the write only fails.
			w.Marks.Hit("sim: torn write")
			p.crash()
			return
		} else if torn || failed {
			err = errDisk
		}
		w.logf(p.node, "has written %+v: %v", state.Memory, err)
		p.members.Saved(p.clock(), err)
		p.stepMembers()
	})
}

// wipe makes a node that is down forget everything.
func (n *node) wipe() {
	n.saved = nil
	n.w.views.assumptions.forgot(n)
}

func breakDisk(w *world, n *node) {
	w.logf(n, "has a failing disk")
	n.diskBroken = w.now + w.upTo(4*w.lease)
}

// loseDisk deletes the DataDir of a running node, which notices a little later.
func loseDisk(w *world, n *node) {
	p := n.proc
	if p == nil || !n.durable || w.clocksReset || w.keepsDisks {
		return
	}
	w.logf(n, "has its DataDir deleted")
	n.wipe()
	p.later(w.upTo(time.Second), func() {
		p.members.DiskLost(p.clock(), errDisk)
		p.stepMembers()
	})
}
