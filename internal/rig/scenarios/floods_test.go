package scenarios

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/rig/testbed"
	"github.com/peerlock/peerlock/transport"
)

// visit opens a line by hand, and never reads from it.
func (w *world) visit(ctx context.Context, cfg transport.Config, to *node, session uint64) (line pb.Host_VisitClient, hangUp func() error) {
	conn, err := transport.Dial(ctx, cfg, to.Spec.IP)
	require.NoError(w.t, err)
	line, err = pb.NewHostClient(conn).Visit(ctx)
	require.NoError(w.t, err)
	require.NoError(w.t, line.Send(&pb.Ask{Hello: &pb.Greeting{Session: session, Name: []byte("flood")}}))
	return line, conn.Close
}

func TestAGuestThatFloodsAndReadsNothingHarmsNobody(t *testing.T) {
	for name, flood := range map[string]struct {
		asks, calls int
		call        func(id uint64) *pb.Call // Nil for a new line each time.
	}{
		"calls":       {20, 1000, func(id uint64) *pb.Call { return &pb.Call{Id: id, Name: fmt.Append(nil, id)} }},
		"semaphores":  {20, 16, func(id uint64) *pb.Call { return &pb.Call{Id: id, Name: []byte("full"), Limit: 1024} }},
		"inspections": {10, 64, func(id uint64) *pb.Call { return &pb.Call{Id: id, Inspect: true} }},
		"reconnects":  {asks: 100},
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
				line, hangUp := w.visit(ctx, cfg, a, 1)
				var id uint64
				var ends []uint64
				for i := range flood.asks {
					ask := &pb.Ask{Ends: ends}
					for ends = nil; len(ends) < flood.calls; ends = append(ends, id) {
						id++
						ask.Calls = append(ask.Calls, flood.call(id))
					}
					require.NoError(t, line.Send(ask))
					if flood.call == nil {
						require.NoError(t, hangUp())
						line, hangUp = w.visit(ctx, cfg, a, uint64(i+2))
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
