package netns

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Box is a machine whose one interface, eth0, is on the switch.
type Box struct {
	t   *testing.T
	pid string
}

// A Switch connects boxes. It has no address, and routes nothing.
type Switch struct {
	own   *Box
	ports int
	rate  string
}

// New returns a switch. The rate, if not empty, is a bandwidth in the syntax of tc. All boxes share it, behind a queue
// of 8 KiB. New skips the test if it cannot make namespaces, unless REQUIRE_NETNS is set.
func New(t *testing.T, rate string) *Switch {
	t.Helper()
	probe := exec.Command("nsenter", "-V")
	err := probe.Run()
	if err == nil {
		probe = exec.Command("ip", "link", "add", "name", "br0", "type", "bridge")
		probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		err = probe.Run()
	}
	if err != nil {
		const why = "this test makes network namespaces, so it needs root, iproute2 and nsenter: %v: %v"
		if os.Getenv("REQUIRE_NETNS") != "" {
			t.Fatalf(why, probe, err)
		}
		t.Skipf(why, probe, err)
	}
	s := &Switch{own: newBox(t), rate: rate}
	s.own.IP("link add name br0 up type bridge mcast_snooping 0")
	if rate != "" {
		s.own.IP("link add name ifb0 up type ifb")
		s.own.batch("tc", "qdisc add dev ifb0 root tbf rate "+rate+" burst 1600 limit 8192")
	}
	return s
}

func newBox(t *testing.T) *Box {
	keeper := exec.Command("cat")
	keeper.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := keeper.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, keeper.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = keeper.Wait()
	})
	return &Box{t, strconv.Itoa(keeper.Process.Pid)}
}

// Box adds a box to the switch. The address includes its prefix length.
func (s *Switch) Box(addr string) *Box {
	b := newBox(s.own.t)
	s.ports++
	port := fmt.Sprint("port", s.ports)
	s.own.IP("link add name "+port+" type veth peer name eth0 netns "+b.pid, "link set "+port+" master br0 up")
	if s.rate != "" {
		s.own.batch("tc", "qdisc add dev "+port+" ingress",
			"filter add dev "+port+" ingress u32 match u32 0 0 action mirred egress redirect dev ifb0")
	}
	b.IP("link set lo up", "link set eth0 gso_max_segs 1 up") // Packets are no larger than on a wire.
	b.SetAddr(addr)
	return b
}

// SetAddr replaces the box's address, as DHCP might.
func (b *Box) SetAddr(addr string) {
	if strings.Contains(addr, ":") {
		addr += " nodad"
	}
	b.IP("addr flush dev eth0 scope global", "addr add dev eth0 "+addr)
}

// IP runs commands of ip in the box.
func (b *Box) IP(commands ...string) { b.t.Helper(); b.batch("ip", commands...) }

func (b *Box) batch(program string, commands ...string) {
	b.t.Helper()
	cmd := exec.Command(program, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	output, err := b.Enter(cmd).CombinedOutput()
	require.NoError(b.t, err, "%s %q: %s", program, commands, output)
}

// Enter changes a command that has not been started so that it runs in the box, and returns it.
func (b *Box) Enter(cmd *exec.Cmd) *exec.Cmd {
	nsenter := exec.Command("nsenter", append([]string{"--target", b.pid, "--net", cmd.Path}, cmd.Args[1:]...)...)
	cmd.Path, cmd.Args = nsenter.Path, nsenter.Args
	return cmd
}

// Sent returns how many bytes the box has sent, from the Ethernet header on.
func (b *Box) Sent() int64 {
	table, err := os.ReadFile("/proc/" + b.pid + "/net/dev")
	require.NoError(b.t, err)
	_, row, found := strings.Cut(string(table), "eth0:")
	require.True(b.t, found)
	sent, err := strconv.ParseInt(strings.Fields(row)[8], 10, 64)
	require.NoError(b.t, err)
	return sent
}
