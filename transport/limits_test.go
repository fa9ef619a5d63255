package transport

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestGarbageLeavesNothingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		hostC, random := network.Host(ipC), rand.NewChaCha8([32]byte{})
		socket, err := hostC.ListenPacket(":0")
		require.NoError(t, err)
		var hello strings.Builder
		h := b.id.hello()
		h.Keys = []uint64{b.id.keys[0].id}
		require.NoError(t, writeHello(&hello, h))
		openings := []string{"", "GET / HTTP/1.1\r\n", "\x16\x03\x01", magic + "\xff\xff", magic + "\x00\x20", hello.String()}

		for i := range 600 {
			noise := make([]byte, i/len(openings)*20)
			_, _ = random.Read(noise)
			c := dialRaw(t, hostC, addrB)
			_, _ = c.Write(append([]byte(openings[i%len(openings)]), noise...))
			if i%5 == 0 {
				_ = c.Close()
			}
			_, _ = socket.WriteTo(append(b.packets.header[:i%9:i%9], noise...), net.UDPAddrFromAddrPort(b.Gossip().Addr))
		}
		pass(handshakeTimeout)
		assert.Equal(t, [2]int{0, 0}, b.inboundCounts())
		assert.Empty(t, b.Gossip().Packets)
		assert.LessOrEqual(t, b.logs.Len(), 3, "each kind of line comes once")
		requireVerdict(t, a, b, 0, "")
	})
}

func TestAPortProbeIsNoWarning(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		_, b, hostA, _ := pair(t, network)
		require.NoError(t, dialRaw(t, hostA, addrB).Close())
		synctest.Wait()
		require.Equal(t, 1, b.logs.Len())
		assert.Equal(t, zap.DebugLevel, b.logs.All()[0].Level)
	})
}

func TestSilentConnectionsKeepNoMemberOut(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, _ := pair(t, network)
		var silent []net.Conn
		for range maxAwaitingHello + 10 {
			silent = append(silent, dialRaw(t, hostA, addrB))
		}
		assert.True(t, isClosed(silent[9]))
		assert.False(t, isClosed(silent[10]))
		assert.Equal(t, [2]int{maxAwaitingHello, 0}, b.inboundCounts())
		requireVerdict(t, a, b, 0, "")

		pass(handshakeTimeout)
		assert.True(t, isClosed(silent[len(silent)-1]))
		assert.Equal(t, [2]int{0, 1}, b.inboundCounts())
	})
}

func TestAuthenticatedConnectionsAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b := start(t, network.Host(ipA), Config{Insecure: true}), start(t, network.Host(ipB), Config{Insecure: true})
		for range maxPeerConns {
			_, err := a.id.connect(t.Context(), t.Context(), target{addr: addrB})
			require.NoError(t, err)
		}
		requireVerdict(t, a, b, wire.Unreachable, "see its log")
		assert.Contains(t, b.logs.All()[0].ContextMap()["error"], "limit of 1024 connections")

		pass(handshakeTimeout) // They never started gRPC.
		assert.Equal(t, [2]int{0, 0}, b.inboundCounts())
	})
}

func TestClientsKeepNoPeerOut(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b := start(t, network.Host(ipA), Config{Insecure: true}), start(t, network.Host(ipB), Config{Insecure: true})
		cfg := Config{Insecure: true, Network: network.Host(ipC)}
		client, err := newIdentity(cfg)
		require.NoError(t, err)
		for range maxClients {
			_, err := client.connect(t.Context(), t.Context(), target{addr: addrB})
			require.NoError(t, err)
		}
		began := time.Now()
		_, err = Dial(t.Context(), cfg, addrB)
		require.ErrorContains(t, err, "limit of 5120 connections from clients")
		assert.Zero(t, time.Since(began))
		requireVerdict(t, a, b, 0, "")
	})
}

func TestClientsThatStallInTheHandshakeTakeTurnsAndKeepNobodyOut(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, _ := pair(t, network)
		hello := b.id.hello()
		hello.Keys = []uint64{b.id.keys[0].id}
		const crowd = 2 * maxHandshakingPeers
		var answered atomic.Int64
		for range crowd {
			c := dialRaw(t, hostA, addrB)
			require.NoError(t, writeHello(c, hello))
			go func() {
				if _, err := readHello(c); err == nil { // Only the first turns come before any notice.
					answered.Add(1)
				}
			}()
		}
		synctest.Wait()
		assert.EqualValues(t, maxTurns, answered.Load())
		began := time.Now()
		_, err := a.id.connect(t.Context(), t.Context(), target{addr: addrB})
		require.NoError(t, err)
		assert.Zero(t, time.Since(began), "a peer waited")

		client, err := Dial(t.Context(), Config{Secret: secret, Network: hostA}, addrB)
		require.NoError(t, err)
		defer client.Close()
		assert.Equal(t, crowd/maxTurns*maxTurn, time.Since(began))
	})
}

