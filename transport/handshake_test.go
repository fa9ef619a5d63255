package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestWhoMayTalk(t *testing.T) {
	for name, c := range map[string]struct {
		a, b   Config
		kind   wire.FaultKind
		detail string
	}{
		"one secret":          {a: Config{Secret: secret}, b: Config{Secret: secret}},
		"as saved in a file":  {a: Config{Secret: " " + secret + "\r\n", Cluster: "peerlock\n"}, b: Config{Secret: secret}},
		"both insecure":       {a: Config{Insecure: true}, b: Config{Insecure: true}},
		"new secret accepted": {a: Config{Secret: secret, AcceptSecrets: []string{otherSecret}}, b: Config{Secret: secret}},
		"new secret promoted": {a: Config{Secret: otherSecret, AcceptSecrets: []string{"", secret}}, b: Config{Secret: secret}},
		"old secret dropped":  {a: Config{Secret: otherSecret, AcceptSecrets: []string{secret}}, b: Config{Secret: otherSecret}},
		"another secret":      {Config{Secret: otherSecret}, Config{Secret: secret}, wire.Refused, "use the same Secret"},
		"no secret":           {Config{Insecure: true}, Config{Secret: secret}, wire.Refused, "no Secret"},
		"Insecure and secret": {Config{Insecure: true}, Config{Secret: secret, Insecure: true}, wire.Refused, "no Secret"},
		"another cluster":     {withSecret(Config{Cluster: "x\x1b[2J"}), Config{Secret: secret}, wire.Foreign, `"x\x1b[2J"`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				a, b := start(t, network.Host(ipA), c.a), start(t, network.Host(ipB), c.b)
				requireVerdict(t, a, b, c.kind, c.detail)
				requireVerdict(t, b, a, c.kind, c.detail)
				if c.detail != "" {
					assert.Equal(t, 1, b.logs.FilterMessage("refused an inbound connection").Len())
				}
			})
		})
	}
}

func TestWhatIsNoNodeIsUnreachable(t *testing.T) {
	drain := func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }
	for detail, serve := range map[string]func(net.Conn){
		"connection refused; check that a node runs there": nil,
		"no answer": drain,
		"hung up":   func(c net.Conn) { _, _ = readHello(c) },
		"not a peerlock node": func(c net.Conn) {
			_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\n\r\n")
			drain(c)
		},
		"it hung up": func(c net.Conn) { // A node that dies in the middle of TLS has not refused.
			h, _ := readHello(c)
			_ = writeHello(c, h)
			_, _ = c.Read(make([]byte, 4096))
		},
	} {
		t.Run(detail, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				a := start(t, network.Host(ipA), Config{Secret: secret})
				if hostB := network.Host(ipB); serve != nil {
					impostor(t, hostB, addrB, serve)
				}
				a.Send(addrB, control(1))
				pass(handshakeTimeout)
				require.Len(t, a.faults.all(), 1)
				assert.Equal(t, wire.Unreachable, a.faults.all()[0].Kind)
				assert.Equal(t, serve == nil, a.faults.all()[0].Vacant)
				assert.Contains(t, a.faults.all()[0].Detail, detail)
			})
		})
	}
}

func TestACutEndsADial(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, hostA, hostB := pair(t, network)
		network.Cut(hostA, hostB)
		a.Send(addrB, control(1))
		a.Send(addrB, control(2))
		pass(connectTimeout)
		require.Len(t, a.faults.all(), 1)
		assert.Contains(t, a.faults.all()[0].Detail, "firewall")
		network.Heal()
		a.Send(addrB, control(3))
		synctest.Wait()
		assert.Equal(t, []uint64{3}, b.ballots.all(), "stale controls are dropped")
	})
}

// The id of a key travels in clear, so it must open no door.
func TestTheIDOfAKeyIsNotEnough(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		member := start(t, network.Host(ipA), Config{Secret: secret})
		stranger := start(t, network.Host(ipB), Config{Secret: otherSecret})
		stranger.id.keys[0].id = member.id.keys[0].id
		stranger.id.keys[0].tls.VerifyConnection = func(tls.ConnectionState) error { return nil }
		requireVerdict(t, stranger, member, wire.Refused, "bad certificate")
		requireVerdict(t, member, stranger, wire.Refused, "does not come from the secret")
	})
}

// relay stands at ipC and passes connections on to addrB. It records what callers send.
func relay(t *testing.T, network *memnet.Network, edit func(*pb.Hello)) (addr string, seen *record[[]byte]) {
	hostC := network.Host(ipC)
	addr, seen = ipC+":7946", new(record[[]byte])
	impostor(t, hostC, addr, func(near net.Conn) {
		far, err := hostC.Dial(context.Background(), addrB)
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		h, _ := readHello(near)
		edit(h)
		_ = writeHello(far, h)
		go func() { _, _ = io.Copy(near, far) }()
		var all bytes.Buffer
		_, _ = io.Copy(far, io.TeeReader(near, &all))
		seen.add(all.Bytes())
	})
	return addr, seen
}

func TestAChangedHelloIsNoticed(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		addr, _ := relay(t, network, func(h *pb.Hello) { h.MaxVersion++ })
		a.Send(addr, control(1))
		synctest.Wait()
		assert.Empty(t, b.ballots.all())
		require.Len(t, a.faults.all(), 1)
		assert.Contains(t, a.faults.all()[0].Detail, "changed on its way")
	})
}

