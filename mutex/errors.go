package mutex

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// Errors to look for with [errors.Is]. What a call returns also names the lock and gives the cause.
var (
	// ErrLocked means that TryLock or Once found the name held or claimed.
	ErrLocked = errors.New("already locked")
	// ErrLost means that a hold ended before it was unlocked. Somebody else may have the name.
	ErrLost = errors.New("hold lost")
	// ErrNotHeld means that a hold was already unlocked, or that there was none.
	ErrNotHeld = errors.New("not held")
	// ErrNoQuorum means that this node cannot grant any lock at present.
	ErrNoQuorum = driver.ErrNoQuorum
	// ErrDeadlock means that a wait within [Node.Do] would never have ended.
	ErrDeadlock = errors.New("deadlock")
	// ErrClosed means that Close has been called.
	ErrClosed = driver.ErrClosed
)

// ErrResign, returned or wrapped by a function of [Node.Share], gives up all of the caller's parts.
var ErrResign = errors.New("resigned")

// lockError says which lock an error is about.
func lockError(name string, err error) error {
	return fmt.Errorf("peerlock: lock %q: %w", name, err)
}

// nodeError marks an error that is about no lock in particular.
func nodeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("peerlock: %w", err)
}

func checkName(name string) error { return nodeError(wire.CheckLockName(name)) }
