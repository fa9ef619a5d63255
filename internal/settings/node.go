// Package settings turns flags and PEERLOCK_* variables into a mutex.Config. The command and package env share it, so a
// variable means the same to an agent and to a Go program.
//
// Messages name a setting by its flag. [AsVariables] rewords them for a program that has no such flags.
package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/mutex"
)

// TextbookHelp describes the flag --textbook.
const TextbookHelp = "turn caching and shortcuts off, as in the papers"

// A Node holds the settings of one node.
type Node struct {
	Peers Peers
	Log   Log

	cfg         mutex.Config
	credentials Credentials
	algorithm   Algorithm
	trace       string
}

// AddFlags adds a flag for each setting.
func (n *Node) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&n.cfg.Name, "name", "", "this node's `name` (default: from --data-dir, its entry in --join, or its address)")
	flags.StringVar(&n.cfg.Bind, "bind", "", "the `address` to listen on (default port 7946)")
	flags.StringVar(&n.cfg.Advertise, "advertise", "", "the `address` that peers dial, if not --bind")
	n.Peers.AddFlags(flags)
	flags.IntVar(&n.cfg.Expect, "expect", 0, "be one of the `N` seeds that form the cluster; with 0, only join one")
	flags.BoolVar(&n.cfg.Local, "local", false, "run alone, for development: with no peers, socket or secret")
	flags.BoolVar(&n.cfg.Guest, "guest", false, "lock through a member, with no vote and no port")
	n.algorithm.AddFlag(flags)
	flags.DurationVar(&n.cfg.Lease, "lease", 0, "how long a silent node keeps its locks (default 2s)")
	flags.StringVar(&n.cfg.DataDir, "data-dir", "", "the `directory` in which this node remembers its name and its cluster")
	flags.BoolVar(&n.cfg.AllowGuests, "allow-guests", false, "let Go programs and gateways lock as guests; 'peerlock run' does not need this")
	flags.DurationVar(&n.cfg.RecoverAfter, "recover-after", 0, "stop waiting for the old seeds after this long; unsafe if they are only cut off")
	n.credentials.AddFlags(flags)
	n.Log.AddFlags(flags)
	flags.StringVar(&n.trace, "trace", "", "append a trace of the protocol to this `file`")
	flags.BoolVar(&n.cfg.Textbook, "textbook", false, TextbookHelp)
}

// CheckCluster returns an error unless the settings say either how to find peers, or that there are none.
func (n *Node) CheckCluster() error {
	peers := n.Peers.Given()
	if n.cfg.Expect != 0 {
		peers = append(peers, "--expect")
	}
	switch {
	case n.cfg.Local && peers != nil:
		return fmt.Errorf("--local runs one process alone, but is set beside %s: unset --local to lock across processes, or else the rest",
			strings.Join(peers, " and "))
	case !n.cfg.Local && peers == nil:
		return errors.New("nothing says how to find the other nodes. Set one of these: " +
			"--local=true for one process alone, as on a laptop; " +
			"--join=box1,box2,box3 with --expect=3 for fixed hosts or Compose; " +
			"--kubernetes=app=billing for the pods with that label; " +
			"--lan=site-7 with --expect=3 for a LAN with no DNS; " +
			"--join=box1,box2,box3 with --guest=true to lock through a running cluster. " +
			"All but the first also need PEERLOCK_SECRET or --secret-file")
	}
	return nil
}

// Config reads the files that the settings name, and returns the node's Config with the given logger. The certificate is
// nil unless the node has one of its own. The file of a Trace stays open for as long as the process runs.
func (n *Node) Config(log *zap.Logger) (_ mutex.Config, certificate *Certificate, _ error) {
	cfg := n.cfg
	cfg.Algorithm, cfg.Logger = n.algorithm.Algorithm, log
	if !cfg.Local {
		given, err := n.credentials.Load()
		if err != nil {
			return mutex.Config{}, nil, err
		}
		cfg.Cluster, cfg.Secret, cfg.TLS, cfg.Insecure = given.Cluster, given.Secret, given.TLS, given.Insecure
	}
	if err := n.Peers.Apply(&cfg); err != nil {
		return mutex.Config{}, nil, err
	}
	if cfg.TLS != nil {
		checkNames(cfg.TLS, log)
		certificate = n.credentials.TLS.Renewable(cfg.TLS, log)
	}
	if n.trace != "" {
		file, err := os.OpenFile(n.trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return mutex.Config{}, nil, &TraceError{err}
		}
		cfg.Trace = file
	}
	return cfg, certificate, nil
}

// A TraceError says that the file of --trace cannot be opened. Every other error of Config is a bad setting.
type TraceError struct{ Err error }

func (e *TraceError) Error() string { return "--trace: " + e.Err.Error() }

func (e *TraceError) Unwrap() error { return e.Err }

// Algorithm is the flag --algorithm.
type Algorithm struct{ mutex.Algorithm }

// AddFlag adds the flag.
func (a *Algorithm) AddFlag(flags *pflag.FlagSet) {
	flags.Var(a, "algorithm", "ricart-agrawala or token-ring")
}

// Set implements pflag.Value.
func (a *Algorithm) Set(text string) error { return a.UnmarshalText([]byte(text)) }

// Type implements pflag.Value.
func (*Algorithm) Type() string { return "name" }
