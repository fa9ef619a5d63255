package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

const (
	// listenTimeout is how long a node that was just started has to open its port.
	listenTimeout = 2 * time.Second

	// formTimeout is how long a node that has opened its port has to get into a cluster. Forming one takes a lease,
	// which is 2 s by default.
	formTimeout = 3 * time.Second

	redialInterval = 50 * time.Millisecond
)

var defaultAddr = fmt.Sprint("127.0.0.1:", transport.DefaultPort)

// dial connects to a member. If that node has just started, dial waits for it to get into its cluster.
func (c *client) dial(ctx context.Context) error {
	cfg, err := c.loadCredentials()
	if err != nil {
		return err
	}
	if err := c.dialWith(ctx, cfg); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	for {
		// If the node stays out of any cluster, or fails to answer, the verb reports that.
		if s, err := c.status(ctx); err != nil || s.Epoch != 0 || !background.Sleep(ctx, redialInterval) {
			return nil
		}
	}
}

// dialForStatus dials, and returns the node's status. If it fails, it leaves no connection open.
func (c *client) dialForStatus(ctx context.Context) (mutex.Status, error) {
	if err := c.dial(ctx); err != nil {
		return mutex.Status{}, err
	}
	s, err := c.status(ctx)
	if err != nil {
		c.close()
	}
	return s, err
}

// dialWith connects to the first member that answers. With preferReady, it connects to the first that can grant, if any
// does. The dials overlap, so a silent address delays the next one only by its head start.
func (c *client) dialWith(ctx context.Context, cfg transport.Config) error {
	if c.addrs = input.List(c.addrs...); len(c.addrs) == 0 {
		c.addrs = []string{defaultAddr}
	}
	ctx, watch, cancel := watchDials(ctx)
	defer cancel()
	var (
		dialling sync.WaitGroup
		members  = make([]client, len(c.addrs))
		errs     = make([]error, len(c.addrs))
		ready    = make(chan int, len(c.addrs))
		gap      = headStart(len(c.addrs), timeLeft(ctx))
	)
	for i, addr := range c.addrs {
		dialling.Go(func() {
			background.Sleep(ctx, time.Duration(i)*gap)
			if errs[i] = members[i].dialOne(ctx, watch, cfg, addr); errs[i] != nil {
				return
			}
			if !c.preferReady || len(c.addrs) == 1 || members[i].becomesReady(ctx) {
				ready <- i
			}
			cancel()
		})
	}
	dialling.Wait()
	best := slices.Index(errs, nil)
	if best < 0 {
		return failf(exitUnavailable, "%s", strings.ReplaceAll(errors.Join(errs...).Error(), "\n", "; "))
	} else if len(ready) > 0 {
		best = <-ready
	}
	for i, m := range members {
		if i == best {
			c.addr, c.conn, c.AdminClient = m.addr, m.conn, m.AdminClient
		} else if errs[i] == nil {
			m.close()
		}
	}
	return nil
}

// timeLeft returns how long a node has to answer.
func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(time.Until(deadline), answerTimeout)
	}
	return answerTimeout
}

// headStart returns the delay between the dials of two addresses. It is short enough that the last dial starts well
// before becomesReady gives up on the first.
func headStart(addrs int, left time.Duration) time.Duration {
	return min(100*time.Millisecond, left/time.Duration(4*addrs))
}

// dialOne connects to one address. It retries while nothing listens there, in case the node has just been started. It also
// retries a handshake that may have failed only because this machine was overloaded.
func (c *client) dialOne(ctx context.Context, watch *dialWatch, cfg transport.Config, addr string) (err error) {
	for start := time.Now(); ; {
		overloads := watch.overloads()
		if c.conn, err = transport.Dial(transport.WithProgress(ctx, watch.progressed), cfg, addr); err == nil {
			c.addr, c.AdminClient = addr, admin.NewAdminClient(c.conn)
			return nil
		}
		var retry bool
		if errors.Is(err, transport.ErrConnectionRefused) {
			retry = time.Since(start) < listenTimeout
		} else if fault, ok := errors.AsType[wire.Fault](err); ok {
			retry = fault.Kind == wire.Unreachable && watch.overloads() > overloads
		}
		if !retry || !background.Sleep(ctx, redialInterval) {
			return err
		}
	}
}

// becomesReady reports whether the node can grant. It waits for a node that has just started, but for no more than half
// of the time that ctx has left.
func (c *client) becomesReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, min(formTimeout, timeLeft(ctx)/2))
	defer cancel()
	for {
		if s, _ := c.status(ctx); s.Ready || !background.Sleep(ctx, redialInterval) {
			return s.Ready
		}
	}
}
