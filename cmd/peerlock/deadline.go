package main

import (
	"time"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/wire"
)

// A deadline is run's own account of how long the lock is its own. It needs no word from the node
// to run out, so it holds when the node is dead, frozen or cut off.
type deadline struct {
	safe  wire.Time // Nobody else gets the name before this.
	lease time.Duration
}

// extend counts a promise from the moment at which it was asked for, since the node made it later.
func (d *deadline) extend(p *admin.Promise) {
	certain := time.Duration(p.GetCertain())
	if safe := wire.Time(p.GetSent()) + certain - wire.Margin(certain); safe > d.safe {
		d.safe, d.lease = safe, time.Duration(p.GetLease())
	}
}

// kill is when the command gets SIGKILL. It leaves the kernel a tenth of a lease to carry that out.
func (d *deadline) kill() wire.Time { return d.safe - d.lease/10 }

// term is when the command gets SIGTERM, unless the node has said earlier that the hold is ending.
func (d *deadline) term() wire.Time { return d.kill() - d.lease/8 }
