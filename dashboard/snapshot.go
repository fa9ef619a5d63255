package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// A snapshot is all that the page shows of the present. Its texts are escaped. page/types.d.ts declares its JSON.
type snapshot struct {
	mutex.Overview
	At time.Time `json:"at"`
	// Suspects are cycles of long waits that the cluster has not broken.
	Suspects []mutex.Deadlock `json:"suspects"`
}

func takeSnapshot(ctx context.Context, node *mutex.Node, prefix string) (*snapshot, error) {
	o, err := node.Overview(ctx, prefix)
	if err != nil {
		return nil, err
	}
	escapeOverview(&o)
	now := time.Now()
	return &snapshot{Overview: o, At: now, Suspects: suspectedDeadlocks(o.Locks, now)}, nil
}

func escapeOverview(o *mutex.Overview) {
	s := &o.Status
	s.Missing = slices.Clone(s.Missing)
	escapeInPlace(&s.Name, &s.Why, &s.Tiebreaker)
	escapeEach(s.Members, s.Missing, s.Warnings, o.Silent)
	for i := range s.Peers {
		escapeInPlace(&s.Peers[i].Name, &s.Peers[i].Problem)
	}
	for i := range o.Nodes {
		escapeInPlace(&o.Nodes[i].Name, &o.Nodes[i].Host)
		escapeEach(o.Nodes[i].Hears)
	}
	for _, locks := range [][]mutex.LockSummary{o.Locks, o.Leaders} {
		for i := range locks {
			escapeInPlace(&locks[i].Name)
			escapeClaims(locks[i].Claims)
		}
	}
	for i := range o.Shares {
		escapeInPlace(&o.Shares[i].Name, &o.Shares[i].Node)
	}
	for _, d := range o.Deadlocks {
		escapeClaims(d.Waits)
	}
}

func escapeClaims(claims []mutex.Claim) {
	for i := range claims {
		c := &claims[i]
		escapeInPlace(&c.Name, &c.Node, &c.Host, &c.Note)
	}
}
