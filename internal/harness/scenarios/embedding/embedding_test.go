package embedding

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/peerlock/peerlock/mutex"
)

func TestTheHostKeepsTheObviousProtobufNames(t *testing.T) {
	for file, message := range map[string]string{"peer.proto": "Peer", "view.proto": "View", "admin.proto": "Status"} {
		descriptor, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
			Name: &file, MessageType: []*descriptorpb.DescriptorProto{{Name: &message}},
		}, nil)
		require.NoError(t, err)
		assert.NoError(t, protoregistry.GlobalFiles.RegisterFile(descriptor))
	}
}

func TestTheHostUsesRaftAndGRPCUnderALock(t *testing.T) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(algorithm.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			cfg := mutex.Config{Bind: "127.0.0.1:0", Expect: 2, Algorithm: algorithm, Secret: "a secret for two nodes"}
			first, err := mutex.Start(cfg)
			require.NoError(t, err)
			defer first.Close()
			cfg.Join = []string{first.Addr()}
			second, err := mutex.Start(cfg)
			require.NoError(t, err)
			defer second.Close()

			_, err = first.Lock(ctx, "x")
			require.NoError(t, err)
			useRaft(ctx, t)
			useGRPC(ctx, t)
			_, err = second.TryLock(ctx, "x")
			assert.ErrorIs(t, err, mutex.ErrLocked)
			assert.NoError(t, first.Unlock("x"))
		})
	}
}

func useRaft(ctx context.Context, t *testing.T) {
	cfg := raft.DefaultConfig()
	cfg.LocalID, cfg.LogOutput = "only", io.Discard
	cfg.HeartbeatTimeout, cfg.LeaderLeaseTimeout = 50*time.Millisecond, 50*time.Millisecond
	addr, transport := raft.NewInmemTransport("")
	store := raft.NewInmemStore()
	r, err := raft.NewRaft(cfg, &raft.MockFSM{}, store, store, raft.NewInmemSnapshotStore(), transport)
	require.NoError(t, err)
	defer r.Shutdown()
	require.NoError(t, r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: cfg.LocalID, Address: addr}}}).Error())
	select {
	case <-r.LeaderCh():
	case <-ctx.Done():
	}
	assert.NoError(t, r.Apply([]byte("entry"), 0).Error())
}

func useGRPC(ctx context.Context, t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	assert.NoError(t, err)
}
