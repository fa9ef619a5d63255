package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/dashboard"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/mutex"
)

func dashboardVerb() *cobra.Command {
	var c client
	var addr string
	verb := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live page about the cluster, on loopback",
		Long: `Dashboard serves a page that shows the members, who hears whom, the holders and
waiters, and a timeline. It prints the page's address, and runs until it is
interrupted. It needs no --allow-guests, and goes on through another member when
its own dies. The page only reads. Every user of this machine can open it.`,
		Example: `  peerlock dashboard
  peerlock dashboard --addr box1,box2 --secret-file /etc/peerlock/secret --page-addr 127.0.0.1:8080`,
		Args: cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			return serveDashboard(verb.Context(), &c, addr, verb.OutOrStdout())
		},
	}
	verb.Flags().StringVar(&addr, "page-addr", "127.0.0.1:0", "the loopback `address` of the page; port 0 picks a free one")
	c.addFlags(verb.Flags())
	return verb
}

func serveDashboard(ctx context.Context, c *client, addr string, out io.Writer) error {
	listener, err := listenOnLoopback(addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	cfg, err := c.loadCredentials()
	if err != nil {
		return err
	}
	// A guest would wait for ever for members that do not exist or that refuse its secret, so the client dials first.
	c.preferReady, c.name = true, "dashboard@"+driver.ProcessName(os.Getpid())
	if err := c.dialWith(ctx, cfg); err != nil {
		return err
	}
	if s, err := c.status(ctx); err == nil && !s.Ready { // Only a member that can grant tells a guest of the others.
		for _, peer := range s.Peers {
			if !slices.Contains(c.addrs, peer.Addr) {
				c.addrs = append(c.addrs, peer.Addr)
			}
		}
	}
	c.close()
	guest, err := c.startGuest(cfg, machine)
	if err != nil {
		return err
	}
	defer guest.Close()

	mux := http.NewServeMux()
	mux.Handle("/{$}", dashboard.Handler(guest))
	server := newHTTPServer(mux)
	ctx, stop := untilStopped(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintf(out, "http://%s/\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// listenOnLoopback takes a host and a port, or a port alone.
func listenOnLoopback(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = "", addr
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, failf(exitUsage, "--page-addr is %q: the page has no authentication, so give a loopback address, and forward its port to reach it from elsewhere", addr)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("--page-addr needs a free port, as in 127.0.0.1:8080: %w", err)
	}
	return listener, nil
}

// pageFlags make an agent serve the page beside its probes.
type pageFlags struct {
	serve bool
	hosts []string
}

func (p *pageFlags) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.serve, "dashboard", false, "serve the page at /dashboard on --http; it shows names and notes to all who reach that port")
	flags.StringArrayVar(&p.hosts, "dashboard-host", nil, "the public DNS `names` under which browsers open that page")
}

func (p *pageFlags) check(httpAddr string) error {
	switch {
	case p.serve && httpAddr == "":
		return failf(exitUsage, "--dashboard needs --http, as in --http 127.0.0.1:7947")
	case !p.serve && p.hosts != nil:
		return failf(exitUsage, "--dashboard-host needs --dashboard")
	}
	return nil
}

func (p *pageFlags) mount(mux *http.ServeMux, node *mutex.Node) {
	if p.serve {
		page := dashboard.Handler(node, input.List(p.hosts...)...)
		mux.Handle("/dashboard", page)
		mux.Handle("/dashboard/{$}", page)
	}
}
