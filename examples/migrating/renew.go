package migrating

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	errOldLockLost = errors.New("the old lock was lost")
	errNotRenewed  = fmt.Errorf("%w: it was not renewed in time", errOldLockLost)
)

// whileRenewed runs work under an old lock that the caller has taken. A call of renew must fail if the lock is no longer
// held, and must otherwise keep it for ttl.
//
// The lock is renewed before the work, every quarter of ttl during it, and after it. The work's context ends if a
// renewal fails, or when nine tenths of ttl have passed since the last good renewal was sent. The error then matches
// errOldLockLost.
func whileRenewed(ctx context.Context, ttl time.Duration, renew, work func(context.Context) error) error {
	// The lock is renewed until the work returns, even after ctx has ended.
	held, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	margin := ttl / 10
	expiry := time.AfterFunc(ttl-margin, func() { lose(errNotRenewed) })
	defer expiry.Stop()
	renewOnce := func() {
		sent := time.Now()
		if err := renew(held); err != nil {
			lose(fmt.Errorf("%w: %w", errOldLockLost, err))
			return
		}
		expiry.Reset(ttl - margin - time.Since(sent))
	}
	if renewOnce(); held.Err() != nil {
		return context.Cause(held)
	}

	workCtx, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	context.AfterFunc(held, func() { stopWork(context.Cause(held)) })

	err := repeatDuring(ttl/4, renewOnce, func() error { return work(workCtx) })
	if held.Err() == nil {
		renewOnce()
	}
	return errors.Join(context.Cause(held), err)
}

// repeatDuring calls tick at each interval while work runs. No call of tick outlasts repeatDuring, even if work panics.
func repeatDuring(interval time.Duration, tick func(), work func() error) error {
	stop := make(chan struct{})
	defer func() { stop <- struct{}{} }()
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(interval):
				tick()
			}
		}
	}()
	return work()
}