func TestASecretHidesLockNames(t *testing.T) {
	for visible, cfg := range map[bool]Config{true: {Insecure: true}, false: {Secret: secret}} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a, b := start(t, network.Host(ipA), cfg), start(t, network.Host(ipB), cfg)
			addr, seen := relay(t, network, func(*pb.Hello) {})
			a.post(addr, batch(0, "invoice/42"))
			a.Close()
			synctest.Wait()
			require.Len(t, b.batches.all(), 1)
			assert.Equal(t, visible, bytes.Contains(seen.all()[0], []byte("invoice/42")))
		})
	}
}

func TestDial(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, hostB := pair(t, network)
		cfg := Config{Secret: secret, Network: network.Host(ipC)}
		network.SetName("nodes", "10.0.0.0", ipB) // The first is down.

		client, err := Dial(t.Context(), cfg, " Nodes\n")
		require.NoError(t, err)
		defer client.Close()
		require.NoError(t, checkHealth(t.Context(), client))
		assert.Empty(t, b.peers, "a client is no peer")

		b.Close()
		synctest.Wait()
		require.Error(t, checkHealth(t.Context(), client))
		start(t, hostB, Config{Secret: secret})
		pass(refusalGap)
		require.NoError(t, checkHealth(t.Context(), client), "it connects again")

		fromNode, err := a.Dial(t.Context(), addrB)
		require.NoError(t, err)
		defer fromNode.Close()
		require.NoError(t, checkHealth(t.Context(), fromNode))
		a.Close()
		synctest.Wait()
		assert.Error(t, checkHealth(t.Context(), fromNode))
	})
}

func TestDialSaysWhyNot(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		pair(t, network)
		hostC := network.Host(ipC)
		network.SetName("nodes", "10.0.0.0", ipB)
		for _, c := range []struct{ secret, addr, want string }{
			{otherSecret, "nodes", `node "nodes": it has a different secret`},
			{"short", addrB, "Secret is too short"},
			{"", addrB, "set Secret"},
			{"", "", "connection refused"},
			{secret, "http://" + addrB, "no scheme"},
			{secret, "nowhere", "no such host"},
		} {
			_, err := Dial(t.Context(), Config{Secret: c.secret, Network: hostC}, c.addr)
			assert.ErrorContains(t, err, c.want)
			assert.Equal(t, c.want == "connection refused", errors.Is(err, ErrConnectionRefused), err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		impostor(t, hostC, ipC+":1", func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
		began := time.Now()
		_, err := Dial(ctx, Config{Secret: secret, Network: hostC}, ipC+":1")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

// If these bytes change, wire.Version must rise.
const (
	goldenHello  = "706565726c6f636b00290a08706565726c6f636b10031803220d31302e302e302e313a3739343628013208a6c17e58839a78d8"
	goldenPacket = "0301ffccf9618fdc8c63d261d354cfc989f93c903da31d6177d6289db2a6333e774646f983aeced42d85"
	goldenKey    = "047a14d8038d0c57311b05769c9c8a95723dae7565550733f2c2e49a08cb21b3"
)

func TestTheWireFormat(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a := start(t, network.Host(ipA), Config{Secret: secret})
		var seen bytes.Buffer
		impostor(t, network.Host(ipB), addrB, func(c net.Conn) { _, _ = readHello(io.TeeReader(c, &seen)) })
		a.Send(addrB, control(1))
		synctest.Wait()
		assert.Equal(t, goldenHello, hex.EncodeToString(seen.Bytes()))

		certificate, err := x509.ParseCertificate(a.id.keys[0].tls.Certificates[0].Certificate[0])
		require.NoError(t, err)
		assert.Equal(t, goldenKey, fmt.Sprintf("%x", certificate.PublicKey))

		packet, err := hex.DecodeString(goldenPacket)
		require.NoError(t, err)
		data, _ := a.packets.open(packet)
		assert.Equal(t, "rumour", string(data))
	})
}

func TestAHelloMayGainFields(t *testing.T) {
	h := &pb.Hello{Cluster: []byte("c"), MinVersion: 1, MaxVersion: 2}
	h.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "new"))
	var data bytes.Buffer
	require.NoError(t, writeHello(&data, h))
	data.WriteString("rest")
	got, err := readHello(&data)
	require.NoError(t, err)
	assert.EqualValues(t, 2, got.MaxVersion)
	assert.Equal(t, "rest", data.String())
}

func FuzzHello(f *testing.F) {
	golden, _ := hex.DecodeString(goldenHello)
	f.Add(golden)
	f.Add([]byte(magic + "\xff\xff"))
	f.Add([]byte(magic + "\x00\x06\x0a\x01c\x22\x01x"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	id, err := newIdentity(Config{Secret: secret})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		h, err := readHello(r)
		require.LessOrEqual(t, len(data)-r.Len(), len(magic)+2+maxHelloSize)
		if err != nil {
			return
		}
		require.True(t, len(h.Addr) == 0 || codec.ValidAddr(string(h.Addr)))
		if k, err := id.checkHello(h); err == nil {
			require.Contains(t, h.Keys, k.id)
		} else {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl))
		}
	})
}
