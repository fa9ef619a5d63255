package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

const (
	answerTimeout = 5 * time.Second // How long a node has for what it can answer at once.
	startTimeout  = 2 * time.Second // How long one that was just started has to open its port and find its cluster.
	redialPace    = 50 * time.Millisecond
)

var defaultAddr = fmt.Sprint("127.0.0.1:", transport.DefaultPort)

// machine is what a client runs on. Tests give it another network.
var machine = host.Machine{Command: true}

// A client talks to one node. It authenticates as nodes do, but is no member.
type client struct {
	addrs       []string
	credentials credentials

	addr string // The one that answered.
	admin.AdminClient
	conn *grpc.ClientConn
}

func (c *client) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.addrs, "addr", nil, "the `addresses` of some members, with commas between (default "+defaultAddr+")")
	c.credentials.addFlags(flags)
}

// dial connects, and gives a node that was just started the time to get into its cluster.
func (c *client) dial(ctx context.Context) error {
	cfg, err := c.credentials.load()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := c.dialWith(ctx, cfg); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, start.Add(startTimeout))
	defer cancel()
	for {
		// A node that stays out of any cluster, or fails to answer, is for the verb to report.
		if s, err := c.status(ctx); err != nil || s.Epoch != 0 || !sleep(ctx, redialPace) {
			return nil
		}
	}
}

// dialWith connects to the first of the members that answers.
func (c *client) dialWith(ctx context.Context, cfg transport.Config) error {
	if c.addrs = input.List(c.addrs...); len(c.addrs) == 0 {
		c.addrs = []string{defaultAddr}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for start := time.Now(); ; {
		var errs []error
		for i, addr := range c.addrs {
			err := c.dialOne(ctx, cfg, addr, len(c.addrs)-i)
			if err == nil {
				return nil
			}
			errs = append(errs, err)
		}
		if !slices.ContainsFunc(errs, refused) || time.Since(start) >= startTimeout || !sleep(ctx, redialPace) {
			return failf(exitUnavailable, "%s", strings.ReplaceAll(errors.Join(errs...).Error(), "\n", "; "))
		}
	}
}

// dialOne takes its share of the time that is left for so many members.
func (c *client) dialOne(ctx context.Context, cfg transport.Config, addr string, among int) (err error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(among))
	defer cancel()
	if c.conn, err = transport.Dial(ctx, cfg, addr); err == nil {
		c.addr, c.AdminClient = addr, admin.NewAdminClient(c.conn)
	}
	return err
}

// startGuest starts the guest through which a client that has dialled locks.
func (c *client) startGuest(given transport.Config, m host.Machine) (*mutex.Node, error) {
	cfg := mutex.Config{Guest: true, Join: c.addrs, Cluster: given.Cluster, Secret: given.Secret, TLS: given.TLS, Insecure: given.Insecure}
	host.Attach(&cfg, m)
	node, err := mutex.Start(cfg)
	return node, withCode(exitUsage, err)
}

// refused reports whether nothing listens at an address. Dial gives the cause only in the system's words.
func refused(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "connection refused") || strings.Contains(err.Error(), "actively refused"))
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *client) close() { _ = c.conn.Close() }

func (c *client) status(ctx context.Context) (s mutex.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, err := c.Status(ctx, &admin.StatusRequest{})
	if err != nil {
		return s, c.explain(err)
	}
	return s, json.Unmarshal(response.GetJson(), &s)
}

// explain turns the error of a call into words and an exit code.
func (c *client) explain(err error) error {
	s := status.Convert(err)
	switch code := s.Code(); {
	case code == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		return failf(exitUnavailable, "the node at %s has stopped answering; try another member with --addr", c.addr)
	case code == codes.Unavailable || code == codes.Canceled:
		return failf(exitUnavailable, "the connection to the node at %s broke; try another member with --addr", c.addr)
	case code == codes.InvalidArgument:
		return failf(exitUsage, "%s", s.Message())
	case code == codes.Aborted || code == codes.ResourceExhausted:
		return failf(exitUnavailable, "%s", s.Message())
	case code == codes.Unimplemented:
		return failf(exitFailure, "the node at %s is too old for this verb; upgrade it", c.addr)
	}
	return failf(exitFailure, "%s", s.Message())
}
