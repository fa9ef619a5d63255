package transport

import (
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// shortageReported is how long a failure to accept is reported. The next attempt comes well within that time.
const shortageReported = 10 * dialGap

// Windows has its own numbers for these socket errors.
const (
	windowsEMFILE  = syscall.Errno(10024)
	windowsENOBUFS = syscall.Errno(10055)
)

// shortage returns a fault if err means that this process or machine has run out of a resource. Such an error says
// nothing about the other end.
func shortage(err error) (wire.Fault, bool) {
	var detail string
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.EMFILE, windowsEMFILE:
		detail = "this process is out of file descriptors, so it can open no connection; " +
			"raise its limit (ulimit -n, or LimitNOFILE under systemd), or find what leaks them"
	case syscall.ENFILE:
		detail = "this machine is out of file descriptors, so it can open no connection; " +
			"raise its limit (fs.file-max on Linux), or find what leaks them"
	case syscall.ENOBUFS, syscall.ENOMEM, windowsENOBUFS:
		detail = "this machine has no memory for another connection; free some, or find what leaks sockets"
	default:
		return wire.Fault{}, false
	}
	return wire.Fault{Kind: wire.Local, Detail: detail}, true
}

// An acceptShortage remembers the latest shortage that made Accept fail. The caller's address is unknown, so the
// failure cannot be reported to Handlers.Fault.
type acceptShortage struct {
	mu     sync.Mutex
	detail string
	until  time.Time
}

func (a *acceptShortage) note(f wire.Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.detail, a.until = f.Detail, time.Now().Add(shortageReported)
}

// Explain adds a warning to r while a shortage prevents the node from accepting connections.
func (t *Transport) Explain(r *wire.Report) {
	a := &t.acceptShortage
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.until) && !slices.Contains(r.Warnings, a.detail) {
		r.Warnings = append(r.Warnings, a.detail)
	}
}
