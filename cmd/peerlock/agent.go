package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/mutex"
)

// An agent is a node that runs as a process of its own.
type agent struct {
	node          settings.Node
	http          string
	page          pageFlags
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
peers too, which lets you change the secret. A line that begins with # is a comment.

With --local the agent opens no port, so no other verb can reach it. For a cluster
of one that 'peerlock run' can use, give --bind 127.0.0.1:7946 --expect 1.`,
		Example: `  peerlock agent --bind 127.0.0.1:7946 --expect 1
  peerlock agent --join box1,box2,box3 --expect 3 --secret-file /etc/peerlock/secret \
      --data-dir /var/lib/peerlock --http :7947
  peerlock agent --kubernetes app=peerlock --secret-file /etc/peerlock/secret
  peerlock agent --lan site-7 --name box1 --expect 3 --secret-file /etc/peerlock/secret`,
		Args: func(verb *cobra.Command, args []string) error {
			return cmp.Or(withCode(exitUsage, a.node.Peers.CheckTyped(verb.Flags())), cobra.NoArgs(verb, args))
		},
		RunE: func(verb *cobra.Command, _ []string) error { return a.run(verb.Context()) },
	}
	flags := verb.Flags()
	a.node.AddFlags(flags)
	flags.StringVar(&a.http, "http", "", "serve /metrics, /readyz and /livez on this `address`")
	a.page.addFlags(flags)
	flags.BoolVar(&a.exitWithStdin, "tethered", false, "print the address, and exit when standard input ends")
	flags.Lookup("tethered").Hidden = true
	return verb
}

func (a *agent) run(ctx context.Context) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	if err := a.page.check(a.http); err != nil {
		return err
	}
	cfg, err := a.config(ctx)
	if err != nil {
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

// config returns the node's Config, whose certificate is renewed until ctx ends.
func (a *agent) config(ctx context.Context) (mutex.Config, error) {
	log, err := a.node.Log.Logger()
	if err != nil {
		return mutex.Config{}, withCode(exitUsage, err)
	}
	if err := settings.CheckSpelling(); err != nil {
		log.Warn("check the environment", zap.Error(err))
	}
	cfg, certificate, err := a.node.Config(log)
	if _, isTrace := errors.AsType[*settings.TraceError](err); err != nil && !isTrace {
		return cfg, withCode(exitUsage, err)
	}
	if certificate != nil {
		go certificate.Watch(ctx)
	}
	return cfg, cmp.Or(err, a.node.CheckCluster())
}
