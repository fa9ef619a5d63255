package discovery_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestEachOtherHostIsCountedOnce(t *testing.T) {
	entry := func(text string, hosts int, addrs ...string) wire.JoinEntry {
		return wire.JoinEntry{Text: text, Hosts: hosts, Addrs: addrs}
	}
	two, three, twoV6, threeV6 := gossipAddr(2), gossipAddr(3), "[fd00::2]:7946", "[fd00::3]:7946"
	for entries, want := range map[string][]wire.JoinEntry{
		"box1 10.0.0.1 debian 127.0.0.1": nil,
		"box1 box2 10.0.0.3":             {entry("box2", 1, two, twoV6), entry("10.0.0.3", 1, three)},
		"10.0.0.2 fd00::2 box2 box2":     {entry("box2", 1, two, twoV6)},
		"box2 service":                   {entry("service", 2, two, three, "[fd00::1]:7946", twoV6, threeV6)},
		"gone GONE:7946 lost":            {entry("gone", 1), entry("lost", 1)},
		"10.0.0.1:7000 127.0.0.1:7001":   {entry("10.0.0.1:7000", 1, "10.0.0.1:7000"), entry("127.0.0.1:7001", 1, "127.0.0.1:7001")},
	} {
		find := func(context.Context) ([]string, error) { return strings.Fields(entries), nil }
		for _, cfg := range []discovery.Config{{Join: strings.Fields(entries)}, {Find: find}, {Join: strings.Fields(entries), Find: find}} {
			bubble.Test(t, func(t *testing.T) {
				n := memnet.New()
				n.SetName("debian", "127.0.1.1")
				n.SetName("box1", "10.0.0.1", "fd00::1")
				n.SetName("box2", "10.0.0.2", "fd00::2")
				n.SetName("service", "10.0.0.1", "10.0.0.2", "10.0.0.3", "fd00::1", "fd00::2", "fd00::3")
				assert.Equal(t, want, startGossiper(t, n, 1, cfg).after(time.Second).Entries, entries)
			})
		}
	}
}
