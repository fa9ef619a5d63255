package languages

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// sellerVariable makes the test binary a seller. Its value has the addresses of the members.
const sellerVariable = "TEST_SELL_THROUGH"

func startGuest(join, cluster string) (*mutex.Node, error) {
	return mutex.Start(mutex.Config{Guest: true, Join: []string{join}, Secret: secret, Cluster: cluster})
}

// sellInGo does what seller.py and seller.mjs do, as a guest.
func sellInGo(join string) {
	node, err := startGuest(join, os.Getenv("PEERLOCK_CLUSTER"))
	ask := func(verb string, hold *mutex.Hold, now time.Duration, value int64) (next int64) {
		fmt.Println(verb, hold.Fence(), int64(now), value)
		_, err = fmt.Scanln(&next)
		return next
	}
	for err == nil {
		_ = node.Do(context.Background(), "tickets", func(_ context.Context, hold *mutex.Hold) error {
			if now, left := procs.Now(), hold.Remaining(); left > 0 {
				ticket := ask("read", hold, now, int64(left))
				time.Sleep(5 * time.Millisecond)
				if now := procs.Now(); hold.Err() == nil {
					ask("sell", hold, now, ticket)
				}
				ask("done", hold, procs.Now(), 0)
			}
			return nil
		})
	}
	log.Fatal(err)
}

// A market is three members, two gateways, and five sellers that share one ledger.
type market struct {
	t         *testing.T
	root, dir string
	ledger    ledger
	running   map[string]*procs.Command
	addrs     map[string]string // addrs has the address of each member.
	trap      atomic.Pointer[trap]
}

// A trap holds back the next message of one seller with one verb, so that a fault strikes while that seller has the lock.
type trap struct {
	seller, verb string
	caught       chan message
	release      chan struct{}
}

func (m *market) join() string { return strings.Join(slices.Collect(maps.Values(m.addrs)), ",") }

// start starts a process by its name. The sellers python1 and node1 use gateway1, and so on.
func (m *market) start(name string) {
	t, socket := m.t, "unix:"+filepath.Join(m.dir, name[len(name)-1:])
	switch name[:len(name)-1] {
	case "member":
		delete(m.addrs, name)
		m.running[name] = peerlock(t, "agent", "--tethered", "--name="+name, "--bind="+procs.AnyPort, "--join="+m.join(),
			"--expect=3", "--lease=600ms", "--allow-guests")
		m.addrs[name] = m.running[name].Line()
	case "gateway":
		m.running[name] = peerlock(t, "gateway", "--addr="+m.join(), "--listen="+socket)
	case "python":
		python := filepath.Join(m.root, "clients", "python")
		m.startSeller(name, prepare(t, "python3", filepath.Join(python, "tests", "seller.py")).With("PYTHONPATH="+python, "PEERLOCK_GATEWAY="+socket))
	case "node":
		m.startSeller(name, prepare(t, "node", filepath.Join(m.root, "clients", "node", "test", "seller.mjs")).With("PEERLOCK_GATEWAY="+socket))
	case "go":
		m.startSeller(name, prepare(t, os.Args[0]).With(sellerVariable+"="+m.join()))
	}
}

func (m *market) startSeller(name string, seller *procs.Command) {
	replies, err := seller.StdinPipe()
	require.NoError(m.t, err)
	lines, output := io.Pipe()
	seller.Stdout = output
	m.running[name] = seller.Begin()
	go func() {
		<-seller.Exited
		_ = output.Close()
	}()
	go func() {
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			msg := message{seller: name}
			if _, err := fmt.Sscan(scanner.Text(), &msg.verb, &msg.fence, &msg.now, &msg.value); err != nil {
				panic(fmt.Sprintf("%s said %q: %v", name, scanner.Text(), err))
			}
			fmt.Fprintln(replies, m.serve(msg))
		}
	}()
}

