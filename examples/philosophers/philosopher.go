package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

const mealTime = 200 * time.Millisecond

// A philosopher is one of the five processes.
type philosopher struct {
	replicas.Member[report]
	node        *mutex.Node
	left, right string
}

func dine(me replicas.Member[report], algorithm mutex.Algorithm) error {
	node, err := mutex.Start(mutex.Config{
		Name:      me.Name,
		Bind:      "127.0.0.1:0",
		Join:      me.Join,
		Expect:    len(table),
		Algorithm: algorithm,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	me.Announce(node.Addr())

	seat := slices.Index(table, me.Name)
	p := philosopher{me, node, fork(seat), fork(seat + 1)}
	ctx := context.Background()
	if err := p.oneByOne(ctx); errors.Is(err, mutex.ErrDeadlock) {
		p.Report(report{Course: oneByOne, Did: "goes hungry: " + err.Error(), Deadlocked: true})
	} else if err != nil {
		return err
	}
	p.Meet()
	return p.bothAtOnce(ctx)
}

func fork(seat int) string { return fmt.Sprint("fork/", seat%len(table)+1) }

// oneByOne nests two calls of Do. The inner call gets the outer call's context, which records the lock that is already
// held. That lets peerlock find the cycle.
func (p philosopher) oneByOne(ctx context.Context) error {
	return p.node.Do(ctx, p.left, func(ctx context.Context, _ *mutex.Hold) error {
		p.Report(report{Course: oneByOne, Did: "takes " + p.left + " and reaches for " + p.right})
		p.Meet() // Force the worst case, in which everyone holds a left fork.
		return p.node.Do(ctx, p.right, func(context.Context, *mutex.Hold) error {
			p.eat(oneByOne)
			return nil
		})
	})
}

// bothAtOnce cannot deadlock, in whatever order it names the forks.
func (p philosopher) bothAtOnce(ctx context.Context) error {
	forks, err := p.node.LockAll(ctx, p.left, p.right)
	if err != nil {
		return err
	}
	p.eat(bothAtOnce)
	return forks.Unlock()
}

func (p philosopher) eat(course int) {
	time.Sleep(mealTime)
	p.Report(report{Course: course, Did: "eats with " + p.left + " and " + p.right, Ate: true})
}
