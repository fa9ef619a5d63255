package adapters

import (
	"context"
	"errors"

	"github.com/tus/tusd/v2/pkg/handler"

	"github.com/peerlock/peerlock/mutex"
)

// An uploadLocker is a handler.Locker, for StoreComposer.UseLocker.
type uploadLocker struct{ node *mutex.Node }

func (l uploadLocker) NewLock(id string) (handler.Lock, error) {
	return &uploadLock{node: l.node, name: "tusd/" + id}, nil
}

type uploadLock struct {
	node *mutex.Node
	name string
	hold *mutex.Hold
}

// Lock takes the upload's lock. It asks the current request to stop when a request on any node wants the upload, or
// when the hold is lost.
func (l *uploadLock) Lock(ctx context.Context, requestUnlock func()) error {
	hold, err := l.node.Lock(ctx, l.name)
	if err != nil && ctx.Err() != nil {
		return handler.ErrLockTimeout
	} else if err != nil {
		return err
	}
	l.hold = hold
	go func() {
		select {
		case <-hold.Wanted():
		case <-hold.Context().Done():
		}
		if !errors.Is(context.Cause(hold.Context()), mutex.ErrNotHeld) {
			requestUnlock()
		}
	}()
	return nil
}

func (l *uploadLock) Unlock() error { return l.hold.Unlock() }
