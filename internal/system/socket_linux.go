package system

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// A socket is a TCP connection that reads and writes with raw system calls, which Go's scheduler does not see.
//
// Package net tells the scheduler about each system call, in case the call blocks. In an idle process that wakes the
// runtime's monitor thread, which then polls every 20 µs. This happens for every lock message, and costs almost as much
// as the message. Raw calls are safe here because the descriptor is non-blocking. Go's poller still does the waiting,
// and still applies deadlines.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is the state of one direction of a socket. It is part of the socket so that a call allocates nothing.
type transfer struct {
	mu    sync.Mutex
	try   func(fd uintptr) (finished bool)
	data  []byte
	done  int
	errno syscall.Errno
}

// withRawIO wraps a TCP connection in a socket. It closes the connection if that fails.
func withRawIO(conn net.Conn) (net.Conn, error) {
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

// run reads or writes data. The poller calls t.try each time the descriptor is ready, until t.try reports that it has
// finished.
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

// call makes one read or write of the remaining data, and reports whether it succeeded.
func (t *transfer) call(trap, fd uintptr) bool {
	for {
		rest := t.data[t.done:]
		// Tell the race detector that a write happens before the read that receives it, as package syscall does.
		// Otherwise it would not see that one node's release precedes the grant of another node in the same process.
		syncForRaceDetector()
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)))
		syncForRaceDetector()
		if t.errno = errno; errno == 0 {
			t.done += int(n)
		}
		if errno != syscall.EINTR {
			return errno == 0
		}
	}
}
