package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/peerlock/peerlock/kubernetes"
	"github.com/peerlock/peerlock/lan"
	"github.com/peerlock/peerlock/mutex"
)

const textbookHelp = "turn caching and shortcuts off, as in the papers"

// An agent is a node with no program round it.
type agent struct {
	cfg         mutex.Config
	credentials credentials
	algorithm   algorithmFlag
	selector    string
	http, trace string
	site        string
	logLevel    string
	logJSON     bool
	tethered    bool
}

func agentVerb() *cobra.Command {
	var a agent
	verb := &cobra.Command{
		Use:   "agent",
		Short: "Run a node",
		Long: `Agent runs a node, for hosts that have no Go service with one inside. It logs to
standard error. On SIGTERM, SIGINT or SIGHUP it lets its holders stop and leaves the
cluster. It picks up a renewed certificate by itself.

Each flag sets the field of mutex.Config with the same name. Further lines in the
secret's file are accepted from peers too, for the time of a rollout, and
those that begin with # are comments.`,
		Example: `  peerlock agent --bind 127.0.0.1:7946 --expect 1
  peerlock agent --join box1,box2,box3 --expect 3 --secret-file /etc/peerlock/secret \
      --data-dir /var/lib/peerlock --http :7947
  peerlock agent --kubernetes app=peerlock --secret-file /etc/peerlock/secret
  peerlock agent --lan site-7 --name box1 --expect 3 --secret-file /etc/peerlock/secret`,
		Args: func(verb *cobra.Command, args []string) error {
			if verb.Flags().Changed("lan") && (a.site == "" || strings.HasPrefix(a.site, "-")) {
				return failf(exitUsage, "--lan needs the name that the site's boxes share, as in --lan site-7")
			}
			return cobra.NoArgs(verb, args)
		},
		RunE: func(verb *cobra.Command, _ []string) error { return a.run(verb.Context()) },
	}
	flags := verb.Flags()
	flags.StringVar(&a.cfg.Name, "name", "", "this node's `name` (default: the one in --data-dir, or its address)")
	flags.StringVar(&a.cfg.Bind, "bind", "", "the `address` to listen on (default port 7946)")
	flags.StringVar(&a.cfg.Advertise, "advertise", "", "the `address` that peers dial, if not --bind")
	flags.StringArrayVar(&a.cfg.Join, "join", nil, "some peers' `addresses` or DNS names, with commas, spaces or lines between")
	flags.StringVar(&a.site, "lan", "", "find the peers of this `site` on the local network, by mDNS")
	flags.IntVar(&a.cfg.Expect, "expect", 0, "form the cluster once `N` nodes meet; 0 only joins one")
	flags.StringVar(&a.selector, "kubernetes", "", "in place of --join and --expect, the pods that match this `selector`")
	a.algorithm.addFlag(flags)
	flags.DurationVar(&a.cfg.Lease, "lease", 0, "how long a silent node keeps its locks (default 2s)")
	flags.StringVar(&a.cfg.DataDir, "data-dir", "", "the `directory` that keeps this node's vote")
	flags.BoolVar(&a.cfg.AllowGuests, "allow-guests", false, "let Go programs lock as guests; the verb run always may")
	flags.DurationVar(&a.cfg.RecoverAfter, "recover-after", 0, "recover unasked after this long; a split network can then grant twice")
	a.credentials.addFlags(flags)
	flags.StringVar(&a.http, "http", "", "serve /metrics, /readyz and /livez on this `address`")
	flags.StringVar(&a.logLevel, "log-level", "info", "the least `level` to log: debug, info, warn or error")
	flags.BoolVar(&a.logJSON, "json", false, "log in JSON")
	flags.StringVar(&a.trace, "trace", "", "append a trace of the protocol to this `file`")
	flags.BoolVar(&a.cfg.Textbook, "textbook", false, textbookHelp)
	flags.BoolVar(&a.tethered, "tethered", false, "print the address, and end with standard input")
	flags.Lookup("tethered").Hidden = true
	return verb
}

func (a *agent) run(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE) // The node outlives the reader of its log.
	hangUp := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(hangUp, syscall.SIGHUP) // For good, since a closing terminal sends two.
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	given, err := a.credentials.load()
	if err != nil {
		return err
	}
	cfg := a.cfg
	cfg.Cluster, cfg.Secret, cfg.TLS, cfg.Insecure = given.Cluster, given.Secret, given.TLS, given.Insecure
	cfg.Algorithm = a.algorithm.Algorithm
	if a.site != "" {
		cfg.Discover = lan.Peers(a.site)
	}
	if a.selector != "" {
		if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
			return failf(exitUsage, "--kubernetes works only in a pod; elsewhere, use --join and --expect")
		}
		cfg.Roster = kubernetes.Pods(a.selector)
	}
	if cfg.Logger, err = a.logger(); err != nil {
		return err
	}
	if cfg.TLS != nil {
		checkNames(cfg.TLS, cfg.Logger)
		a.credentials.tls.keepFresh(ctx, cfg.TLS, cfg.Logger)
	}
	if a.trace != "" {
		file, err := os.OpenFile(a.trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("--trace: %w", err)
		}
		defer file.Close()
		cfg.Trace = file
	}
	// The port comes first, lest a node join the cluster only to leave it again.
	web, err := listenHTTP(a.http)
	if err != nil {
		return err
	}
	node, err := mutex.Start(cfg)
	if err != nil {
		return err
	}
	started := []zap.Field{zap.String("addr", node.Addr())}
	if web != nil {
		defer serveHTTP(web, node, cfg.Logger).Close()
		started = append(started, zap.Stringer("http", web.Addr()))
	}
	cfg.Logger.Info("agent started", started...)
	if a.tethered {
		fmt.Println(node.Addr())
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}

	select {
	case <-ctx.Done():
	case <-hangUp:
	}
	stop() // A second signal ends the process at once, which is as safe as any crash.
	cfg.Logger.Info("agent leaving")
	return node.Close()
}

func (a *agent) logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(a.logLevel)
	if err != nil {
		return nil, failf(exitUsage, "--log-level is %q: use debug, info, warn or error", a.logLevel)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if a.logJSON {
		encoder = zapcore.NewJSONEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(inertWriter{os.Stderr})), level)), nil
}

type algorithmFlag struct{ mutex.Algorithm }

func (f *algorithmFlag) addFlag(flags *pflag.FlagSet) {
	flags.Var(f, "algorithm", "ricart-agrawala or token-ring")
}

func (f *algorithmFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }

func (*algorithmFlag) Type() string { return "name" }
