package scenarios

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

func TestAMachineGetsANewAddress(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		for _, move := range []struct {
			n       *node
			offline time.Duration
			ip      string
		}{{c, 0, "10.0.1.3"}, {a, 0, "10.0.1.1"}, {c, time.Minute, "10.0.2.3"}, {a, lease, a.Spec.IP}} {
			hold := b.lock("x")
			move.n.Host.SetAddrs()
			time.Sleep(move.offline)
			move.n.Host.SetAddrs(move.ip)
			time.Sleep(2 * lease)
			w.settle(lease, a, b, c)
			w.steady(2*lease, a, b, c)
			require.NoError(t, hold.Unlock(), "the others keep their holds")

			addr := move.ip + ":7946"
			assert.Equal(t, addr, move.n.Status().Addr)
			var members []string
			for _, p := range b.Status().Peers {
				if p.Member && p.Heard && p.Name == move.n.Spec.Name {
					members = append(members, p.Addr)
				}
			}
			assert.Equal(t, []string{addr}, members)
		}
	})
}

func TestAnAddressThatWasSetIsGone(t *testing.T) {
	for setting, set := range map[string]func(*spec){
		"Advertise": func(s *spec) { s.Advertise = s.IP },
		"Bind":      func(s *spec) { s.Bind = s.IP },
	} {
		t.Run(setting, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio(set)
				c.Host.SetAddrs("10.0.1.3")
				w.settle(2*lease, a, b)
				w.shut(2*lease, c)
				assert.Contains(t, c.Status().Why, "no longer has the address 10.0.0.3 that "+setting+" gives")
				assert.NotContains(t, c.Status().Why, "Recover")

				ctx, cancel := context.WithTimeout(t.Context(), 5*lease)
				defer cancel()
				require.Error(t, c.Recover(ctx))

				c.Host.SetAddrs(c.Spec.IP)
				w.settle(2*lease, a, b, c)
			})
		})
	}
}

// A counting network counts its dials.
type counting struct {
	system.Network
	dials atomic.Int64
}

func (c *counting) Dial(ctx context.Context, addr string) (net.Conn, error) {
	c.dials.Add(1)
	return c.Network.Dial(ctx, addr)
}

func TestAJoinEntryThatIsAnAliasOfTheNodeItself(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		for _, secure := range []func(*spec){func(*spec) {}, withSecret, certificate(t)} {
			cfg := w.specs(1, secure)[0]
			cfg.Advertise, cfg.Join = cfg.IP, []string{"localhost", "192.168.0.1"}
			machine := &counting{}
			n, err := w.Start(cfg, func(c *mutex.Config) {
				machine.Network = w.Net.Host(cfg.IP, "192.168.0.1")
				system.Attach(c, system.Machine{Network: machine})
			})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), forming)
			assert.NoError(t, n.Ready(ctx))
			cancel()

			time.Sleep(time.Minute)
			before := machine.dials.Load()
			time.Sleep(time.Minute)
			assert.LessOrEqual(t, machine.dials.Load()-before, int64(len(cfg.Join)))
			require.NoError(t, n.Close())
		}
	})
}
