// Package lan finds a node's peers on the local network by multicast DNS, for boxes that get their
// addresses by DHCP and have no DNS.
//
//	node, err := mutex.Start(mutex.Config{
//		Name: "box1", Discover: lan.Peers("site-7"), Expect: 3, Secret: secret,
//	})
//
// It is no roster: a box that does not answer may still be running, so set Expect as for fixed hosts.
// Give each box a Name or a DataDir, since the default name is an address.
package lan

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/host"
)

// Peers returns a function for the Discover field of mutex.Config. It finds the nodes of the same site on
// the network of the node's advertised address, and answers theirs until the node is closed. Several nodes
// may share it. A member that chose its own address also looks on the machine's other networks until it has
// reached a peer. A guest asks on all of its machine's networks, and answers nobody.
//
// A node asks and announces itself at once when it starts or gets a new address. Its queries then back off as
// RFC 6762 asks, from a second to an hour, and start again when another node announces a new address. On Linux
// it takes only multicast on port 5353, so Avahi keeps the unicast that is meant for it.
//
// A function of your own may call it with the context that it was given. Call it before anything else that
// takes time or may fail: until then the node has no site, and any may admit it.
//
// A site's name is any text. Letter case and quotes round it do not count, and spaces, dashes and underscores
// are alike, so "Site 7" is "site-7".
//
// Nodes of two sites neither find nor admit each other, even if they share a Secret and DHCP swaps their
// addresses. A node with no site, which has Join instead, may be a member of either, and must not lead to both.
func Peers(site string) func(context.Context) ([]string, error) {
	id, err := siteID(site)
	if err != nil {
		id = rand.Uint64() | 1 // With no site, any would admit the node.
	}
	var browsers sync.Map // Of each host.Caller, its *browser.
	return func(ctx context.Context) ([]string, error) {
		node := host.CallerOf(ctx)
		if node == nil {
			return nil, errors.New("lan.Peers was not called by a node: set it as Discover, or pass on the context that Discover gets")
		}
		if node.SetSite(id); err != nil {
			return nil, err
		}
		entry, known := browsers.LoadOrStore(node, &browser{question: questionFor(id), stations: map[netip.AddrPort]*station{}})
		b := entry.(*browser)
		if !known {
			node.OnClose(func() {
				b.close()
				browsers.Delete(node)
			})
		}
		addrs, err := addressesOf(node)
		if err != nil {
			return nil, err
		}
		return b.find(ctx, addrs)
	}
}

// siteID returns a hash of a site's name, however it was typed.
func siteID(site string) (uint64, error) {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(input.Value(site))), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Pc)
	})
	if len(words) == 0 {
		return 0, fmt.Errorf("the site's name is %q: give a name that all its boxes share, such as \"site-7\"", site)
	}
	sum := sha256.Sum256([]byte(strings.Join(words, "-")))
	return binary.BigEndian.Uint64(sum[:]), nil
}
