// Package system is a node's interface to the machine that it runs on: sockets, name resolution and clocks. It has
// nothing to do with the host of a guest.
//
// A test can replace these parts by attaching a [Machine] to a mutex.Config. Users cannot, so their nodes always run on
// the real machine.
package system

import (
	"context"
	"net"
	"net/netip"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Network is a machine's sockets and name resolution. Addresses are IP and port.
type Network interface {
	Listen(addr string) (net.Listener, error)
	ListenPacket(addr string) (net.PacketConn, error)
	Dial(ctx context.Context, addr string) (net.Conn, error)
	Resolve(ctx context.Context, name string) ([]netip.Addr, error)
	Addrs() ([]netip.Addr, error) // Addrs returns the addresses of the interfaces that are up.
}

// A Machine replaces parts of the real machine. A nil field keeps the real part.
type Machine struct {
	Network Network
	Now     func() wire.Time
	Wall    func() int64 // Wall returns the wall clock, in nanoseconds since 1970.

	// Command is true if the process is "peerlock run". Members serve it as a guest even without AllowGuests.
	Command bool
	// Purpose is what the history says that the node's plain locks are for.
	Purpose wire.Purpose
	// GuestStarted, if set, is given a guest's report function when the guest starts. A report has causes as values,
	// where mutex.Status has only text.
	GuestStarted func(report func() wire.Report)
}

// A Seam stores a Machine in the struct that embeds it, without adding to that struct's exported API.
type Seam struct{ machine Machine }

func (s *Seam) seam() *Seam { return s }

// A Carrier is a pointer to a struct that embeds a Seam.
type Carrier interface{ seam() *Seam }

// Attach makes a node that starts from c run on m.
func Attach(c Carrier, m Machine) { c.seam().machine = m }

// Attached returns what Attach put in c.
func Attached(c Carrier) Machine { return c.seam().machine }
