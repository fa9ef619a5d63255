package mutex

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/shell/spool"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/system/clock"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

const defaultLease = 2 * time.Second

// Config sets up a node. Most programs set Secret, Join and Expect. On Kubernetes they set Secret and Roster.
// Package env reads a Config from the environment.
type Config struct {
	// Name identifies the node, and must be unique among the members. A seed should keep its name across restarts.
	//
	// The default is the name that DataDir holds. Otherwise a seed that finds itself in Join takes that entry's host
	// name, so it keeps its name when its address changes. For that, Join must name at least Expect machines, and at
	// least two. Any other node is named after its address.
	Name string

	// Cluster is the name of the cluster. Nodes whose Cluster differs refuse each other. The default is "peerlock".
	Cluster string

	// Bind is the host:port on which the node listens, by both TCP and UDP. Port 0 picks a free port. The default is
	// port 7946 on every interface. If none of Secret, TLS and Insecure is set, the default is that port on loopback.
	Bind string

	// Advertise is the address that peers dial. Set it if they cannot reach the node at Bind, as behind NAT.
	Advertise string

	// Join lists some peers, as addresses or DNS names. It may include this node. An entry with no port gets this
	// node's port. One string may hold several entries, separated by commas, spaces or newlines.
	//
	// The node keeps resolving and trying the entries, so nodes may start in any order.
	Join []string

	// Discover, if set, returns more entries like those of Join, for example from a cloud's API or from package lan.
	// The node calls it often at first, and then every 5 s, or less often if Lease is long. Discover must return when
	// its context ends.
	Discover func(context.Context) ([]string, error)

	// Roster, if set, replaces Join and Expect. It returns the platform's list of all instances, as entries like those
	// of Join. The cluster forms when all listed instances have met, which takes about two and a half leases. A member
	// that is no longer listed stops granting. Package kubernetes has a Roster for pods.
	//
	// The list must be complete as of some instant during the call, or else the call must fail. An instance should stay
	// listed until it is dead, even while it is unhealthy. So do not use DNS or a cache as a roster.
	//
	// One node reads the list for all, about once a lease and at most twice a second. A running cluster keeps granting
	// while those calls fail. Roster must return when its context ends.
	Roster func(context.Context) ([]string, error)

	// Expect is the number of seeds, usually 3 or 5. A seed is a node whose Expect is set. Seeds should be long-lived,
	// because the cluster needs them in order to form and to grant. Set Expect on no more nodes than it says. Leave it
	// at 0 on all other nodes, which join the cluster and lock like any member.
	//
	// With an Expect of 3, any two seeds are enough, and one never is. All three are needed only when none of those
	// that are up remembers the cluster, as at the first start. A seed remembers the cluster while it runs, and across
	// restarts if it has a DataDir. Forming takes one Lease, and at least 400 ms.
	//
	// With an Expect of 1, that seed must be up. With 2, either seed may close and the other goes on, but a crash can
	// stop locking until that seed is back. Change Expect, or replace seeds, only while the network is not split.
	Expect int

	// Guest makes this node lock through one of the members in Join, which is called its host. It suits short-lived or
	// numerous processes. A guest has no vote and listens on no port, and the view does not change when it comes or
	// goes. Every way of locking works on a guest, with the same guarantees.
	//
	// A guest's Name need not be unique. It defaults to the machine's name and the process id. An entry of Join with no
	// port gets 7946. The Lease and Algorithm of the members apply.
	Guest bool

	// Local runs this process alone, for development. The node opens no socket, needs no secret, and is ready at once.
	// Its locks exclude no other process, and are never lost to a pause, as in a debugger. Start refuses Local beside a
	// setting that implies other nodes: Join, Discover, Roster, Expect, Guest, Bind, Advertise or DataDir.
	Local bool

	// AllowGuests lets guests lock through this member. Set it on all members.
	AllowGuests bool

	// Algorithm decides who gets a lock next. The default is [RicartAgrawala]. A new value takes effect once every
	// member has it.
	Algorithm Algorithm

	// Lease is how long a silent node keeps its locks. It is from 200 ms to an hour, and 2 s by default. A shorter
	// lease frees a dead node's locks sooner, and a longer one tolerates longer pauses. A new value takes effect once
	// every member has it. Change it by a rolling restart, while all seeds are up and connected.
	Lease time.Duration

	// Secret authenticates and encrypts all traffic. All nodes need the same one, of at least 16 bytes. The command
	// "peerlock keygen" makes one.
	//
	// Secret may be the whole text of a secret file. A line that begins with # is then a comment. The first secret is
	// this node's own, and those on further lines are accepted from peers too. Quotes around a secret are dropped, so a
	// secret that begins with # can be quoted.
	Secret string

	// AcceptSecrets lists up to seven more secrets that the node accepts from peers. To change the secret, roll out
	// three times: first add the new secret here, then swap it with Secret, and then remove the old one.
	AcceptSecrets []string

	// TLS secures connections with your own certificates, in place of those derived from Secret. The node uses it both
	// to accept and to dial. So it needs a certificate, and the authorities that sign the certificates of peers.
	//
	// To renew the certificate, set GetCertificate. It takes precedence over Certificates. It is also used when the
	// node dials, unless GetClientCertificate is set.
	TLS *tls.Config

	// Insecure lets a node that has neither Secret nor TLS use an address other than loopback. Anyone who can reach the
	// port can then take or break any lock.
	Insecure bool

	// DataDir, if set, is a directory in which the node stores its name, the lease, the seeds and a floor for fences.
	// After a power cut, a majority of the seeds is then enough to start. If every seed keeps its DataDir, fences rise
	// whatever the clocks say. Otherwise they rise only as long as the wall clock does not go back.
	//
	// Locking never waits for the disk. If the directory is deleted while the node runs, the node writes it again.
	// Start makes a relative path absolute, so the process must be able to reach the directory from the root.
	DataDir string

	// RecoverAfter, if set, makes a seed stop waiting for the seeds that it remembers, once it has had no lease for
	// this long. Any Expect seeds can then form a cluster, as at the first start. So one node that is cut off from its
	// fellow seeds never forms one. RecoverAfter is for fleets that have neither stable names nor a Roster, and must be
	// at least two leases.
	//
	// It has a risk. If seeds are replaced while they are only cut off, the old and the new seeds may both grant the
	// same name.
	RecoverAfter time.Duration

	// Logger gets a line for each change of members and each lost hold. By default nothing is logged. The node never
	// waits for the logger, and skips lines if it falls far behind. Close waits up to a second for it.
	Logger *zap.Logger

	// LogHandler is like Logger, for programs that use log/slog.
	LogHandler slog.Handler

	// Trace, if set, gets a line of JSON for each message, grant and view. The command "peerlock diagram" draws them.
	// The node never waits for the writer, and skips lines if it falls behind. Close waits up to a second for it.
	Trace io.Writer

	// Textbook turns caching and shortcuts off, so that a trace shows the algorithms as published.
	Textbook bool

	seam //nolint:unused // Package system reaches it through a promoted method.
}

