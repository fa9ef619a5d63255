package kube

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fleet) relabelAll(t *testing.T) {
	old := f.replaceAll(t, func(p *process) error {
		return f.call(http.MethodPatch, "pods/"+p.name, `{"metadata": {"labels": {"app": "quarantine"}}}`, nil)
	})
	for _, p := range old {
		p.says(t, "does not match this pod, "+p.name)
	}

	f.run(t, "kubectl label pod --overwrite "+old[0].name+" app=billing pod-template-hash-") // So that it counts as no replica.
	f.settles(t, 4, old[1:]...)
	for _, p := range old {
		f.run(t, "kubectl delete pod --wait=false "+p.name)
	}
	f.settles(t, 3)
}

func (f *fleet) forceAll(t *testing.T) {
	for _, p := range f.replaceAll(t, f.force) {
		p.says(t, "rejects this pod's token") // The server remembers for ten seconds that a token was good.
		p.kill()
	}
}

// replaceAll unlists all pods, which go on running, while one has a hold. It returns them once their replacements grant.
func (f *fleet) replaceAll(t *testing.T, unlist func(*process) error) []*process {
	old := f.living()
	first := f.hold(t, old[0])
	began := time.Now()
	for _, p := range old {
		require.NoError(t, unlist(p))
	}
	eventually(t, func(t *assert.CollectT) { require.Len(t, f.livingBut(old...), len(old)) })
	f.hold(t, f.livingBut(old...)[0])
	require.False(t, first.lasts())
	t.Logf("the old job ended after %.1f leases, and the new began after %.1f", inLeases(first.endedAt.Sub(began)), inLeases(time.Since(began)))
	f.settles(t, len(old), old...)
	return old
}

func (f *fleet) forceOne(t *testing.T) {
	pods := f.living()
	h := f.hold(t, pods[0])
	require.NoError(t, f.force(pods[1]))
	f.settles(t, 3, pods[1])
	require.False(t, pods[1].status(t).Ready)
	pods[1].says(t, "rejects this pod's token")
	f.requireUsualRate(t) // The audit log lacks the deleted pod's requests, since they are not authenticated.
	pods[1].kill()
	require.True(t, h.lasts())
}

func (f *fleet) force(p *process) error {
	return f.call(http.MethodDelete, "pods/"+p.name+"?gracePeriodSeconds=0", "", nil)
}

func (f *fleet) refusesNoGrace(t *testing.T) {
	const patch = `kubectl patch deployment billing -p '{"spec": {"template": {"spec": {"terminationGracePeriodSeconds": `
	f.roll(t, patch+`0}}}}'`)
	eventually(t, func(t *assert.CollectT) { require.Len(t, f.living(), 3) })
	refused, grants := f.living(), f.grants.Load()
	time.Sleep(4 * lease)
	for _, p := range refused {
		p.says(t, "terminationGracePeriodSeconds: 0")
	}
	require.Equal(t, grants, f.grants.Load())

	f.roll(t, patch+`30}}}}'`) // This removes the pods at once, and their processes stay.
	f.settles(t, 3, refused...)
	for _, p := range refused {
		p.kill()
	}
}

func inLeases(d time.Duration) float64 { return float64(d) / float64(lease) }
