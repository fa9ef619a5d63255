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
	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

// answerTimeout limits a call that a node can answer at once.
const answerTimeout = 5 * time.Second

// machine is the network and clocks of a client. Tests replace its network.
var machine = system.Machine{Command: true}

// A client calls the admin service of one node. It authenticates as a node does, but is not a member.
type client struct {
	addrs       []string
	credentials settings.Credentials
	name        string // name is the name under which the client's guest locks.
	preferReady bool   // preferReady says that any member will do, so the client prefers one that can grant.

	addr string // addr is the address of the member that answered.
	admin.AdminClient
	conn *grpc.ClientConn

	guestReport func() wire.Report // guestReport describes the guest that startGuest has started.
}

func (c *client) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.addrs, "addr", nil, "the `addresses` of some members, separated by commas (default "+defaultAddr+")")
	c.credentials.AddFlags(flags)
}

// startGuest starts a guest for a client that has dialled. The guest first tries the member that answered.
func (c *client) startGuest(given transport.Config, m system.Machine) (*mutex.Node, error) {
	join := slices.Insert(slices.DeleteFunc(slices.Clone(c.addrs), func(addr string) bool { return addr == c.addr }), 0, c.addr)
	cfg := mutex.Config{Guest: true, Name: c.name, Join: join, Cluster: given.Cluster, Secret: given.Secret, TLS: given.TLS, Insecure: given.Insecure}
	m.GuestStarted = func(report func() wire.Report) { c.guestReport = report }
	system.Attach(&cfg, m)
	node, err := mutex.Start(cfg)
	return node, withCode(exitUsage, err)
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

// explain turns the error of a gRPC call into a message and an exit code.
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

// loadCredentials reads the secret and the TLS files.
func (c *client) loadCredentials() (transport.Config, error) {
	cfg, err := c.credentials.Load()
	return cfg, withCode(exitUsage, err)
}
