package mutex

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/shell/spool"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

const defaultLease = 2 * time.Second

// Config sets up a node. Most programs set Secret, and either Roster, or Join and Expect.
type Config struct {
	// Name must be unique in the cluster. A seed should keep its name across restarts.
	//
	// The default is the name that DataDir holds. Without one, a seed that finds itself among the hosts of Join takes
	// that host name, provided that Join names at least Expect hosts and at least two. Any other node takes its address.
	Name string

	// Cluster keeps clusters apart: a node with another is never admitted. The default is "peerlock".
	Cluster string

	// Bind is the host:port to listen on, by both TCP and UDP. Port 0 picks a free one. The default
	// is port 7946: on every interface if there is a Secret, TLS or Insecure, and otherwise on loopback.
	Bind string

	// Advertise is the address that peers dial, where that is not Bind.
	Advertise string

	// Join lists some peers, as addresses or DNS names; one with no port gets this node's. It may
	// include this node. It is resolved and tried again for ever, so nodes may start in any order.
	// An entry may hold several, parted by commas, spaces or lines.
	Join []string

	// Discover, if set, is called for more entries like those of Join, say from a cloud's API or
	// package lan: often at first, then every 5 s, or less often with a long Lease. It must return
	// when its context ends.
	Discover func(context.Context) ([]string, error)

	// Roster, if set, returns every instance that exists, as entries of Join, and takes the place of
	// Join and Expect. A cluster then forms, and forms again, whenever all that are listed have met.
	// Package kubernetes has one for pods.
	//
	// The list must be complete as of some instant of the call, or else the call must fail. An instance,
	// should stay listed until it is dead, healthy or not, so DNS and caches will not do. A member that is no longer
	// listed stops granting. One node reads the list for all, about once a lease and at most twice a second, and a
	// running cluster goes on while those calls fail. Roster must return when its context ends.
	Roster func(context.Context) ([]string, error)

	// Expect is the number of seeds, usually 3 or 5. Seeds are the long-lived nodes that form the cluster. Give the
	// number to just that many nodes, and 0 to any others, which then only ever join.
	//
	// With Expect 3, any two seeds are enough to grant locks, and one never is. All three are needed only when none
	// of those that are up remembers the cluster, as at the first start. Forming the cluster takes one Lease.
	Expect int

	// Guest makes this node lock through the members in Join, and never become one: it has no vote, listens on
	// no port, and costs nobody a view when it comes or goes. Every way of locking works on it, under the same
	// promises. Its Name need not be unique, and defaults to its machine's name and process id. An entry of Join
	// with no port gets 7946. The members' Lease and Algorithm apply.
	Guest bool

	// AllowGuests lets guests lock through this member. Set it on all members.
	AllowGuests bool

	// Algorithm takes effect once every member asks for the same one.
	Algorithm Algorithm

	// Lease is how long a silent node keeps its locks: from 200 ms to an hour, 2 s by default. A
	// shorter one frees a dead node's locks sooner; a longer one rides out longer pauses. A new
	// value takes effect once every member asks for it.
	Lease time.Duration

	// Secret is shared by all nodes, and authenticates and encrypts all traffic. It has at least
	// 16 bytes; "peerlock keygen" makes one. It may be the text of a whole secret file, which is read
	// as the command reads it: a line that begins with # is a comment, and further secrets, one a
	// line, are accepted too. Quotes round a secret are dropped, and keep it from being a comment.
	Secret string

	// AcceptSecrets, up to seven, are also accepted from peers. To change the secret, roll out three
	// times: with the new one here, with the two swapped, and without the old one.
	AcceptSecrets []string

	// TLS secures connections with your own certificates, in place of those that Secret gives. It
	// serves for both ends, so it needs a certificate and the authorities that sign those of peers.
	// To renew the certificate, set GetCertificate. It takes precedence over Certificates, and also
	// serves when the node dials, unless GetClientCertificate is set.
	TLS *tls.Config

	// Insecure allows an address other than loopback with neither Secret nor TLS. Whoever can
	// reach the port can then take or break any lock.
	Insecure bool

	// DataDir, if set, is where the node remembers its name, the seeds and a floor for fences. After a power cut a
	// majority of the seeds is then enough, and fences rise whatever the clocks say. Locking never waits for the disk.
	// If the directory is deleted while the node runs, the node writes it again.
	// Start makes a relative path absolute, so the process must be able to reach it from the root.
	DataDir string

	// RecoverAfter, if set, makes a seed stop waiting for the seeds that it remembers once it has known of no working
	// cluster for this long. Any Expect seeds can then form a cluster, as at the first start, so a node that is merely
	// cut off never does. It is for fleets that have neither stable names nor a Roster.
	//
	// If seeds are replaced while they are only cut off, the old and the new may both grant the same names.
	RecoverAfter time.Duration

	// Logger gets a line for each change of members and each loss. The default is silence. The node
	// never waits for it, and lines are skipped if it falls far behind; Close waits a second at most.
	Logger *zap.Logger

	// LogHandler gets the same lines as Logger, on the same terms, for programs that use log/slog.
	LogHandler slog.Handler

	// Trace, if set, gets a line of JSON for each message, grant and view, which "peerlock diagram"
	// draws. Locking never waits for it, and lines are skipped if it falls behind; Close waits a
	// second at most.
	Trace io.Writer

	// Textbook turns caching and shortcuts off, so that a trace shows the algorithms as published.
	Textbook bool

	seam //nolint:unused // Package host reaches it through a promoted method.
}

