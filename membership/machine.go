package membership

import (
	"github.com/peerlock/peerlock/internal/core/views"
	"github.com/peerlock/peerlock/internal/wire"
)

type (
	// Config describes a node to its Machine.
	Config = views.Config
	// A Machine is one node's part in views, leases and forming.
	Machine = views.Machine
)

// New returns the Machine of a process that has just started.
func New(cfg Config, saved *wire.State, now wire.Time) *Machine { return views.New(cfg, saved, now) }
