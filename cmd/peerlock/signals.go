package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilStopped returns a context that ends on SIGTERM, SIGINT or SIGHUP. After stop, the first two end the process.
func untilStopped(ctx context.Context) (_ context.Context, stop func()) {
	signal.Ignore(syscall.SIGPIPE) // The process keeps running if the reader of its log goes away.
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // SIGHUP is ignored under nohup.
		signal.Notify(hangups, syscall.SIGHUP) // It stays caught, since a terminal that closes sends it twice.
	}
	ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case <-hangups:
			stop()
		case <-ctx.Done():
		}
	}()
	return ctx, stop
}
