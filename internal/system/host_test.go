package system_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

func TestParseEndpoint(t *testing.T) {
	for text, want := range map[string]system.Endpoint{
		"":                       {Port: 7},
		":0":                     {},
		"  Billing.Internal\r\n": {Host: "billing.internal", Port: 7},
		"node_1:80":              {Host: "node_1", Port: 80},
		"10.0.0.1:65535":         {Host: "10.0.0.1", Port: 65535},
		"FD00::1":                {Host: "fd00::1", Port: 7},
		"[fd00::1]":              {Host: "fd00::1", Port: 7},
		"[::ffff:10.0.0.1]:80":   {Host: "10.0.0.1", Port: 80},
	} {
		got, err := system.ParseEndpoint(text, 7)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"http://a:80":            "no scheme",
		"a:80,b:80":              "host:port",
		"a:65536":                "port must be",
		"a:":                     "port must be",
		"7946":                   "IP address or a DNS name",
		"10.0.0.256":             "IP address or a DNS name",
		"a b":                    "IP address or a DNS name",
		"a\x1b[2Jb":              "IP address or a DNS name",
		strings.Repeat("a", 255): "IP address or a DNS name",
		"[fe80::1%eth0]:80":      "zone",
	} {
		_, err := system.ParseEndpoint(text, 7)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestResolve(t *testing.T) {
	network := memnet.New()
	machine := network.Host("10.0.0.1")
	network.SetName("nodes", "fd00::1", "10.0.0.2", "::ffff:10.0.0.2", "0.0.0.0", "10.0.0.1")
	addrs, err := system.Endpoint{Host: "nodes", Port: 7}.Resolve(t.Context(), machine)
	require.NoError(t, err)
	assert.Equal(t, "[10.0.0.1:7 10.0.0.2:7 [fd00::1]:7]", fmt.Sprint(addrs))

	network.SetName("nodes")
	_, err = system.Endpoint{Host: "nodes"}.Resolve(t.Context(), machine)
	assert.ErrorContains(t, err, "no address")
}

func TestTheRealMachineHasLoopback(t *testing.T) {
	addrs, err := system.System{}.Addrs()
	require.NoError(t, err)
	assert.Contains(t, addrs, netip.MustParseAddr("127.0.0.1"))
}

func TestASeamTravelsWithItsStruct(t *testing.T) {
	var original struct{ system.Seam }
	system.Attach(&original, system.Machine{Network: system.System{}})
	copied := original
	assert.Equal(t, system.System{}, system.Attached(&copied).Network)
}
