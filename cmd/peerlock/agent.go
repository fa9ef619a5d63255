package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/kubernetes"
	"github.com/peerlock/peerlock/lan"
	"github.com/peerlock/peerlock/mutex"
)

const textbookHelp = "turn caching and shortcuts off, as in the papers"

// An agent is a node that runs as a process of its own.
type agent struct {
	cfg           mutex.Config
	credentials   credentials
	algorithm     algorithmFlag
	selector      string
	http, trace   string
	page          pageFlags
	site          string
	log           logFlags
	exitWithStdin bool
}

func agentVerb() *cobra.Command {
	var a agent
	verb := &cobra.Command{
		Use:   "agent",
		Short: "Run a node",
		Long: `Agent runs a node, for machines that have no Go program with a node inside. It logs
to standard error. On SIGTERM, SIGINT or SIGHUP it waits for its holders to stop,
and then leaves the cluster. It reloads its certificate when the files change.

Most flags set the field of mutex.Config with the same name. The first secret in
the secret file is this node's own. Secrets on further lines are accepted from
peers too, which lets you change the secret. A line that begins with # is a comment.`,
		Example: `  peerlock agent --bind 127.0.0.1:7946 --expect 1
  peerlock agent --join box1,box2,box3 --expect 3 --secret-file /etc/peerlock/secret \
      --data-dir /var/lib/peerlock --http :7947
  peerlock agent --kubernetes app=peerlock --secret-file /etc/peerlock/secret
  peerlock agent --lan site-7 --name box1 --expect 3 --secret-file /etc/peerlock/secret`,
		Args: func(verb *cobra.Command, args []string) error {
			if verb.Flags().Changed("lan") && (a.site == "" || strings.HasPrefix(a.site, "-")) {
				return failf(exitUsage, "--lan needs the name that the site's machines share, as in --lan site-7")
			}
			return cobra.NoArgs(verb, args)
		},
		RunE: func(verb *cobra.Command, _ []string) error { return a.run(verb.Context()) },
	}
	flags := verb.Flags()
	flags.StringVar(&a.cfg.Name, "name", "", "this node's `name` (default: from --data-dir, its entry in --join, or its address)")
	flags.StringVar(&a.cfg.Bind, "bind", "", "the `address` to listen on (default port 7946)")
	flags.StringVar(&a.cfg.Advertise, "advertise", "", "the `address` that peers dial, if not --bind")
	flags.StringArrayVar(&a.cfg.Join, "join", nil, "some peers' `addresses` or DNS names, separated by commas, spaces or newlines")
	flags.StringVar(&a.site, "lan", "", "find the peers of this `site` on the local network, by mDNS")
	flags.IntVar(&a.cfg.Expect, "expect", 0, "be one of the `N` seeds that form the cluster; with 0, only join one")
	flags.StringVar(&a.selector, "kubernetes", "", "form the cluster from the pods that match this `selector`, in place of --join and --expect")
	a.algorithm.addFlag(flags)
	flags.DurationVar(&a.cfg.Lease, "lease", 0, "how long a silent node keeps its locks (default 2s)")
	flags.StringVar(&a.cfg.DataDir, "data-dir", "", "the `directory` in which this node remembers its name and its cluster")
	flags.BoolVar(&a.cfg.AllowGuests, "allow-guests", false, "let Go programs lock as guests; 'peerlock run' does not need this")
	flags.DurationVar(&a.cfg.RecoverAfter, "recover-after", 0, "stop waiting for the old seeds after this long; unsafe if they are only cut off")
	a.credentials.addFlags(flags)
	flags.StringVar(&a.http, "http", "", "serve /metrics, /readyz and /livez on this `address`")
	a.page.addFlags(flags)
	a.log.addFlags(flags)
	flags.StringVar(&a.trace, "trace", "", "append a trace of the protocol to this `file`")
	flags.BoolVar(&a.cfg.Textbook, "textbook", false, textbookHelp)
	flags.BoolVar(&a.exitWithStdin, "tethered", false, "print the address, and exit when standard input ends")
	flags.Lookup("tethered").Hidden = true
	return verb
}

func (a *agent) run(ctx context.Context) error {
	ctx, stop := untilStopped(ctx)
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
	if cfg.Logger, err = a.log.logger(); err != nil {
		return err
	}
	if cfg.TLS != nil {
		checkNames(cfg.TLS, cfg.Logger)
		a.credentials.tls.reloadCertificate(ctx, cfg.TLS, cfg.Logger)
	}
	if a.trace != "" {
		file, err := os.OpenFile(a.trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("--trace: %w", err)
		}
		defer file.Close()
		cfg.Trace = file
	}
	if err := a.page.check(a.http); err != nil {
		return err
	}
	// The HTTP port is opened first, so that the node does not join the cluster and then fail.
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
		defer serveHTTP(web, node, a.page, cfg.Logger).Close()
		started = append(started, zap.Stringer("http", web.Addr()))
	}
	cfg.Logger.Info("agent started", started...)
	if a.exitWithStdin {
		fmt.Println(node.Addr())
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}

	<-ctx.Done()
	stop() // A second signal ends the process at once, which is as safe as any crash.
	cfg.Logger.Info("agent leaving")
	return node.Close()
}

type algorithmFlag struct{ mutex.Algorithm }

func (f *algorithmFlag) addFlag(flags *pflag.FlagSet) {
	flags.Var(f, "algorithm", "ricart-agrawala or token-ring")
}

func (f *algorithmFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }

func (*algorithmFlag) Type() string { return "name" }
