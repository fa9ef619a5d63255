package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

// A teller is one of the three processes.
type teller struct {
	replicas.Member[report]
	node    *mutex.Node
	account account
}

func work(me replicas.Member[report], algorithm mutex.Algorithm, account account) error {
	node, err := mutex.Start(mutex.Config{
		Name:      me.Name,
		Bind:      "127.0.0.1:0",
		Join:      me.Join,
		Expect:    len(tellers),
		Algorithm: algorithm,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	me.Announce(node.Addr())

	t := teller{me, node, account}
	play := t.depositMeanwhile
	if t.Name == sleeper {
		play = t.depositWithBadLuck
	}
	if err := play(); err != nil {
		return err
	}
	t.Meet() // Stay until all are done: the sleeper needs a cluster to come back to.
	return nil
}

// deposit adds to the balance. It calls pause between checking the hold and writing, which no lock can protect.
func (t teller) deposit(pause func()) error {
	ctx := context.Background() // Real code would use hold.Context, which stops most late writes.
	hold, err := t.node.Lock(ctx, "account/"+t.account.id)
	if err != nil {
		return err
	}
	defer hold.Unlock()

	balance, err := t.account.read(ctx, hold.Fence())
	if err != nil {
		return err
	}
	t.Report(report{Did: fmt.Sprintf("locks with fence %d, and reads %d", hold.Fence(), balance)})
	if err := hold.Err(); err != nil {
		return err
	}
	pause() // The hold was good a moment ago.
	if err := t.account.write(ctx, hold.Fence(), balance+amount); err != nil {
		return fmt.Errorf("writing %d with fence %d: %w", balance+amount, hold.Fence(), err)
	}
	t.Report(report{Did: fmt.Sprint("writes ", balance+amount), Event: deposited})
	return nil
}

func (t teller) depositWithBadLuck() error {
	err := t.deposit(func() {
		t.Meet()
		t.Report(report{Did: "is FROZEN between checking its hold and writing", Event: readyToFreeze})
		t.Meet() // The others have made their deposits.
	})
	if !errors.Is(err, errFenced) {
		return err
	}
	t.Report(report{Did: "is REFUSED " + err.Error(), Event: refused})
	return t.deposit(func() {})
}

func (t teller) depositMeanwhile() error {
	t.Meet() // The sleeper holds the lock.
	if err := t.deposit(func() {}); err != nil {
		return err
	}
	t.Meet()
	return nil
}
