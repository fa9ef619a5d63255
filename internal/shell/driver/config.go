package driver

import (
	"context"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// Config is a mutex.Config that has been checked, and given its defaults.
type Config struct {
	Name      string
	Transport transport.Config
	Join      []string
	Discover  func(context.Context) ([]string, error)
	Roster    func(context.Context) ([]string, error)
	Lease     time.Duration
	Logger    *zap.Logger
	Machine   system.Machine // Machine has a network and both clocks.

	// Only a member uses these fields.
	Expect       int
	Algorithm    wire.Algorithm
	RecoverAfter time.Duration
	DataDir      string
	Trace        io.Writer
	Textbook     bool
	AllowGuests  bool
}
