//go:build unix

package main

import (
	"errors"
	"syscall"
	"time"
)

const (
	crashPeriod = 1700 * time.Millisecond
	lateness    = 300 * time.Millisecond
)

// A fault is something that is done to one process. Its function returns when the bystanders have been measured for
// long enough.
type fault struct {
	key, title string
	suits      func(contender) bool
	dataDir    bool
	do         func(c *cluster, victim int) error
}

func anySystem(contender) bool    { return true }
func peerlock(sys contender) bool { return !sys.isRival() }

// deploy is the fault that restarts each node in turn.
var deploy = fault{key: "deploy", title: "rolling deploy", suits: peerlock, do: (*cluster).replace}

var faults = []fault{
	{key: "kill", title: "killed", suits: anySystem, do: (*cluster).killAndReturn},
	{key: "freeze", title: "frozen", suits: anySystem, do: (*cluster).freezeAndThaw},
	{key: "cut", title: "cut off", suits: peerlock, do: (*cluster).cutAndHeal},
	{key: "restart", title: "restarted", suits: peerlock, do: (*cluster).restart},
	{key: "restart-datadir", title: "restarted with DataDir", suits: peerlock, dataDir: true, do: (*cluster).restart},
	{key: "crash-loop", title: "crash loop with DataDir", suits: peerlock, dataDir: true, do: (*cluster).crashLoop},
	{key: "late", title: "answers 300 ms late", suits: peerlock, do: (*cluster).answerLate},
	deploy,
	{key: "server-kill", title: "a server is killed", suits: contender.isRival, do: (*cluster).killServer},
	{key: "server-freeze", title: "a server is frozen", suits: contender.freezes, do: (*cluster).freezeServer},
}

// pause sleeps, unless the run is interrupted.
func (c *cluster) pause(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
	return c.ctx.Err()
}

// outage lasts until the victim has been dropped, and a little longer. It then ends, and the victim rejoins.
func (c *cluster) outage(victim int, end func() error) error {
	if c.contender.isRival() {
		return errors.Join(c.pause(c.setup.lease()+time.Second), end())
	}
	if err := tell(c.clients[(victim+1)%c.size], "AwaitView", c.size-1); err != nil {
		return err
	}
	if err := errors.Join(c.pause(c.setup.lease()/8), end()); err != nil {
		return err
	}
	return c.rejoin(victim)
}

func (c *cluster) rejoin(victim int) error {
	_, err := call[time.Time](c.clients[victim], "Settle", c.size)
	return err
}

func (c *cluster) killAndReturn(victim int) error {
	c.kill(victim)
	return c.outage(victim, func() error { return c.start(victim, victim+1) })
}

func (c *cluster) freezeAndThaw(victim int) error {
	process := c.clients[victim].cmd.Process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return c.outage(victim, func() error { return process.Signal(syscall.SIGCONT) })
}

func (c *cluster) cutAndHeal(victim int) error {
	if err := tell(c.clients[victim], "Cut", true); err != nil {
		return err
	}
	return c.outage(victim, func() error { return tell(c.clients[victim], "Cut", false) })
}

func (c *cluster) restart(victim int) error {
	c.kill(victim)
	if err := c.start(victim, victim+1); err != nil {
		return err
	}
	return c.rejoin(victim)
}

// crashLoop waits for no rejoin: a node that keeps failing may be kept out for eight leases.
func (c *cluster) crashLoop(victim int) error {
	for end := time.Now().Add(c.setup.lease() + 4*crashPeriod); time.Now().Before(end); {
		next := time.Now().Add(crashPeriod)
		c.kill(victim)
		if err := errors.Join(c.start(victim, victim+1), c.pause(time.Until(next))); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) answerLate(victim int) error {
	return errors.Join(tell(c.clients[victim], "Delay", lateness), c.pause(12*lateness))
}

func (c *cluster) replace(victim int) error {
	if err := tell(c.clients[victim], "Close", Nothing{}); err != nil {
		return err
	}
	return c.restart(victim)
}

// mainServer returns the server whose failure matters most.
func (c *cluster) mainServer() (int, error) {
	if c.contender.leader == nil {
		return 0, nil
	}
	return c.contender.leader(c.servers.addrs)
}

func (c *cluster) killServer(victim int) error {
	i, err := c.mainServer()
	if err != nil {
		return err
	}
	c.servers.kill(i)
	return c.outage(victim, func() error { return c.servers.revive(i) })
}

func (c *cluster) freezeServer(victim int) error {
	i, err := c.mainServer()
	if err != nil {
		return err
	}
	process := c.servers.running[i].Process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return c.outage(victim, func() error { return process.Signal(syscall.SIGCONT) })
}
