package lan

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/netns"
	"github.com/peerlock/peerlock/mutex"
)

// timeout only ends a test that hangs.
const timeout = time.Minute

// A spec is how a process sets up its node. All have one secret.
type spec struct {
	Name, Site, Bind, DataDir string
	Lease                     time.Duration
	Guest, AllowGuests        bool
	PortTaken                 bool // PortTaken has another socket on the box take mDNS's port for IPv4.
	Avahi                     bool // Avahi starts another responder, which shares that port, before the node.
}

// A report is a process's answer to each command.
type report struct {
	Addr, Why        string
	Members          []string
	Heard            int  // Heard counts the peers that answer the node.
	Holding          bool // Holding is set while the node holds the lock with its own name, which it always wants.
	Lost             int64
	Sockets          int   // Sockets counts the UDP sockets on the box.
	Unicast, Queries int64 // These count the unicast packets and the site's queries that the other responder has received.
}

// TestMain lets this binary be the program on a box.
func TestMain(m *testing.M) {
	if text := os.Getenv("TEST_AS_BOX"); text != "" {
		if err := serve(text); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	_ = flag.Set("test.parallel", "32") // The command line overrides this. These tests wait for the network, not for cores.
	os.Exit(m.Run())
}

func serve(text string) error {
	var s spec
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	if s.PortTaken {
		taken, err := net.ListenUDP("udp4", &net.UDPAddr{Port: 5353})
		if err != nil {
			return err
		}
		defer taken.Close()
	}
	var avahi responder
	if s.Avahi {
		if err := avahi.listen(s.Site); err != nil {
			return err
		}
	}
	expect := 3
	if s.Guest {
		expect = 0
	}
	node, err := mutex.Start(mutex.Config{
		Name: s.Name, Bind: s.Bind, DataDir: s.DataDir, Lease: s.Lease, Guest: s.Guest, AllowGuests: s.AllowGuests,
		Discover: Peers(s.Site), Expect: expect, Secret: "a secret for the tests alone",
	})
	if err != nil {
		return err
	}
	var holding atomic.Bool
	var lost atomic.Int64
	go func() {
		for {
			hold, err := node.Lock(context.Background(), s.Name)
			if err != nil {
				return
			}
			holding.Store(true)
			<-hold.Context().Done()
			holding.Store(false)
			lost.Add(1)
			_ = hold.Unlock()
		}
	}()
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch commands.Text() {
		case "close":
			err = node.Close()
		case "garbage": // Some devices send packets that are not DNS to this group.
			err = send(node.Addr(), "224.0.0.251:5353", "no DNS")
		case "unicast":
			err = send(node.Addr(), "127.0.0.1:5353", unicast)
		}
		if err != nil {
			return err
		}
		status := node.Status()
		r := report{
			Addr: node.Addr(), Why: status.Why, Members: node.Members(),
			Holding: holding.Load(), Lost: lost.Load(), Unicast: avahi.unicast.Load(), Queries: avahi.queries.Load(),
		}
		for _, p := range status.Peers {
			if p.Heard {
				r.Heard++
			}
		}
		for _, table := range []string{"/proc/net/udp", "/proc/net/udp6"} {
			rows, _ := os.ReadFile(table)
			r.Sockets += strings.Count(string(rows), ": ")
		}
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

// send sends a datagram within the box's namespace, from the IP address of a node.
func send(node, to, text string) error {
	from := &net.UDPAddr{IP: netip.MustParseAddrPort(node).Addr().AsSlice()}
	c, err := net.DialUDP("udp4", from, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(to)))
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Write([]byte(text))
	return err
}

const unicast = "for the other responder"

// A responder holds port 5353 as Avahi does, and counts what it receives.
type responder struct{ unicast, queries atomic.Int64 }

func (r *responder) listen(site string) error {
	id, errSite := siteID(site)
	link, errLink := net.InterfaceByName("eth0")
	socket, err := net.ListenMulticastUDP("udp4", link, &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: mdnsPort})
	if err := errors.Join(errSite, errLink, err); err != nil {
		return err
	}
	go func() {
		packet := make([]byte, maxPacket)
		for size, err := socket.Read(packet); err == nil; size, err = socket.Read(packet) {
			switch string(packet[:size]) {
			case unicast:
				r.unicast.Add(1)
			case string(zone{question: questionFor(id)}.query()):
				r.queries.Add(1)
			}
		}
	}()
	return nil
}

// A program is a process with a node, on a box.
type program struct {
	*netns.Box
	spec
	t        *testing.T
	commands io.Writer
	reports  *json.Decoder
	kill     func()
}

// threePrograms prepares the programs a, b and c, at the addresses that a format gives for 1, 2 and 3.
func threePrograms(t *testing.T, network *netns.Switch, format string, s spec) (all []*program) {
	for i, name := range []string{"a", "b", "c"} {
		p := &program{Box: network.Box(fmt.Sprintf(format, i+1)), spec: s, t: t}
		p.Name += name
		all = append(all, p)
	}
	return all
}

func start(all ...*program) {
	for _, p := range all {
		t := p.t
		self, err := os.Executable()
		require.NoError(t, err)
		text, err := json.Marshal(p.spec)
		require.NoError(t, err)
		cmd := p.Enter(exec.Command(self))
		var stderr strings.Builder
		cmd.Env, cmd.Stderr = []string{"TEST_AS_BOX=" + string(text)}, &stderr
		p.commands, err = cmd.StdinPipe()
		require.NoError(t, err)
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		p.reports = json.NewDecoder(output)
		p.kill = func() {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
			assert.Empty(t, stderr.String(), "the standard error of %s", p.Name)
		}
		t.Cleanup(p.kill)
	}
}

func (p *program) command(text string) (r report) {
	_, err := fmt.Fprintln(p.commands, text)
	require.NoError(p.t, err)
	require.NoError(p.t, p.reports.Decode(&r))
	return r
}

// awaitCluster waits until the programs are one cluster in which each holds its lock. Otherwise it says what is wrong.
func awaitCluster(limit time.Duration, all ...*program) error {
	var names []string
	for _, p := range all {
		names = append(names, p.Name)
	}
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		var problem error
		for _, p := range all {
			if r := p.command(""); !r.Holding || r.Why != "" || !slices.Equal(r.Members, names) {
				problem = fmt.Errorf("after %v, %s says %+v", limit, p.Name, r)
			}
		}
		if problem == nil || time.Since(began) > limit {
			return problem
		}
	}
}
