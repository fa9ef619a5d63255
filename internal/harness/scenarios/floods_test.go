package scenarios

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/transport"
)

// openSession opens a guest's connection by hand, and never reads from it.
func (w *world) openSession(ctx context.Context, cfg transport.Config, to *node, session uint64) (stream pb.Host_ConnectClient, hangUp func() error) {
	conn, err := transport.Dial(ctx, cfg, to.Spec.IP)
	require.NoError(w.t, err)
	stream, err = pb.NewHostClient(conn).Connect(ctx)
	require.NoError(w.t, err)
	require.NoError(w.t, stream.Send(&pb.GuestRequest{Hello: &pb.GuestHello{Session: session, Name: []byte("flood")}}))
	return stream, conn.Close
}

func TestAGuestThatFloodsAndReadsNothingHarmsNobody(t *testing.T) {
	for name, flood := range map[string]struct {
		requests, calls int
		call            func(id uint64) guests.Op // If call is nil, each request is on a new connection.
	}{
		"calls":       {20, 1000, func(id uint64) guests.Op { return guests.Acquire{Spec: locks.Spec{Name: fmt.Sprint(id)}} }},
		"semaphores":  {20, 16, func(uint64) guests.Op { return guests.Acquire{Spec: locks.Spec{Name: "full", Limit: 1024}} }},
		"inspections": {10, 64, func(uint64) guests.Op { return guests.Inspect{} }},
		"reconnects":  {requests: 100},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio(allowGuests)
				g := w.guest(3, a)
				for i := range 200 { // For inspections to list.
					b.lock(fmt.Sprint("listed/", i))
				}
				kept, own, epoch := g.lock("kept"), a.lock("own"), a.Status().Epoch

				ctx, cancel := context.WithTimeout(t.Context(), forever)
				defer cancel()
				cfg := transport.Config{Secret: a.Spec.Secret, Insecure: true, Network: w.Net.Host(testbed.IP(4))}
				stream, hangUp := w.openSession(ctx, cfg, a, 1)
				var id uint64
				var releases []uint64
				for i := range flood.requests {
					req := guests.Request{Releases: releases}
					for releases = nil; len(releases) < flood.calls; releases = append(releases, id) {
						id++
						req.Calls = append(req.Calls, guests.Call{ID: id, Op: flood.call(id)})
					}
					require.NoError(t, stream.Send(codec.FromGuestRequest(req)))
					if flood.call == nil {
						require.NoError(t, hangUp())
						stream, hangUp = w.openSession(ctx, cfg, a, uint64(i+2))
					}
				}
				for range 8 {
					w.serve(lease/10, g, a, b, c)
					time.Sleep(lease / 8)
				}
				require.NoError(t, hangUp())
				require.NoError(t, kept.Err())
				require.NoError(t, own.Err())
				assert.Equal(t, epoch, c.Status().Epoch)
			})
		})
	}
}
