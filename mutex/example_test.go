package mutex_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// Three nodes find each other and share a lock. In real life each is in a process of its own.
func Example() {
	var nodes []*mutex.Node
	var join []string
	for _, name := range []string{"a", "b", "c"} {
		node, err := mutex.Start(mutex.Config{Name: name, Bind: "127.0.0.1:0", Join: join, Expect: 3})
		if err != nil {
			log.Panic(err)
		}
		defer node.Close()
		nodes, join = append(nodes, node), append(join, node.Addr())
	}
	a, b, ctx := nodes[0], nodes[1], context.Background()

	first, err := a.Lock(ctx, "invoice/42")
	if err != nil {
		log.Panic(err)
	}
	_, err = b.TryLock(ctx, "invoice/42")
	fmt.Println(err)
	if err := first.Unlock(); err != nil {
		log.Panic(err)
	}

	second, err := b.Lock(ctx, "invoice/42")
	if err != nil {
		log.Panic(err)
	}
	defer second.Unlock()
	fmt.Println("the fence rose:", second.Fence() > first.Fence())
	// Output:
	// peerlock: lock "invoice/42": already locked
	// the fence rose: true
}

// startAlone starts a cluster of one.
func startAlone() *mutex.Node {
	node, err := mutex.Start(mutex.Config{Name: "a", Bind: "127.0.0.1:0", Expect: 1})
	if err != nil {
		log.Panic(err)
	}
	return node
}

func ExampleNode_Do() {
	node := startAlone()
	defer node.Close()

	err := node.Do(context.Background(), "account/1", func(ctx context.Context, _ *mutex.Hold) error {
		fmt.Println("working, until ctx ends")
		// The context knows what is held, so this mistake is an error and not a hang.
		return node.Do(ctx, "account/1", func(context.Context, *mutex.Hold) error { return nil })
	})
	fmt.Println(err)
	// Output:
	// working, until ctx ends
	// peerlock: lock "account/1": deadlock: this context already holds "account/1", and locks are not reentrant
}

func ExampleNode_Lead() {
	node := startAlone()
	defer node.Close()

	err := node.Lead(context.Background(), "scheduler", func(ctx context.Context, _ *mutex.Hold) error {
		// A real leader works until ctx ends. To return sooner is to resign.
		leader, err := node.Leader(ctx, "scheduler")
		fmt.Println("the leader is", leader)
		return err
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: the leader is a
}

func ExampleNode_Once() {
	node := startAlone()
	defer node.Close()

	tick := func() {
		hold, err := node.Once(context.Background(), "nightly-report", time.Minute)
		if errors.Is(err, mutex.ErrLocked) {
			fmt.Println("this tick is taken")
			return
		} else if err != nil {
			log.Panic(err)
		}
		defer hold.Unlock()
		fmt.Println("writing the report")
	}
	tick()
	tick() // As on a replica whose clock is behind.
	// Output:
	// writing the report
	// this tick is taken
}

func ExampleHold_ExpireAfter() {
	node := startAlone()
	defer node.Close()

	hold, err := node.Lock(context.Background(), "import")
	if err != nil {
		log.Panic(err)
	}
	defer hold.Unlock()
	hold.ExpireAfter(10 * time.Millisecond)

	<-hold.Context().Done() // The work is stuck.
	fmt.Println(hold.Err())
	// Output: peerlock: lock "import": hold lost: it reached the limit set by ExpireAfter
}
