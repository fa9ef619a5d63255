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
	"github.com/peerlock/peerlock/transport"
)

const (
	// listenTimeout is how long a node that was just started has to open its port.
	listenTimeout = 2 * time.Second

	// formTimeout is how long it then has to get into a cluster. Forming one takes a lease, which is 2 s by default.
	formTimeout = 3 * time.Second

	redialPace = 50 * time.Millisecond
)

var defaultAddr = fmt.Sprint("127.0.0.1:", transport.DefaultPort)

// dial connects, and gives a node that was just started the time to get into its cluster.
func (c *client) dial(ctx context.Context) error {
	cfg, err := c.credentials.load()
	if err != nil {
		return err
	}
	if err := c.dialWith(ctx, cfg); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	for {
		// A node that stays out of any cluster, or fails to answer, is for the verb to report.
		if s, err := c.status(ctx); err != nil || s.Epoch != 0 || !sleep(ctx, redialPace) {
			return nil
		}
	}
}

// dialWith connects to the first of the members that answers or, for a choosy client, that can grant.
// One that is silent holds up the rest only by its head start.
func (c *client) dialWith(ctx context.Context, cfg transport.Config) error {
	if c.addrs = input.List(c.addrs...); len(c.addrs) == 0 {
		c.addrs = []string{defaultAddr}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	var (
		dialling sync.WaitGroup
		members  = make([]client, len(c.addrs))
		errs     = make([]error, len(c.addrs))
		able     = make(chan int, len(c.addrs))
		gap      = headStart(len(c.addrs), time.Until(deadline))
	)
	for i, addr := range c.addrs {
		dialling.Go(func() {
			sleep(ctx, time.Duration(i)*gap)
			if errs[i] = members[i].dialOne(ctx, cfg, addr); errs[i] != nil {
				return
			}
			if !c.choosy || len(c.addrs) == 1 || members[i].comesToGrant(ctx) {
				able <- i
			}
			cancel()
		})
	}
	dialling.Wait()
	best := slices.Index(errs, nil)
	if best < 0 {
		return failf(exitUnavailable, "%s", strings.ReplaceAll(errors.Join(errs...).Error(), "\n", "; "))
	} else if len(able) > 0 {
		best = <-able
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

// headStart is that of each address over the next. The last starts well before comesToGrant gives up on the first.
func headStart(addrs int, left time.Duration) time.Duration {
	return min(100*time.Millisecond, left/time.Duration(4*addrs))
}

// dialOne tries again while nothing listens, in case the node has just been started.
func (c *client) dialOne(ctx context.Context, cfg transport.Config, addr string) (err error) {
	for start := time.Now(); ; {
		if c.conn, err = transport.Dial(ctx, cfg, addr); err == nil {
			c.addr, c.AdminClient = addr, admin.NewAdminClient(c.conn)
		}
		if !refused(err) || time.Since(start) >= listenTimeout || !sleep(ctx, redialPace) {
			return err
		}
	}
}

// comesToGrant allows for a node that was just started, but leaves the caller half of its time.
func (c *client) comesToGrant(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, min(formTimeout, time.Until(deadline)/2))
	defer cancel()
	for {
		if s, _ := c.status(ctx); s.Ready || !sleep(ctx, redialPace) {
			return s.Ready
		}
	}
}

// refused reports whether nothing listens at an address. Dial gives the cause only in the system's words.
func refused(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "connection refused") || strings.Contains(err.Error(), "actively refused"))
}