// serve applies a message. A trap delays the reply to a read, and the effect of a sale.
func (m *market) serve(msg message) (next int) {
	if msg.verb != "sell" {
		next = m.ledger.apply(msg)
	}
	if trap := m.trap.Load(); trap != nil && trap.seller == msg.seller && trap.verb == msg.verb && m.trap.CompareAndSwap(trap, nil) {
		trap.caught <- msg
		<-trap.release
	}
	if msg.verb == "sell" {
		next = m.ledger.apply(msg)
	}
	return next
}

// during runs f while a seller waits for the reply to a message.
func (m *market) during(seller, verb string, f func(message)) {
	trap := &trap{seller, verb, make(chan message, 1), make(chan struct{})}
	defer close(trap.release)
	m.trap.Store(trap)
	select {
	case msg := <-trap.caught:
		f(msg)
	case <-time.After(procs.Timeout):
		m.t.Fatalf("%s does not get the lock", seller)
	}
}

func TestNoTicketIsSoldTwice(t *testing.T) {
	m := &market{t: t, root: needClients(t), ledger: ledger{spans: map[int64]span{}}, running: map[string]*procs.Command{}, addrs: map[string]string{}}
	var err error
	m.dir, err = os.MkdirTemp("", "") // The path of t.TempDir may be too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(m.dir) })
	for name := range strings.FieldsSeq("member1 member2 member3 gateway1 gateway2 python1 python2 node1 node2 go1") {
		m.start(name)
	}
	observer, err := startGuest(m.join(), t.Name())
	require.NoError(t, err)
	defer observer.Close()

	const host = "the holder's host"
	for _, fault := range []struct {
		holder, verb, victim string
		signal               syscall.Signal
	}{
		{"python1", "read", "python1", syscall.SIGKILL}, {"node1", "read", "node1", syscall.SIGKILL}, {"go1", "read", "go1", syscall.SIGKILL},
		{"python2", "read", "python2", syscall.SIGSTOP}, {"node2", "read", "node2", syscall.SIGSTOP}, {"go1", "sell", "go1", syscall.SIGSTOP},
		{"python1", "sell", "python1", syscall.SIGSTOP}, {"node1", "sell", "node1", syscall.SIGSTOP},
		{"python1", "read", "gateway1", syscall.SIGKILL}, {"node2", "read", "gateway2", syscall.SIGSTOP}, {"node1", "read", "gateway1", syscall.SIGTERM},
		{"python2", "read", host, syscall.SIGSTOP}, {"node2", "read", host, syscall.SIGKILL},
	} {
		m.during(fault.holder, fault.verb, func(msg message) {
			victim := fault.victim
			if victim == host {
				victim = "member1" // The hold may have been lost already, on a busy machine.
				if found, _ := observer.Inspect(t.Context(), "tickets"); len(found.Claims) > 0 {
					victim = found.Claims[0].Host
				}
			}
			t.Logf("%s is %v while %s holds", victim, fault.signal, fault.holder)
			process := m.running[victim]
			process.Signal(fault.signal)
			procs.Eventually(t, "another seller sells", func() bool { return m.ledger.soldAfter(msg.fence) })
			if fault.signal == syscall.SIGSTOP {
				process.Signal(syscall.SIGCONT)
			} else {
				<-process.Exited
				m.start(victim)
			}
		})
		if fault.victim == host { // The next fault must find a quorum to spare.
			procs.Eventually(t, "the member is back", func() bool { return len(observer.Members()) == 3 })
		}
	}
	for seller := range strings.FieldsSeq("python1 python2 node1 node2 go1") {
		m.during(seller, "sell", func(message) {})
	}

	require.NoError(t, m.ledger.check())
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	t.Logf("%d tickets were sold, and %d late sales were refused", len(m.ledger.sales), m.ledger.refused)
	require.GreaterOrEqual(t, m.ledger.refused, 3, "a seller of each language was paused between its check and its sale")
}
