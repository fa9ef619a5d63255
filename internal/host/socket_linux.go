package host

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/peerlock/peerlock/internal/rig/race"
)

// A socket is a TCP connection that reads and writes without telling Go's scheduler.
//
// Package net announces each system call in case it blocks. In a process that was idle, that wakes
// the runtime's monitor thread, which then polls every 20 µs: on every lock message, and at a cost
// near that of the message. These calls never block, since the descriptor is non-blocking and
// waiting is left to the poller as usual, with its deadlines.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is one direction of a socket. It lives there so that a call allocates nothing.
type transfer struct {
	mu    sync.Mutex
	try   func(fd uintptr) (over bool)
	data  []byte
	done  int
	errno syscall.Errno
}

func quicken(conn net.Conn) (net.Conn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	s := &socket{Conn: conn, raw: raw}
	s.in.try, s.out.try = s.in.read, s.out.write
	return s, nil
}

func (s *socket) Read(data []byte) (int, error) {
	n, err := s.run(&s.in, "read", s.raw.Read, data)
	if n == 0 && err == nil && len(data) > 0 {
		err = io.EOF
	}
	return n, err
}

func (s *socket) Write(data []byte) (int, error) { return s.run(&s.out, "write", s.raw.Write, data) }

// run has the poller repeat a transfer's try until it is over.
func (s *socket) run(t *transfer, op string, poll func(func(uintptr) bool) error, data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.done, t.errno = data, 0, 0
	err := poll(t.try)
	t.data = nil
	if err == nil && t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
	}
	return t.done, err
}

func (t *transfer) read(fd uintptr) bool {
	t.call(syscall.SYS_READ, fd)
	return t.errno != syscall.EAGAIN
}

func (t *transfer) write(fd uintptr) bool {
	for t.call(syscall.SYS_WRITE, fd) && t.done < len(t.data) {
		continue
	}
	return t.errno != syscall.EAGAIN
}

// call moves as much as it can of what is left, and reports whether there was no error.
func (t *transfer) call(trap, fd uintptr) bool {
	for {
		rest := t.data[t.done:]
		// As in package syscall, a write comes before the read that gets it. Otherwise the race detector
		// would not see that one node's release comes before the grant of another in the same process.
		race.Order()
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)))
		race.Order()
		if t.errno = errno; errno == 0 {
			t.done += int(n)
		}
		if errno != syscall.EINTR {
			return errno == 0
		}
	}
}
