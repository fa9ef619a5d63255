package main

import (
	"context"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// A hostMonitor tracks whether a waiting guest can reach any member. A guest retries for ever, so the monitor decides
// when run gives up.
type hostMonitor struct {
	client *client
	guest  *mutex.Node

	mutex.Status             // Status is the guest's status at the last refresh.
	report       wire.Report // report has the guest's peers and problems at the last refresh.
	answered     bool        // answered says that some member has answered.
	unreachable  silence     // unreachable is how long all members have been unreachable.
	sawFailure   bool        // sawFailure says that an address of --addr has failed in that time, other than by silence.
}

func (c *hostMonitor) refresh() {
	c.Status, c.report = c.guest.Status(), c.client.guestReport()
	c.answered = c.answered || c.heard() || c.Epoch != 0
}

func (c *hostMonitor) heard() bool {
	return slices.ContainsFunc(c.report.Peers, func(p wire.PeerReport) bool { return p.Heard })
}

// allFailed reports whether the guest has tried every member without success.
func (c *hostMonitor) allFailed() bool {
	return !slices.ContainsFunc(c.report.Peers, func(p wire.PeerReport) bool { return p.Problem == "" })
}

// why returns the host's reason for being unable to grant, or "" if the host has given none.
func (c *hostMonitor) why() string { return c.report.HostProblem }

// watch must be called once every pollInterval, with how late the call is. It returns an error when it is time to give up. It
// counts its calls and does not read a clock, so that a pause of this process is not blamed on the node.
func (c *hostMonitor) watch(late time.Duration, hasTimeout bool) error {
	if c.refresh(); !c.allFailed() {
		c.unreachable, c.sawFailure = silence{}, false
		return nil
	}
	c.unreachable.tick(pollInterval, late)
	failed := func(p wire.PeerReport) bool {
		return slices.Contains(c.client.addrs, p.Addr) && !slices.Contains(c.report.TimedOut, p.Addr)
	}
	if !c.sawFailure && slices.ContainsFunc(c.report.Peers, failed) {
		c.sawFailure = true
		go printError("lost touch with the node at %s; asking again when it is back", c.client.addr)
	}
	switch {
	case !c.sawFailure && c.unreachable.tooLong():
		return c.client.explain(context.DeadlineExceeded)
	case !hasTimeout && c.unreachable.total > restartTimeout:
		i := max(slices.IndexFunc(c.report.Peers, failed), 0)
		return failf(exitUnavailable, "node %q: %s", c.report.Peers[i].Addr, c.report.Peers[i].Problem)
	}
	return nil
}
