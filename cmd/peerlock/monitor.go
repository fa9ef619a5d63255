package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// A contact follows how a waiting guest gets on with the members. A guest never gives up, but a script must.
type contact struct {
	client *client
	guest  *mutex.Node

	mutex.Status               // At the last look.
	served       bool          // Some member has answered.
	away         time.Duration // For how long every member has been out of reach.
	broke        bool          // In that time, one that was given has been more than silent.
}

func (c *contact) look() {
	c.Status = c.guest.Status()
	c.served = c.served || c.heard() || c.Epoch != 0
}

func (c *contact) heard() bool {
	return slices.ContainsFunc(c.Peers, func(p mutex.Peer) bool { return p.Heard })
}

// lost reports whether every member has been tried in vain.
func (c *contact) lost() bool {
	return !slices.ContainsFunc(c.Peers, func(p mutex.Peer) bool { return p.Problem == "" })
}

// why returns why the guest's host cannot grant, if it has said so.
func (c *contact) why() string {
	_, why, _ := strings.Cut(c.Why, "host cannot grant: ")
	return why
}

// watch is called at watchPace, and returns an error once it is time to give up. Counting calls, not time, keeps a
// pause of this process from being blamed on the node.
func (c *contact) watch(patient bool) error {
	if c.look(); !c.lost() {
		c.away, c.broke = 0, false
		return nil
	}
	c.away += watchPace
	breaks := func(p mutex.Peer) bool {
		return slices.Contains(c.client.addrs, p.Addr) && !strings.HasPrefix(p.Problem, "no answer")
	}
	if !c.broke && slices.ContainsFunc(c.Peers, breaks) {
		c.broke = true
		go say("lost touch with the node at %s; asking again when it is back", c.client.addr)
	}
	switch {
	case !c.broke && c.away > answerTimeout:
		return c.client.explain(context.DeadlineExceeded)
	case !patient && c.away > restartTimeout:
		i := max(slices.IndexFunc(c.Peers, breaks), 0)
		return failf(exitUnavailable, "node %q: %s", c.Peers[i].Addr, c.Peers[i].Problem)
	}
	return nil
}
