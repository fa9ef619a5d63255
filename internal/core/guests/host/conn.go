package host

import (
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Conn is the host's end of a connection. It is new until its Hello arrives, then carries one session, and in the end
// is closed. While it carries a session, that session's conn points back to it.
type Conn struct {
	// Wake tells the driver that Pull may have a message. It is called from inside the machine, which it must not call.
	Wake func()

	session      *session           // session is nil while the connection is new, and once it is closed.
	closed       bool               // closed is true once either end has closed the connection.
	unsent       guests.HostMessage // unsent is a message other than a response, until it is pulled.
	owesResponse bool               // owesResponse is true if a response is due even though no call has changed.
	echo         wire.Time          // echo is the Sent of the latest request.
	sentView     wire.ViewID        // sentView is the latest view that was sent.
}

func (c *Conn) isNew() bool { return c.session == nil && !c.closed }

func (c *Conn) oweResponse() {
	c.owesResponse = true
	c.Wake()
}

// responseDue reports whether a connection that carries a session has a response to send.
func (c *Conn) responseDue() bool { return c.owesResponse || !c.session.dirty.empty() }

// close ends the connection from the host's side, with a last message.
func (c *Conn) close(last guests.Close) {
	c.detach()
	c.unsent = &last
	c.Wake()
}

// detach marks the connection as closed, and parts it from its session.
func (c *Conn) detach() {
	if c.session != nil {
		c.session.conn = nil
	}
	c.session, c.closed = nil, true
}
