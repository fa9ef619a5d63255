package transport

import (
	"net"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// checkSite refuses a peer only if both ends have a site.
func (id *identity) checkSite(theirs uint64) error {
	if ours := id.site.Load(); ours != 0 && theirs != 0 && theirs != ours {
		return fault(wire.Foreign, "it belongs to another site; if DHCP did not just give it a peer's old address, check the site's name")
	}
	return nil
}

// watchSite is for a handshake that may have come before discovery named this node's site.
func (id *identity) watchSite(c *conn, ours, theirs *pb.Hello) {
	if ours.Site == 0 && theirs.Site != 0 {
		c.Conn = earlyConn{c.Conn, id, theirs.Site}
	}
}

// An earlyConn breaks once its other end turns out to be of another site.
type earlyConn struct {
	net.Conn
	id   *identity
	site uint64
}

func (c earlyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err := c.id.checkSite(c.site); err != nil {
		return 0, err
	}
	return n, err
}

func (c earlyConn) Write(p []byte) (int, error) {
	if err := c.id.checkSite(c.site); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
