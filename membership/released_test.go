package membership

import (
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// This file compiles only while the aliased types have every method and field that was released.

var _ interface {
	Receive(wire.Time, wire.Control)
	Need(wire.Time, wire.Needs)
	Discover(wire.Time, wire.Hints)
	Fail(wire.Time, string, wire.Fault)
	Leave(wire.Time)
	Recover(wire.Time) error
	CancelRecovery(wire.Time)
	Step(wire.Time) wire.Step
	Report(wire.Time) wire.Report
} = (*Machine)(nil)

var _ interface {
	Track([]string)
	Explain(*wire.Report)
	Close()
} = (*Discovery)(nil)

func has[T any](*T) {}

var _ = func(c Config, d DiscoveryConfig) {
	has[string](&c.Name)
	has[string](&c.Addr)
	has[int](&c.Expect)
	has[wire.Algorithm](&c.Algorithm)
	has[time.Duration](&c.Lease)
	has[time.Duration](&c.RecoverAfter)
	has[*rand.Rand](&c.Rand)
	has[func() int64](&c.Wall)
	has[func(wire.State) error](&c.Save)
	has[algo.Marks](&c.Marks)

	has[host.Gossip](&d.Gossip)
	has[[]string](&d.Join)
	has[uint16](&d.Port)
	has[func(context.Context) ([]string, error)](&d.Find)
	has[func(wire.Hints)](&d.Hints)
	has[*zap.Logger](&d.Logger)
}
