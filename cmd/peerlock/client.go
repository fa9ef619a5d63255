package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

const (
	answerTimeout = 5 * time.Second // How long a node has for what it can answer at once.
	startTimeout  = 2 * time.Second // How long one that was just started has to open its port and find its cluster.
	redialPace    = 50 * time.Millisecond
)

// A client talks to one node. It authenticates as nodes do, but is no member.
type client struct {
	addr        string
	credentials credentials

	admin.AdminClient
	conn *grpc.ClientConn
}

func (c *client) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.addr, "addr", fmt.Sprint("127.0.0.1:", transport.DefaultPort), "the `address` of any member")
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

func (c *client) dialWith(ctx context.Context, cfg transport.Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for start := time.Now(); ; {
		c.conn, err = transport.Dial(ctx, cfg, c.addr)
		if !refused(err) || time.Since(start) >= startTimeout || !sleep(ctx, redialPace) {
			break
		}
	}
	if err != nil {
		return withCode(exitUnavailable, err)
	}
	c.AdminClient = admin.NewAdminClient(c.conn)
	return nil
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
