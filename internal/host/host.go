// Package host is the seam between a node and its machine. Tests attach a Machine of their own to a
// mutex.Config; users cannot, and get the real one.
package host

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
	Addrs() ([]netip.Addr, error) // Those of the interfaces that are up.
}

// A Machine replaces parts of the real one. A nil field keeps the real part.
type Machine struct {
	Network Network
	Now     func() wire.Time
	Wall    func() int64 // Nanoseconds since 1970.

	Command bool // The process is "peerlock run", which members serve as a guest even without AllowGuests.
}

// A Seam carries a Machine in the struct that embeds it, and exports nothing there.
type Seam struct{ machine Machine }

func (s *Seam) seam() *Seam { return s }

// A Carrier is a pointer to a struct that embeds a Seam.
type Carrier interface{ seam() *Seam }

// Attach makes a node that starts from c run on m.
func Attach(c Carrier, m Machine) { c.seam().machine = m }

// Attached returns what Attach put in c.
func Attached(c Carrier) Machine { return c.seam().machine }
