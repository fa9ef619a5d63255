package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/metrics"
	"github.com/peerlock/peerlock/mutex"
)

// listenHTTP opens the port for probes and metrics. It returns nil if addr is empty.
func listenHTTP(addr string) (net.Listener, error) {
	if addr == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--http needs a free host:port: %w", err)
	}
	return listener, nil
}

// serveHTTP answers probes and scrapes. Those requests are not authenticated, so the responses include no name or
// address, unless the page is asked for.
func serveHTTP(listener net.Listener, node *mutex.Node, page pageFlags, log *zap.Logger) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Status().Ready {
			http.Error(w, "cannot grant; 'peerlock status' says why", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	page.mount(mux, node)
	server := newHTTPServer(mux)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving HTTP", zap.Error(err))
		}
	}()
	return server
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
}
