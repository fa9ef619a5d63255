package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

// nodeVariable holds a nodeSpec as JSON, in a copy of this program that is to run a node.
const nodeVariable = "EXAMPLE_NODE"

type nodeSpec struct {
	Cluster, Name string
	Addr          string // Addr is empty for a guest.
	Join, Blocked []string
	Lease         time.Duration
	Idle          bool
}

// An order is a command for one node. Names and notes are bytes, because JSON would change those that are not UTF-8.
type order struct {
	Reblock bool // Reblock makes Blocked the addresses that the node cannot reach.
	Blocked []string
	Hold    []byte // Hold is a name to take.
	Note    []byte
	Then    []byte // Then is a name to wait for within Hold. Both are then released.
	Load    int    // Load is a number of names to take.
}

// runNode runs a node, and exits when its orders end. It returns only if the node cannot start.
func runNode(text string) error {
	var spec nodeSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	cfg := mutex.Config{Cluster: spec.Cluster, Name: spec.Name, Join: spec.Join, Lease: spec.Lease, Guest: spec.Addr == ""}
	if !cfg.Guest {
		cfg.Bind, cfg.Expect, cfg.AllowGuests = spec.Addr, len(spec.Join), true
	}
	network := &firewall{}
	network.block(spec.Blocked)
	system.Attach(&cfg, system.Machine{Network: network}) // Only this repository can replace a node's network.
	node, err := mutex.Start(cfg)
	if err != nil {
		return fmt.Errorf("%s: %w", spec.Name, err)
	}
	if !spec.Idle {
		work(context.Background(), node, cfg)
	}
	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		if orders.Decode(&o) != nil {
			os.Exit(0)
		}
		if o.Reblock {
			network.block(o.Blocked)
			continue
		}
		go func() {
			if err := o.carryOut(context.Background(), node, spec.Name); err != nil {
				log.Printf("%s: %v", spec.Name, err)
			}
		}()
	}
}

func (o order) carryOut(ctx context.Context, node *mutex.Node, name string) error {
	switch {
	case o.Load > 0:
		return load(ctx, node, "load/"+name+"/", o.Load)
	case o.Then != nil:
		return node.Do(ctx, string(o.Hold), func(ctx context.Context, _ *mutex.Hold) error {
			sleep(ctx, time.Second) // The others take their first names meanwhile.
			return node.Do(ctx, string(o.Then), func(context.Context, *mutex.Hold) error { return nil })
		})
	}
	return node.Do(mutex.WithNote(ctx, string(o.Note)), string(o.Hold), untilLost)
}

// load takes many names, and never releases them.
func load(ctx context.Context, node *mutex.Node, prefix string, count int) error {
	const callers = 64
	results := make(chan error, callers)
	for first := range callers {
		go func() {
			var err error
			for i := first; i < count && err == nil; i += callers {
				_, err = node.Lock(ctx, fmt.Sprint(prefix, i))
			}
			results <- err
		}()
	}
	for range callers {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}
