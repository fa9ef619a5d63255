package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/command/demoview"
	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

const (
	demoLock     = "printer"
	maxDemoNodes = 7 // This many fit a terminal of 80 columns.
)

// A demo is a cluster of agents, each in a process of its own. This process has one guest of each agent.
type demo struct {
	size, turns int
	work        time.Duration
	algorithm   settings.Algorithm
	textbook    bool
	traceDir    string

	nodes []*demoNode
	board *demoview.Board
}

type demoNode struct {
	name    string
	process *exec.Cmd
	client  client
	guest   *mutex.Node
}

func demoVerb() *cobra.Command {
	var d demo
	verb := &cobra.Command{
		Use:   "demo",
		Short: "Watch a local cluster share a lock and survive a kill",
		Long: `Demo starts real nodes on loopback and lets them take turns at one lock. Then it
kills the holder's process, and the others drop it and go on. It ends by itself.`,
		Example: `  peerlock demo
  peerlock demo --algorithm token-ring --nodes 5
  peerlock demo --textbook --trace-dir traces && peerlock diagram traces/*.jsonl > demo.svg`,
		Args: cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			switch {
			case d.size < 3 || d.size > maxDemoNodes:
				return failf(exitUsage, "--nodes must be from 3 to %d", maxDemoNodes)
			case d.turns < 1 || d.work < 0:
				return failf(exitUsage, "--turns must be at least 1, and --work must not be negative")
			}
			ctx, stop := signal.NotifyContext(verb.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			err := d.run(ctx, verb.OutOrStdout())
			if ctx.Err() != nil {
				return exitWith(exitSignal + int(syscall.SIGINT))
			}
			return err
		},
	}
	flags := verb.Flags()
	d.algorithm.AddFlag(flags)
	flags.IntVar(&d.size, "nodes", 3, "how many nodes to start")
	flags.IntVar(&d.turns, "turns", 4, "how many holds to show before the kill, and after it")
	flags.DurationVar(&d.work, "work", 400*time.Millisecond, "how long each hold lasts")
	flags.BoolVar(&d.textbook, "textbook", false, settings.TextbookHelp)
	flags.StringVar(&d.traceDir, "trace-dir", "", "write each node's trace to this `directory`, replacing older ones")
	return verb
}

func (d *demo) run(ctx context.Context, out io.Writer) error {
	defer d.stop()
	secret := newSecret()
	var names []string
	for i := range d.size {
		names = append(names, string(rune('a'+i)))
		if err := d.start(ctx, names[i], secret); err != nil {
			return fmt.Errorf("starting node %s: %w", names[i], err)
		}
	}
	d.board = demoview.New(out, names, demoLock, d.algorithm.Algorithm)
	if err := d.awaitView(ctx, d.nodes); err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer fail(nil)
	defer d.kill() // This runs before the clients disconnect, so that the traces end with the last turn.
	turns := make(chan turn)
	for _, node := range d.nodes {
		clients.Go(func() {
			if err := d.contend(ctx, node, turns); err != nil {
				fail(fmt.Errorf("node %s: %w", node.name, err))
			}
		})
	}
	return d.showTurns(ctx, turns)
}

