package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/gateway"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/mutex"
)

// A gatewayServer is one invocation of the verb gateway.
type gatewayServer struct {
	client    client
	peers     settings.Peers
	listener  gatewayListener
	log       settings.Log
	tokenFile string
	http      string
	local     bool

	peersTyped bool // peersTyped says that the command line has one of the flags of peers, which then overrides PEERLOCK_ADDR.
}

// localLease is the lease of a gateway that runs alone.
const localLease = 2 * time.Second

func gatewayVerb() *cobra.Command {
	var g gatewayServer
	verb := &cobra.Command{
		Use:   "gateway",
		Short: "Serve locks over HTTP, to programs in any language",
		Long: `Gateway serves locks over HTTP and JSON. It is a guest of the members at --addr,
or of those that --join, --kubernetes or --lan finds. They need --allow-guests.
It prints its URL, and logs to standard error.

Clients must send a token, which comes from --token-file or PEERLOCK_TOKEN. Beyond
loopback or a Unix socket the gateway needs --listen-cert and --listen-key, which it
reloads when they change. On SIGTERM, SIGINT or SIGHUP it tells its clients that
their holds are ending, and waits up to a lease for them to unlock.`,
		Example: `  export PEERLOCK_TOKEN=$(peerlock keygen)
  peerlock gateway --addr box1,box2,box3 --secret-file /etc/peerlock/secret &
  curl -H "Authorization: Bearer $PEERLOCK_TOKEN" -d '{"name":"backup"}' ` + defaultListen + `/v1/lock`,
		Args: func(verb *cobra.Command, args []string) error {
			return cmp.Or(withCode(exitUsage, g.checkTyped(verb.Flags())), cobra.NoArgs(verb, args))
		},
		RunE: func(verb *cobra.Command, _ []string) error { return g.run(verb) },
	}
	flags := verb.Flags()
	g.listener.addFlags(flags)
	flags.StringVar(&g.tokenFile, "token-file", "", "the `file` with the token that clients must send")
	flags.StringVar(&g.client.name, "name", "", "this guest's `name` (default: the machine's name and the process id)")
	g.peers.AddFlags(flags)
	g.client.addFlags(flags)
	flags.BoolVar(&g.local, "local", false, "run alone, for development: with no cluster and no secret")
	flags.StringVar(&g.http, "http", "", "serve /metrics, /readyz and /livez on this `address`")
	g.log.AddFlags(flags)
	return verb
}

// checkTyped checks the flags of the command line, before the environment is read.
func (g *gatewayServer) checkTyped(flags *pflag.FlagSet) error {
	typed := g.peers.Given()
	if g.peersTyped = typed != nil; g.peersTyped && flags.Changed("addr") {
		return fmt.Errorf("--addr and %s both say where the members are: give only one of them", typed[0])
	}
	return g.peers.CheckTyped(flags)
}

func (g *gatewayServer) run(verb *cobra.Command) error {
	ctx, stop := untilStopped(verb.Context())
	defer stop()
	token, err := g.readToken()
	if err != nil {
		return withCode(exitUsage, err)
	}
	cfg, err := g.config(ctx)
	if err != nil {
		return err
	}
	if err := settings.CheckSpelling(); err != nil {
		cfg.Logger.Warn("check the environment", zap.Error(err))
	}
	listener, url, err := g.listener.listen(ctx, cfg.Logger)
	if err != nil {
		return err
	}
	defer listener.Close()
	web, err := listenHTTP(g.http)
	if err != nil {
		return err
	}
	// No cluster keeps the names of an earlier gateway that ran alone, so this one waits until their holds have ended.
	if g.local && !background.Sleep(ctx, localLease) {
		return nil
	}
	node, err := mutex.Start(cfg)
	if err != nil {
		return withCode(exitUsage, err)
	}
	if web != nil {
		defer serveHTTP(web, node, pageFlags{}, cfg.Logger).Close()
	}
	server := newHTTPServer(gateway.Handler(node, token))
	server.ErrorLog, server.WriteTimeout = zap.NewStdLog(cfg.Logger), 0 // A request without an id waits as long as its lock does.
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	cfg.Logger.Info("gateway started", zap.String("url", url))
	fmt.Fprintln(verb.OutOrStdout(), url)

	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	stop() // A second signal ends the process at once, which is as safe as any crash.
	cfg.Logger.Info("gateway stopping")
	err = errors.Join(err, node.Close()) // The server runs meanwhile, so that clients can unlock.
	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(last) // A client that misses its last response treats that as any broken connection.
	return err
}

// config returns the Config of the gateway's guest.
func (g *gatewayServer) config(ctx context.Context) (mutex.Config, error) {
	given, err := g.client.loadCredentials()
	if err != nil {
		return mutex.Config{}, err
	}
	cfg := mutex.Config{
		Guest: true, Name: g.client.name, Join: input.List(g.client.addrs...),
		Cluster: given.Cluster, Secret: given.Secret, TLS: given.TLS, Insecure: given.Insecure,
	}
	switch {
	case g.local:
		cfg, err = mutex.Config{Local: true, Name: g.client.name, Lease: localLease}, g.checkAlone()
	case len(cfg.Join) > 0 && !g.peersTyped: // Among the variables, PEERLOCK_ADDR comes first.
	case g.peers.Given() != nil:
		err = g.peers.Apply(&cfg)
	default:
		cfg.Join = []string{defaultAddr}
	}
	if err != nil {
		return cfg, withCode(exitUsage, err)
	}
	if cfg.Logger, err = g.log.Logger(); err == nil && cfg.TLS != nil {
		go g.client.credentials.TLS.Renewable(cfg.TLS, cfg.Logger).Watch(ctx)
	}
	return cfg, withCode(exitUsage, err)
}

// checkAlone refuses each setting that names peers. That includes PEERLOCK_EXPECT, which the gateway does not otherwise
// read, because it shows that the process is deployed beside others.
func (g *gatewayServer) checkAlone() error {
	const refusal = "--local runs the gateway alone, but is set beside %s or %s: unset one of them"
	given := g.peers.Given()
	if g.client.addrs != nil {
		given = append(given, "--addr")
	}
	if input.Value(os.Getenv(settings.Variable("expect"))) != "" {
		given = append(given, "--expect")
	}
	if given != nil {
		return fmt.Errorf(refusal, given[0], settings.AsVariables(given[0]))
	}
	return nil
}

func (g *gatewayServer) readToken() (token string, err error) {
	if token = os.Getenv("PEERLOCK_TOKEN"); g.tokenFile != "" {
		if token, err = settings.ReadFile("--token-file", g.tokenFile, settings.MaxSecretFile); err != nil {
			return "", err
		}
	}
	if token = input.Value(input.Decode(token)); token == "" && g.tokenFile == "" {
		return "", errors.New("the gateway needs a token: make one with 'peerlock keygen', and give it in --token-file or PEERLOCK_TOKEN")
	}
	return token, gateway.CheckToken(token)
}
