package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/resolver"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

// Every scenario runs in a host that has replaced all that it can. Each of these panics when it is used.
func init() {
	encoding.RegisterCodec(hostCodec{})
	for _, name := range []string{"gzip", "identity"} {
		encoding.RegisterCompressor(hostCompressor{name: name})
	}
	for _, scheme := range []string{"passthrough", "dns", "peerlock"} {
		resolver.Register(hostResolver{scheme: scheme})
	}
	resolver.SetDefaultScheme("dns")
	balancer.Register(hostBalancer{})
	experimental.SetDefaultBufferPool(struct{ mem.BufferPool }{})
	zap.ReplaceGlobals(zap.New(struct{ zapcore.Core }{}))
}

type (
	hostCodec      struct{ encoding.Codec }
	hostBalancer   struct{ balancer.Builder }
	hostCompressor struct {
		encoding.Compressor
		name string
	}
	hostResolver struct {
		resolver.Builder
		scheme string
	}
)

func (hostCodec) Name() string        { return "proto" }
func (hostBalancer) Name() string     { return "pick_first" }
func (c hostCompressor) Name() string { return c.name }
func (r hostResolver) Scheme() string { return r.scheme }

func TestTheAdminServiceIgnoresTheHostsSettings(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, _ := w.trio()
		hold := b.lock("x")
		conn, err := transport.Dial(t.Context(), transport.Config{Insecure: true, Secret: a.Spec.Secret, Network: a.Host}, a.Addr())
		require.NoError(t, err)
		defer conn.Close()
		_, err = admin.NewAdminClient(conn).Evict(t.Context(), &admin.EvictRequest{Node: []byte("b")}) // So a is a client too.
		require.NoError(t, err)
		assert.ErrorIs(t, hold.Unlock(), mutex.ErrLost)
	})
}

// Only real sockets, under the race detector, show this.
func TestALockOrdersMemoryAcrossNodesInOneProcess(t *testing.T) {
	const size, rounds = 2, 100
	cfg := mutex.Config{Bind: "127.0.0.1:0", Expect: size}
	guarded, done := 0, make(chan error)
	for range size {
		n, err := mutex.Start(cfg)
		require.NoError(t, err)
		defer n.Close()
		cfg.Join = []string{n.Addr()}
		go func() {
			// A context that the two shared would order them by itself.
			ctx, cancel := context.WithTimeout(context.Background(), forever)
			defer cancel()
			var err error
			for i := 0; i < rounds && err == nil; i++ {
				err = n.Do(ctx, "x", func(context.Context, *mutex.Hold) error {
					guarded++
					time.Sleep(time.Millisecond) // The other one is to wait its turn.
					return nil
				})
			}
			done <- err
		}()
	}
	for range size {
		assert.NoError(t, <-done)
	}
	assert.Equal(t, size*rounds, guarded)
}