// start runs an agent that ends with this process, and connects to it.
func (d *demo) start(ctx context.Context, name, secret string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	agent := exec.Command(self, "agent", "--tethered", "--log-level=error", "--bind=127.0.0.1:0", "--name="+name,
		fmt.Sprint("--expect=", d.size), "--algorithm="+d.algorithm.String(), fmt.Sprint("--textbook=", d.textbook))
	for _, node := range d.nodes {
		agent.Args = append(agent.Args, "--join="+node.client.addr)
	}
	if d.traceDir != "" {
		path := filepath.Join(d.traceDir, name+".jsonl")
		if err := errors.Join(os.MkdirAll(d.traceDir, 0o777), os.WriteFile(path, nil, 0o666)); err != nil {
			return err
		}
		agent.Args = append(agent.Args, "--trace="+path)
	}
	// Settings meant for a real cluster must not lead the demo's nodes to it.
	agent.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PEERLOCK_") })
	agent.Env = append(agent.Env, "PEERLOCK_SECRET="+secret)
	agent.Stderr = os.Stderr
	_, errIn := agent.StdinPipe() // The pipe closes when this process ends, and the agent then exits.
	stdout, errOut := agent.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return err
	}
	if err := agent.Start(); err != nil {
		return err
	}
	node := &demoNode{name: name, process: agent}
	d.nodes = append(d.nodes, node)
	var addr string
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &addr); err != nil {
		return err
	}
	cfg := transport.Config{Secret: secret}
	node.client.addrs = []string{addr}
	if err := node.client.dialWith(ctx, cfg); err != nil {
		return err
	}
	node.guest, err = node.client.startGuest(cfg, system.Machine{Command: true, Network: singleAddrNetwork{addr: addr}})
	return err
}

// A singleAddrNetwork can dial only one address. It keeps a guest from moving to another member.
type singleAddrNetwork struct {
	system.System
	addr string
}

func (l singleAddrNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if addr != l.addr {
		return nil, errors.New("out of reach")
	}
	return l.System.Dial(ctx, addr)
}

func (d *demo) kill() {
	for _, node := range d.nodes {
		_ = node.process.Process.Kill() // One is dead already.
	}
}

func (d *demo) stop() {
	d.kill()
	for _, node := range d.nodes {
		if node.guest != nil {
			_ = node.guest.Close()
		}
		if node.client.conn != nil {
			node.client.close()
		}
		_ = node.process.Wait()
	}
}

// A turn is one hold of the lock. It lasts until showTurns says whether its node survives.
type turn struct {
	node     *demoNode
	fence    int64
	survives chan bool
}

// contend takes the lock repeatedly, as a loop around 'peerlock run' would.
func (d *demo) contend(ctx context.Context, node *demoNode, turns chan<- turn) error {
	for {
		hold, err := node.guest.Lock(ctx, demoLock)
		if err != nil {
			return err
		}
		survives, goOn := make(chan bool, 1), false
		select {
		case turns <- turn{node, hold.Fence(), survives}:
		case <-ctx.Done():
		}
		select {
		case goOn = <-survives:
		case <-ctx.Done():
		}
		if !goOn {
			context.AfterFunc(ctx, func() { _ = hold.Unlock() }) // Its node is killed while it holds.
			return nil
		}
		if err := hold.Unlock(); err != nil {
			return err
		}
	}
}

// showTurns shows each turn, and kills the node that has the middle one.
func (d *demo) showTurns(ctx context.Context, turns <-chan turn) error {
	var last int64
	for count := 0; ; count++ {
		var t turn
		select {
		case t = <-turns:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if t.fence <= last {
			return fmt.Errorf("fence %d came after %d: please report this bug", t.fence, last)
		}
		last = t.fence
		d.board.Hold(t.node.name, t.fence)
		select {
		case <-time.After(d.work):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if count == 2*d.turns {
			d.board.Finish()
			return nil
		}
		if t.survives <- count != d.turns; count != d.turns {
			continue
		}
		if err := t.node.process.Process.Kill(); err != nil {
			return err
		}
		d.board.Kill(t.node.name)
		if err := d.awaitView(ctx, slices.DeleteFunc(slices.Clone(d.nodes), func(n *demoNode) bool { return n == t.node })); err != nil {
			return err
		}
	}
}

// awaitView waits for a view that has as many members as there are nodes, and shows it.
func (d *demo) awaitView(ctx context.Context, nodes []*demoNode) error {
	const patience = 30 * time.Second
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		s, err := nodes[0].client.status(ctx)
		switch {
		case err != nil:
			return err
		case s.Ready && len(s.Members) == len(nodes):
			d.board.View(s.Epoch, s.Members)
			return nil
		case time.Since(start) > patience:
			return fmt.Errorf("no view of %d nodes after %s: %s", len(nodes), patience, s.Why)
		}
	}
}
