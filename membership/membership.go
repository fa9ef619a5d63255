// Package membership has the names under which the machine of views and leases, and discovery by gossip,
// were released. Their code is in internal/core/views and internal/shell/discovery. Programs use package mutex.
package membership

import (
	"github.com/peerlock/peerlock/internal/core/views"
	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/wire"
)

type (
	// Config describes a node to its Machine.
	Config = views.Config
	// A Machine is one node's part in views, leases and forming.
	Machine = views.Machine
	// DiscoveryConfig says where to look for other nodes, and whom to tell.
	DiscoveryConfig = discovery.Config
	// A Discovery finds the other nodes by gossip.
	Discovery = discovery.Discovery
)

// New returns the Machine of a process that has just started.
func New(cfg Config, saved *wire.State, now wire.Time) *Machine { return views.New(cfg, saved, now) }

// Discover starts to look for other nodes, and goes on until Close.
func Discover(cfg DiscoveryConfig) (*Discovery, error) { return discovery.Start(cfg) }
