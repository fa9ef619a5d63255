package transport

import (
	"errors"
	"net"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/format/pb"
)

var errSiteNamed = errors.New("this node has learnt its site, and must compare it with the peer's")

// closeWhenSiteIsSet handles a handshake that was made before discovery set this node's site. It makes the connection
// break once the site is set, so that a new handshake compares the sites.
func (id *identity) closeWhenSiteIsSet(c *conn, ours *pb.Hello) {
	if ours.Site == 0 {
		c.Conn = earlyConn{c.Conn, id.site, c.close}
	}
}

// An earlyConn breaks once its node has a site.
type earlyConn struct {
	net.Conn
	site   *atomic.Uint64
	hangUp func() error
}

// check closes the connection if the site has been set. Returning an error is not enough, because gRPC leaves a failed
// write for its reader to notice.
func (c earlyConn) check() error {
	if c.site.Load() == 0 {
		return nil
	}
	_ = c.hangUp()
	return errSiteNamed
}

func (c earlyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err := c.check(); err != nil {
		return 0, err
	}
	return n, err
}

func (c earlyConn) Write(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
