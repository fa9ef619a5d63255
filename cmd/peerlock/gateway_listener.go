package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/internal/shell/background"
)

const defaultListen = "127.0.0.1:7949"

// A gatewayListener is the flags that say where the gateway serves its clients.
type gatewayListener struct{ addr, cert, key string }

func (l *gatewayListener) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.addr, "listen", defaultListen, "the `address` for clients, as host:port or unix:PATH")
	flags.StringVar(&l.cert, "listen-cert", "", "serve clients by TLS, with the certificate in this PEM `file`")
	flags.StringVar(&l.key, "listen-key", "", "its key, as a PEM `file`")
}

// listen opens the socket, and returns the URL that clients use.
func (l *gatewayListener) listen(ctx context.Context, log *zap.Logger) (_ net.Listener, url string, _ error) {
	path, isUnix := strings.CutPrefix(l.addr, "unix:")
	switch {
	case (l.cert == "") != (l.key == ""):
		return nil, "", failf(exitUsage, "--listen-cert and --listen-key go together")
	case isUnix && (l.cert != "" || path == ""):
		return nil, "", failf(exitUsage, "--listen unix:PATH needs a path, and takes no --listen-cert")
	case isUnix:
		listener, err := listenUnix(path)
		return listener, l.addr, err
	}
	addr, err := net.ResolveTCPAddr("tcp", l.addr)
	switch {
	case err != nil:
		return nil, "", failf(exitUsage, "--listen needs host:port or unix:PATH: %w", err)
	case l.cert == "" && !addr.IP.IsLoopback():
		return nil, "", failf(exitUsage, "--listen %s is not on loopback, so it needs TLS: give --listen-cert and --listen-key, or listen on %s", l.addr, defaultListen)
	}
	var config *tls.Config
	if l.cert != "" {
		if config, err = l.tlsConfig(ctx, log); err != nil {
			return nil, "", withCode(exitUsage, err)
		}
	}
	listener, err := net.ListenTCP("tcp", addr)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("--listen needs a free address: %w", err)
	case config != nil:
		return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

// listenUnix opens a Unix socket. It replaces one that a killed process has left behind, and no other file.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // If this fails, Listen reports that the address is in use.
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("--listen needs a free path, of about 100 bytes at most: %w", err)
	}
	return listener, nil
}

// tlsConfig returns a Config that presents the last good certificate that the files have held.
func (l *gatewayListener) tlsConfig(ctx context.Context, log *zap.Logger) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(l.cert, l.key)
		if err != nil {
			return fmt.Errorf("--listen-cert and --listen-key: %w", err)
		}
		current.Store(&pair)
		return nil
	}
	if err := load(); err != nil {
		return nil, err
	}
	go func() {
		reported := ""
		for !settings.IsStream(l.cert) && !settings.IsStream(l.key) && background.Sleep(ctx, settings.ReloadInterval) {
			if err := load(); err == nil {
				reported = ""
			} else if err.Error() != reported {
				reported = err.Error()
				log.Warn("cannot take up the TLS files as they are", zap.Error(err))
			}
		}
	}()
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, nil
}