// A seam lets this module's tests replace a node's network and clocks.
type seam = system.Seam //nolint:unused // Only the field Config.seam uses it.

// driverConfig fills in the defaults and converts the Config. Its error lists every bad setting. The transport and
// discovery check Cluster, the addresses and the credentials themselves.
func (c Config) driverConfig() (driver.Config, error) {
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
	switch {
	case c.Local:
		c.checkLocal(refuse)
	case c.Guest:
		c.checkGuest(refuse)
	case c.Expect == 0 && len(c.Join) == 0 && c.Discover == nil && c.Roster == nil:
		refuse("Expect is 0 and Join is empty, so this node can neither form a cluster nor find one: " +
			"set Expect to the number of nodes, list a member in Join, or set Roster; or set Local to run one process alone")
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
			Cluster: c.Cluster, Bind: c.Bind, Advertise: c.Advertise, Pace: system.Pace(c.Lease),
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
	if set := namesOfSet(map[string]bool{
		"Bind": c.Bind != "", "Advertise": c.Advertise != "", "Expect": c.Expect != 0, "AllowGuests": c.AllowGuests,
		"DataDir": c.DataDir != "", "RecoverAfter": c.RecoverAfter != 0, "Trace": c.Trace != nil, "Textbook": c.Textbook,
	}); set != "" {
		refuse("a Guest has no port, vote or algorithm of its own: leave %s unset, or make this node a member", set)
	}
}

func (c *Config) checkLocal(refuse func(format string, args ...any)) {
	if set := namesOfSet(map[string]bool{
		"Join": len(c.Join) > 0, "Discover": c.Discover != nil, "Roster": c.Roster != nil, "Expect": c.Expect != 0, "Guest": c.Guest,
		"Bind": c.Bind != "", "Advertise": c.Advertise != "", "DataDir": c.DataDir != "",
	}); set != "" {
		refuse("a Local node has no peers, port or disk: leave %s unset, or unset Local to lock across processes", set)
	}
}

// namesOfSet lists the settings that are set, in order.
func namesOfSet(settings map[string]bool) string {
	maps.DeleteFunc(settings, func(_ string, set bool) bool { return !set })
	return strings.Join(slices.Sorted(maps.Keys(settings)), ", ")
}

// machineOf returns the network and clocks that are attached to c, or else those of the system.
func machineOf(c *Config) system.Machine {
	m := system.Attached(c)
	if m.Network == nil {
		m.Network = system.System{}
	}
	if m.Now == nil {
		m.Now = clock.New().Now
	}
	if m.Wall == nil {
		m.Wall = func() int64 { return time.Now().UnixNano() }
	}
	return m
}
