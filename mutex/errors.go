package mutex

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// Test for these errors with [errors.Is]. The error that a call returns also names the lock and gives the cause.
var (
	// ErrLocked means that a try found the name held or requested by another caller, that Once found its window already
	// granted, or that a wait reached the bound of [WithMaxWait]. A [*BusyError] comes with it.
	ErrLocked = errors.New("already locked")
	// ErrLost means that a hold ended before it was unlocked. Somebody else may have the name. A [LostError] says why.
	ErrLost = errors.New("hold lost")
	// ErrNotHeld means that a hold was already unlocked, or was never granted.
	ErrNotHeld = errors.New("not held")
	// ErrNoQuorum means that this node cannot grant any lock at present.
	ErrNoQuorum = driver.ErrNoQuorum
	// ErrDeadlock means that a wait within [Node.Do] would never have ended.
	ErrDeadlock = errors.New("deadlock")
	// ErrClosed means that Close has been called.
	ErrClosed = driver.ErrClosed
)

// ErrResign gives up all of a caller's parts, when a function of [Node.Share] returns or wraps it.
var ErrResign = errors.New("resigned")

// lockError adds the name of a lock to an error.
func lockError(name string, err error) error {
	return fmt.Errorf("peerlock: lock %q: %w", name, err)
}

// nodeError adds the package's prefix to an error that concerns no single lock. It returns nil for nil.
func nodeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("peerlock: %w", err)
}

func checkName(name string) error { return nodeError(wire.CheckLockName(name)) }
