package main

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// runOptions says which lock the verb run takes, and how.
type runOptions struct {
	name      string
	try       bool
	shared    bool
	limit     uint32
	once      time.Duration
	note      string
	noteGiven bool // noteGiven says that --note was given, even if it is empty.
	timeout   time.Duration
	busyCode  uint8
}

func (o *runOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.try, "try", false, "do not wait if the lock is taken")
	flags.DurationVar(&o.once, "once", 0, "like --try, and keep the lock taken until this `window` has passed")
	flags.DurationVar(&o.timeout, "timeout", 0, "wait no longer than this for the lock")
	flags.Uint8Var(&o.busyCode, "busy-exit", exitBusy, "the exit `code` if the lock is taken")
	flags.BoolVar(&o.shared, "shared", false, "share the lock with other readers")
	flags.Uint32Var(&o.limit, "limit", 0, "take one of `N` slots of the semaphore NAME")
	flags.StringVar(&o.note, "note", "", "the `text` that 'peerlock who' shows (default: machine, process id and command name)")
}

// check returns an error if an option is out of range, or conflicts with another.
func (o *runOptions) check() error {
	switch {
	case o.timeout < 0:
		return failf(exitUsage, "--timeout must not be negative")
	case o.try && o.shared, o.try && o.limit > 0, o.shared && o.limit > 0:
		return failf(exitUsage, "give only one of --try, --shared and --limit; --timeout goes with any")
	case o.once > 0 && (o.shared || o.limit > 0):
		return failf(exitUsage, "--once picks one runner, so it cannot go with --shared or --limit")
	case o.limit > locks.MaxLimit:
		return failf(exitUsage, "the limit is %d: give one from 1 to %d", o.limit, locks.MaxLimit)
	case len(o.note) > wire.MaxNote:
		return failf(exitUsage, "--note has %d bytes: shorten it to %d", len(o.note), wire.MaxNote)
	}
	return withCode(exitUsage, wire.CheckLockName(o.name))
}

// lock makes the call that the options ask for.
func (o *runOptions) lock(ctx context.Context, guest *mutex.Node) (*mutex.Hold, error) {
	switch ctx = mutex.WithNote(ctx, o.note); {
	case o.once > 0:
		return guest.Once(ctx, o.name, o.once)
	case o.try:
		return guest.TryLock(ctx, o.name)
	case o.shared:
		return guest.RLock(ctx, o.name)
	case o.limit > 0:
		return guest.Acquire(ctx, o.name, int(o.limit))
	}
	return guest.Lock(ctx, o.name)
}

// isBlockedBy reports whether a claim conflicts with the call that lock makes.
func (o *runOptions) isBlockedBy(c mutex.Claim) bool {
	return c.State != "waiting" && c.Semaphore == (o.limit > 0) && (!c.Shared || !o.shared)
}

// busy returns the error for a lock that is taken.
func (o *runOptions) busy(state string) error {
	if o.busyCode == 0 {
		return &exitError{}
	}
	return failf(int(o.busyCode), "lock %s %s; 'peerlock who' says by whom", shown(o.name), state)
}
