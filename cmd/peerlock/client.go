package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

// answerTimeout is how long a node has for what it can answer at once.
const answerTimeout = 5 * time.Second

// machine is what a client runs on. Tests give it another network.
var machine = host.Machine{Command: true}

// A client talks to one node. It authenticates as nodes do, but is no member.
type client struct {
	addrs       []string
	credentials credentials
	name        string // Under which its guest locks.
	choosy      bool   // It is after the cluster, and not one node, so it prefers a member that can grant.

	addr string // The one that answered.
	admin.AdminClient
	conn *grpc.ClientConn
}

func (c *client) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.addrs, "addr", nil, "the `addresses` of some members, with commas between (default "+defaultAddr+")")
	c.credentials.addFlags(flags)
}

// startGuest starts the guest through which a client that has dialled locks. It begins at the member that answered.
func (c *client) startGuest(given transport.Config, m host.Machine) (*mutex.Node, error) {
	join := slices.Insert(slices.DeleteFunc(slices.Clone(c.addrs), func(addr string) bool { return addr == c.addr }), 0, c.addr)
	cfg := mutex.Config{Guest: true, Name: c.name, Join: join, Cluster: given.Cluster, Secret: given.Secret, TLS: given.TLS, Insecure: given.Insecure}
	host.Attach(&cfg, m)
	node, err := mutex.Start(cfg)
	return node, withCode(exitUsage, err)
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
	}
	return failf(exitFailure, "%s", s.Message())
}