// A seam lets this module's tests replace a node's network and clocks.
type seam = host.Seam //nolint:unused // As above.

// settled returns the Config with its defaults, or all that is wrong with it. Cluster, addresses
// and credentials are for the transport and discovery to judge.
func (c Config) settled() (driver.Config, error) {
	c.Name = strings.TrimSpace(c.Name)
	c.Join = input.List(c.Join...)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.Logger = cmp.Or(c.Logger, zap.NewNop())
	if c.LogHandler != nil {
		c.Logger = spool.Tee(c.Logger, c.LogHandler)
	}

	var problems []error
	refuse := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if len(c.Name) > wire.MaxNodeName {
		refuse("Name has %d bytes: shorten it to %d", len(c.Name), wire.MaxNodeName)
	} else if !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unicode.IsControl) {
		refuse("Name is %q: use text with no control characters", c.Name)
	}
	if c.Expect < 0 || c.Expect > algo.MaxMembers {
		refuse("Expect is %d: give the number of seeds, which form the cluster, up to %d, or 0 only to join one",
			c.Expect, algo.MaxMembers)
	}
	if c.Guest {
		c.checkGuest(refuse)
	} else if c.Expect == 0 && len(c.Join) == 0 && c.Discover == nil && c.Roster == nil {
		refuse("Expect is 0 and Join is empty, so this node can neither form a cluster nor find one: " +
			"set Expect to the number of nodes, list a member in Join, or set Roster")
	}
	if c.Roster != nil && c.Expect != 0 {
		refuse("Roster and Expect are both set: the roster says who must meet, so leave Expect at 0")
	}
	if c.Roster != nil && c.RecoverAfter != 0 {
		refuse("Roster and RecoverAfter are both set: with a roster the cluster heals by itself, so leave RecoverAfter at 0")
	}
	if c.Algorithm > TokenRing {
		refuse("Algorithm is %d: use RicartAgrawala or TokenRing", uint8(c.Algorithm))
	}
	if c.Lease < wire.MinLease || c.Lease > wire.MaxLease {
		refuse("Lease is %v: give a duration from %v to %v, or 0 for %v", c.Lease, wire.MinLease, wire.MaxLease, defaultLease)
	}
	if c.RecoverAfter != 0 && c.RecoverAfter < 2*c.Lease {
		refuse("RecoverAfter is %v: give at least two leases (%v), or 0 for never", c.RecoverAfter, 2*c.Lease)
	}
	return driver.Config{
		Name: c.Name, Join: c.Join, Discover: c.Discover, Roster: c.Roster, Lease: c.Lease, Logger: c.Logger, Machine: machineOf(&c),
		Transport: transport.Config{
			Cluster: c.Cluster, Bind: c.Bind, Advertise: c.Advertise, Pace: host.Pace(c.Lease),
			Secret: c.Secret, AcceptSecrets: c.AcceptSecrets, TLS: c.TLS, Insecure: c.Insecure,
		},
		Expect: c.Expect, Algorithm: wire.Algorithm(c.Algorithm), RecoverAfter: c.RecoverAfter,
		DataDir: c.DataDir, Trace: c.Trace, Textbook: c.Textbook, AllowGuests: c.AllowGuests,
	}, errors.Join(problems...)
}

func (c *Config) checkGuest(refuse func(format string, args ...any)) {
	if len(c.Join) == 0 && c.Discover == nil && c.Roster == nil {
		refuse("Guest is set and Join is empty, so this node can find no host: list some members in Join")
	}
	var set []string
	for setting, is := range map[string]bool{
		"Bind": c.Bind != "", "Advertise": c.Advertise != "", "Expect": c.Expect != 0, "AllowGuests": c.AllowGuests,
		"DataDir": c.DataDir != "", "RecoverAfter": c.RecoverAfter != 0, "Trace": c.Trace != nil, "Textbook": c.Textbook,
	} {
		if is {
			set = append(set, setting)
		}
	}
	if slices.Sort(set); set != nil {
		refuse("a Guest has no port, vote or algorithm of its own: leave %s unset, or make this node a member", strings.Join(set, ", "))
	}
}

func machineOf(c *Config) host.Machine {
	m := host.Attached(c)
	if m.Network == nil {
		m.Network = host.System{}
	}
	if m.Now == nil {
		m.Now = clock.New().Now
	}
	if m.Wall == nil {
		m.Wall = func() int64 { return time.Now().UnixNano() }
	}
	return m
}
