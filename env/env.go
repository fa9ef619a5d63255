// Package env reads a node's settings from the environment, so that one binary runs on a laptop, in Compose, on fixed hosts
// and in a Deployment:
//
//	cfg, err := env.Config()
//	node, err := mutex.Start(cfg)
//	defer node.Close()
//
// The variables are those of "peerlock agent". Each place needs one of these lines, and all but the first need a secret:
//
//	PEERLOCK_LOCAL=true                               one process alone, for development
//	PEERLOCK_JOIN=box1,box2,box3 PEERLOCK_EXPECT=3    fixed hosts, or the services of Compose
//	PEERLOCK_KUBERNETES=app=billing                   the pods with this label
//	PEERLOCK_LAN=site-7 PEERLOCK_EXPECT=3             a LAN with no DNS
//	PEERLOCK_JOIN=box1,box2,box3 PEERLOCK_GUEST=true  a guest of a running cluster
//
// The secret is in PEERLOCK_SECRET, or in the file that PEERLOCK_SECRET_FILE names. For certificates of your own, set
// PEERLOCK_TLS_CERT, PEERLOCK_TLS_KEY and PEERLOCK_TLS_CA to the names of PEM files, and PEERLOCK_TLS_SERVER_NAME if the
// certificates hold no IP addresses. A renewed certificate is used from the next connection on.
//
// PEERLOCK_NAME, _CLUSTER, _BIND, _ADVERTISE, _ALLOW_GUESTS, _ALGORITHM, _LEASE, _DATA_DIR, _RECOVER_AFTER, _INSECURE and
// _TEXTBOOK set the fields of [mutex.Config] with those names. PEERLOCK_TRACE names a file to append the trace to. If
// PEERLOCK_LOG_LEVEL or PEERLOCK_JSON is set, the node logs to standard error as an agent does.
package env

import (
	"fmt"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/mutex"
)

// Config returns the Config that the PEERLOCK_* variables describe. The caller may change it before it starts the node, for
// example to add a LogHandler.
//
// Config never falls back to running alone. If no variable says how to find the other nodes, its error shows the choices. It
// also fails on a variable that begins with PEERLOCK_ and that nothing reads, since that is probably misspelt.
func Config() (mutex.Config, error) {
	cfg, err := read()
	if err != nil {
		return mutex.Config{}, fmt.Errorf("peerlock: %w", variableError{err})
	}
	return cfg, nil
}

func read() (cfg mutex.Config, err error) {
	var node settings.Node
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	node.AddFlags(flags)
	flags.VisitAll(settings.Normalize)
	if err := settings.CheckSpelling(); err != nil {
		return cfg, err
	}
	if err := settings.ReadEnvironment(flags, func(*pflag.Flag) bool { return true }); err != nil {
		return cfg, err
	}
	if err := node.CheckCluster(); err != nil {
		return cfg, err
	}
	log := zap.NewNop()
	if flags.Changed("log-level") || flags.Changed("json") {
		if log, err = node.Log.Logger(); err != nil {
			return cfg, err
		}
	}
	cfg, _, err = node.Config(log)
	return cfg, err
}

// A variableError is an error of package settings, in words that name variables.
type variableError struct{ err error }

func (e variableError) Error() string { return settings.AsVariables(e.err.Error()) }

func (e variableError) Unwrap() error { return e.err }
