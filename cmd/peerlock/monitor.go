package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// A hostMonitor tracks whether a waiting guest can reach any member. A guest retries for ever, so the monitor decides
// when run gives up.
type hostMonitor struct {
	client *client
	guest  *mutex.Node

	mutex.Status                 // Status is the guest's status at the last refresh.
	answered       bool          // answered says that some member has answered.
	unreachableFor time.Duration // unreachableFor is how long all members have been unreachable.
	sawFailure     bool          // sawFailure says that an address of --addr has failed in that time, other than by silence.
}

func (c *hostMonitor) refresh() {
	c.Status = c.guest.Status()
	c.answered = c.answered || c.heard() || c.Epoch != 0
}

func (c *hostMonitor) heard() bool {
	return slices.ContainsFunc(c.Peers, func(p mutex.Peer) bool { return p.Heard })
}

// allFailed reports whether the guest has tried every member without success.
func (c *hostMonitor) allFailed() bool {
	return !slices.ContainsFunc(c.Peers, func(p mutex.Peer) bool { return p.Problem == "" })
}

// why returns the host's reason for being unable to grant, or "" if the host has given none.
func (c *hostMonitor) why() string {
	_, why, _ := strings.Cut(c.Why, "host cannot grant: ")
	return why
}

// watch must be called once every pollInterval. It returns an error when it is time to give up. It counts its calls and
// does not read a clock, so that a pause of this process is not blamed on the node.
func (c *hostMonitor) watch(hasTimeout bool) error {
	if c.refresh(); !c.allFailed() {
		c.unreachableFor, c.sawFailure = 0, false
		return nil
	}
	c.unreachableFor += pollInterval
	failed := func(p mutex.Peer) bool {
		return slices.Contains(c.client.addrs, p.Addr) && !strings.HasPrefix(p.Problem, "no answer")
	}
	if !c.sawFailure && slices.ContainsFunc(c.Peers, failed) {
		c.sawFailure = true
		go printError("lost touch with the node at %s; asking again when it is back", c.client.addr)
	}
	switch {
	case !c.sawFailure && c.unreachableFor > answerTimeout:
		return c.client.explain(context.DeadlineExceeded)
	case !hasTimeout && c.unreachableFor > restartTimeout:
		i := max(slices.IndexFunc(c.Peers, failed), 0)
		return failf(exitUnavailable, "node %q: %s", c.Peers[i].Addr, c.Peers[i].Problem)
	}
	return nil
}