func TestTheConnectionOfAVanishedPeerIsClosed(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, _ := pair(t, network)
		requireVerdict(t, a, b, 0, "")
		hostA.Freeze()
		pass(2*probeAfter + 2*time.Second)
		assert.Equal(t, [2]int{0, 0}, b.inboundCounts())
	})
}

func TestASlowReaderHoldsUpOnlyItsBatches(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		var pulled atomic.Int64
		large := largeBatch()
		a := start(t, network.Host(ipA), Config{Secret: secret}, func(h *Handlers) {
			h.Pull = func(string, bool) (wire.Batch, bool) { return large, pulled.Add(1) < 100 }
		})
		b := start(t, network.Host(ipB), Config{Secret: secret}, func(h *Handlers) {
			h.Batch = func(wire.Batch) { <-t.Context().Done() }
		})
		a.Wake(addrB)
		pass(time.Minute)
		assert.LessOrEqual(t, pulled.Load()*wire.MaxBatchBytes, int64(2*flowWindow))
		requireVerdict(t, a, b, 0, "")

		began := time.Now()
		a.Close()
		assert.Equal(t, flushTimeout, time.Since(began))
	})
}

func TestAFullSocketDoesNotBlockClose(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, _, _, hostB := pair(t, network)
		a.post(addrB, batch(0))
		synctest.Wait()
		hostB.Freeze()
		for range 20 {
			a.post(addrB, largeBatch())
		}
		synctest.Wait()
		require.NotEmpty(t, a.outbox)
		began := time.Now()
		a.Close()
		assert.Equal(t, flushTimeout, time.Since(began))
	})
}

func TestTheOldestControlsGiveWay(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, hostB := pair(t, network)
		network.Cut(hostA, hostB)
		for i := range uint64(1000) {
			a.Send(addrB, control(i))
			synctest.Wait()
		}
		network.Heal()
		synctest.Wait()
		got := b.ballots.all()
		require.Len(t, got, 1+maxControls)
		assert.Equal(t, []uint64{0, 1000 - maxControls}, got[:2])
	})
}

func TestPeersAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		for port := range uint16(maxPeers + 10) {
			a.Wake(netip.AddrPortFrom(b.Gossip().Addr.Addr(), 1+port).String())
		}
		synctest.Wait()
		assert.Len(t, a.fresh.all(), maxPeers)
		a.Keep(nil)
		requireVerdict(t, a, b, 0, "")
	})
}

func openStream(ctx context.Context, client *grpc.ClientConn, method string) (grpc.ClientStream, error) {
	return client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method, grpc.ForceCodecV2(frameCodec{}))
}

func TestAMembersMalformedMessagesAreSkipped(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		client, err := a.Dial(t.Context(), addrB)
		require.NoError(t, err)
		defer client.Close()
		for method, good := range map[string][]byte{
			pb.Peer_Controls_FullMethodName: codec.EncodeControl(control(7)),
			pb.Peer_Batches_FullMethodName:  codec.AppendBatch(nil, batch(7, "x")),
		} {
			s, err := openStream(t.Context(), client, method)
			require.NoError(t, err)
			for i := range 100 {
				require.NoError(t, s.SendMsg(&frame{[]byte(strings.Repeat("\xff", i))}))
			}
			require.NoError(t, s.SendMsg(&frame{good}))
			_ = s.SendMsg(&frame{make([]byte, codec.MaxBatchSize+1)})
			assert.Equal(t, codes.ResourceExhausted, status.Code(s.RecvMsg(new(frame))))
		}
		assert.Equal(t, []uint64{7}, b.ballots.all())
		assert.Equal(t, []wire.Batch{batch(7, "x")}, b.batches.all())
		assert.Equal(t, 1, b.logs.Len())
	})
}

func TestCallsAndTheirHeadersAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, _, _, _ := pair(t, network)
		client, err := a.Dial(t.Context(), addrB)
		require.NoError(t, err)
		defer client.Close()
		padded := metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("x", maxHeaderSize))
		require.ErrorContains(t, checkHealth(padded, client), fmt.Sprint(maxHeaderSize))

		for range MaxStreams {
			_, err := openStream(t.Context(), client, pb.Peer_Controls_FullMethodName)
			require.NoError(t, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Equal(t, codes.DeadlineExceeded, status.Code(checkHealth(ctx, client)))
	})
}

// The generated client is what the .proto file promises, and so what another release may use.
func TestTheGeneratedClientIsUnderstood(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		client, err := a.Dial(t.Context(), addrB)
		require.NoError(t, err)
		defer client.Close()
		s, err := pb.NewPeerClient(client).Batches(t.Context())
		require.NoError(t, err)
		require.NoError(t, s.Send(&pb.Batch{Cluster: 1, Epoch: 1, To: 1, First: 7}))
		_, err = s.CloseAndRecv()
		require.NoError(t, err)
		assert.Equal(t, []wire.Batch{batch(7)}, b.batches.all())
	})
}
