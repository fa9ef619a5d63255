package scenarios

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A platform's list is whatever its test last set.
type platform struct {
	list atomic.Pointer[func(context.Context) ([]string, error)]
}

func (p *platform) answers(list func(context.Context) ([]string, error)) { p.list.Store(&list) }

func (p *platform) lists(entries ...string) {
	p.answers(func(context.Context) ([]string, error) { return entries, nil })
}

func (p *platform) runs(specs ...spec) {
	var entries []string
	for _, s := range specs {
		entries = append(entries, " "+s.IP+"\r\n")
	}
	p.lists(entries...)
}

func (p *platform) roster(s *spec) {
	s.Join, s.Expect = nil, 0
	s.Roster = func(ctx context.Context) ([]string, error) { return (*p.list.Load())(ctx) }
}

func TestMostReplicasAreReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		var p platform
		specs := w.specs(5, p.roster)
		p.runs(specs[:3]...)
		old := w.form(specs[:3])
		require.Equal(t, "a", old[2].Status().Tiebreaker)
		fence := old[0].lock("x").Fence()

		old[0].Crash()
		old[1].Crash()
		p.runs(specs[1:]...) // One of the dead stays listed.
		d, e := w.start(specs[3]), w.start(specs[4])
		w.shut(3*lease, d, e)
		require.ErrorContains(t, old[2].why(), "the roster lists b,")
		require.Equal(t, []string{specs[1].IP + ":7946"}, d.Status().Missing)

		p.runs(specs[2:]...)
		w.settle(3*lease, old[2], d, e)
		require.Greater(t, e.lock("x").Fence(), fence)
		require.Equal(t, "c", e.Status().Tiebreaker)
	})
}

func TestARosterThatFails(t *testing.T) {
	const longestBackoff = 32 * time.Second // Between the reads of a node that has never been listed.
	scenario(t, func(t *testing.T, w *world) {
		var p platform
		specs := w.specs(2, p.roster)
		p.answers(func(ctx context.Context) ([]string, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		a, b := w.start(specs[0]), w.start(specs[1])
		w.shut(lease, a, b)
		require.ErrorContains(t, a.why(), "waiting for Roster to answer")

		p.lists(specs[0].IP, "http://b")
		w.shut(10*time.Second, a, b)
		require.ErrorContains(t, a.why(), `its entry "http://b" is no address`)
		p.lists(specs[0].IP, "nowhere.test")
		w.shut(longestBackoff, a, b)
		require.ErrorContains(t, a.why(), `its entry "nowhere.test" does not resolve`)

		p.runs(specs...)
		w.settle(longestBackoff+3*lease, a, b)
		hold := b.lock("x")
		p.answers(func(context.Context) ([]string, error) { return nil, errors.New("forbidden") })
		time.Sleep(16 * lease)
		require.NoError(t, hold.Err())
		require.Len(t, b.logged("cluster: forbidden"), 1)
	})
}
