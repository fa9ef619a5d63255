// Billing is a web service with a node inside, as deploy/billing.yaml runs it on Kubernetes. Whichever replicas
// get the requests, only one at a time works on an invoice. Its settings come from the environment, so it also runs
// on a laptop:
//
//	PEERLOCK_LOCAL=true go run ./examples/billing
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/env"
	"github.com/peerlock/peerlock/mutex"
)

func main() {
	host := flag.String("host", "", "the IP `address` to listen on (default: all)")
	flag.Parse()
	if err := run(*host); err != nil {
		log.Fatal(err)
	}
}

func run(host string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg, err := env.Config()
	if err != nil {
		return err
	}
	cfg.Bind = cmp.Or(cfg.Bind, host)
	node, err := mutex.Start(cfg)
	if err != nil {
		return err
	}
	defer node.Close() // Closing lets the other nodes go on without waiting for this one's lease.

	server := &http.Server{Addr: net.JoinHostPort(host, "8080"), Handler: routes(node), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}

func routes(node *mutex.Node) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /invoices/{id}", func(w http.ResponseWriter, r *http.Request) {
		ctx := mutex.WithMaxWait(r.Context(), 10*time.Second)
		var fence int64
		err := node.Do(ctx, "invoice/"+r.PathValue("id"), func(_ context.Context, hold *mutex.Hold) error {
			fence = hold.Fence() // The work goes here, and should pass this fence to its store.
			return nil
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, fence)
	})
	// The probes must not depend on the node. If the old pods keep crashing, no cluster forms until they are gone, and
	// a rollout removes them only after the new pods are ready.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(node.Status()) })
	return mux
}
