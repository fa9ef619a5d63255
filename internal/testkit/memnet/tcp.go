package memnet

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// window is how many unread bytes make a writer wait.
const window = 256 << 10

type listener struct {
	host    *Host
	addr    netip.AddrPort
	backlog []*conn
	closed  bool
	changed signal
}

// connect returns the dialler's end of a new connection, and queues the other end.
func (l *listener) connect(dialler *Host, from, to netip.AddrPort) *conn {
	there := &pipe{from: dialler, to: l.host, ends: link{from.Addr(), to.Addr()}}
	back := &pipe{from: l.host, to: dialler, ends: link{to.Addr(), from.Addr()}}
	near := &conn{host: dialler, local: from, remote: to, in: back, out: there}
	far := &conn{host: l.host, local: to, remote: from, in: there, out: back}
	for _, c := range []*conn{near, far} {
		c.host.conns[c], c.host.net.pipes[c.in] = true, true
	}
	l.backlog = append(l.backlog, far)
	l.changed.raise()
	return near
}

func (l *listener) Accept() (net.Conn, error) {
	n := l.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for !l.closed {
		if len(l.backlog) > 0 {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
		n.wait(&l.changed, nil, time.Time{})
	}
	return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	if l.closed {
		return
	}
	l.closed = true
	delete(l.host.listeners, l.addr.Port())
	for _, c := range l.backlog {
		c.close()
	}
	l.changed.raise()
}

// A pipe is one direction of a connection.
type pipe struct {
	from, to *Host
	ends     link
	segments []segment
	unread   int
	changed  signal
}

type segment struct {
	data []byte    // data is nil at the end of the stream.
	due  time.Time // due is zero while a cut holds the segment back.
}

func (p *pipe) push(data []byte) {
	p.segments = append(p.segments, segment{data: data})
	p.unread += len(data)
	p.release()
}

// release sends the segments that a cut has held back, if the link is open. Those segments are always at the end of the
// queue.
func (p *pipe) release() {
	if n := p.from.net; n.open(p.from, p.to) && p.from.has(p.ends.from) && p.to.has(p.ends.to) {
		for i := len(p.segments) - 1; i >= 0 && p.segments[i].due.IsZero(); i-- {
			p.segments[i].due = time.Now().Add(n.delay)
			p.changed.raise()
		}
	}
}

// ended reports whether the end of the stream has reached the reader.
func (p *pipe) ended() bool {
	last := len(p.segments) - 1
	return last >= 0 && p.segments[last].data == nil && passed(p.segments[last].due)
}

type conn struct {
	host            *Host
	local, remote   netip.AddrPort
	in, out         *pipe
	closed          bool
	readBy, writeBy time.Time
}

func (c *conn) Read(b []byte) (int, error) {
	n, p := c.host.net, c.in
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.fail("read", net.ErrClosed)
		case passed(c.readBy):
			return 0, c.fail("read", errTimeout)
		case len(p.segments) == 0:
			n.wait(&p.changed, nil, c.readBy)
		case !passed(p.segments[0].due):
			n.wait(&p.changed, nil, earlier(c.readBy, p.segments[0].due))
		case p.segments[0].data == nil:
			return 0, io.EOF
		default:
			first := &p.segments[0]
			count := copy(b, first.data)
			if first.data = first.data[count:]; len(first.data) == 0 {
				p.segments = p.segments[1:]
			}
			p.unread -= count
			p.changed.raise()
			return count, nil
		}
	}
}

func (c *conn) Write(b []byte) (int, error) {
	n := c.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.fail("write", net.ErrClosed)
		case passed(c.writeBy):
			return 0, c.fail("write", errTimeout)
		case c.in.ended():
			return 0, c.fail("write", syscall.EPIPE)
		case len(b) == 0:
			return 0, nil
		case c.out.unread < window:
			c.out.push(bytes.Clone(b))
			return len(b), nil
		case !n.pipes[c.out]: // The peer has closed, so wait until that becomes visible.
			n.wait(&c.in.changed, nil, earlier(c.writeBy, c.in.segments[len(c.in.segments)-1].due))
		default:
			n.wait(&c.out.changed, nil, c.writeBy)
		}
	}
}

func (c *conn) Close() error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	c.close()
	return nil
}

func (c *conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	delete(c.host.conns, c)
	delete(c.host.net.pipes, c.in)
	c.out.push(nil)
	c.wake()
}

func (c *conn) wake() {
	c.in.changed.raise()
	c.out.changed.raise()
}

func (c *conn) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error      { return c.set(t, &c.readBy, &c.writeBy) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.set(t, &c.readBy) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.set(t, &c.writeBy) }

func (c *conn) set(t time.Time, deadlines ...*time.Time) error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	for _, deadline := range deadlines {
		*deadline = t
	}
	c.wake()
	return nil
}
