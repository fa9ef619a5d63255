// Package lan finds a node's peers on the local network by multicast DNS. It is for machines that get their addresses
// by DHCP and have no DNS.
//
//	node, err := mutex.Start(mutex.Config{
//		Name: "box1", Discover: lan.Peers("site-7"), Expect: 3, Secret: secret,
//	})
//
// The result is not a roster, because a machine that does not answer may still be running. So set Expect as you would
// for fixed addresses. Give each node a Name or a DataDir, because the default name is its address.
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
	"github.com/peerlock/peerlock/internal/system"
)

// Peers returns a function for the Discover field of mutex.Config. The function finds the nodes of the same site on the
// network of the node's advertised address. It also answers their queries until the node is closed. Several nodes may
// share one function.
//
// A member that chose its own address also searches the machine's other networks until it has reached a peer. A guest
// searches all of its machine's networks, and answers no queries.
//
// A site's name is any text. Letter case and surrounding quotes are ignored. Spaces, dashes and underscores are
// equivalent, so "Site 7" is the same site as "site-7".
//
// Nodes of different sites neither find nor admit each other, even if they share a Secret and DHCP swaps their
// addresses. A node that uses Join instead has no site. It may be a member of any site, so its Join must not list nodes
// of two sites.
//
// A node sends a query and announces itself when it starts or gets a new address. Its queries then back off from a
// second to an hour, as RFC 6762 requires. They start again when another node announces a new address. On Linux the
// node receives only multicast on port 5353, so Avahi still gets its unicast packets.
//
// Your own Discover function may call the returned function, with the context that it was given. Make that call before
// anything that is slow or may fail. Until then the node has no site, and any site may admit it.
func Peers(site string) func(context.Context) ([]string, error) {
	id, err := siteID(site)
	if err != nil {
		id = rand.Uint64() | 1 // Use a site that no other node has. With no site, any site would admit the node.
	}
	var browsers sync.Map // The keys are of type system.Caller, and the values of type *browser.
	return func(ctx context.Context) ([]string, error) {
		node := system.CallerOf(ctx)
		if node == nil {
			return nil, errors.New("lan.Peers was not called by a node: set it as Discover, or pass on the context that Discover gets")
		}
		if node.SetSite(id); err != nil {
			return nil, err
		}
		entry, known := browsers.LoadOrStore(node, &browser{question: questionFor(id), endpoints: map[netip.AddrPort]*endpoint{}})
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

// siteID returns a hash of a site's normalized name.
func siteID(site string) (uint64, error) {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(input.Value(site))), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Pc)
	})
	if len(words) == 0 {
		return 0, fmt.Errorf("the site's name is %q: give a name that all its machines share, such as \"site-7\"", site)
	}
	sum := sha256.Sum256([]byte(strings.Join(words, "-")))
	return binary.BigEndian.Uint64(sum[:]), nil
}
