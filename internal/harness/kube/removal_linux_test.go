package kube

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (d *deployment) relabelAll(t *testing.T) {
	old := d.replaceAll(t, func(p *process) error {
		return d.call(http.MethodPatch, "pods/"+p.name, `{"metadata": {"labels": {"app": "quarantine"}}}`, nil)
	})
	for _, p := range old {
		p.awaitReason(t, "does not match this pod, "+p.name)
	}

	d.run(t, "kubectl label pod --overwrite "+old[0].name+" app=billing pod-template-hash-") // Without its hash, the pod does not count as a replica.
	d.awaitCluster(t, 4, old[1:]...)
	for _, p := range old {
		d.run(t, "kubectl delete pod --wait=false "+p.name)
	}
	d.awaitCluster(t, 3)
}

func (d *deployment) forceAll(t *testing.T) {
	for _, p := range d.replaceAll(t, d.force) {
		p.awaitReason(t, "rejects this pod's token") // The server remembers for ten seconds that a token was good.
		p.kill()
	}
}

// replaceAll unlists all pods, which go on running, while one has a hold. It returns them once their replacements grant.
func (d *deployment) replaceAll(t *testing.T, unlist func(*process) error) []*process {
	old := d.running()
	first := d.hold(t, old[0])
	began := time.Now()
	for _, p := range old {
		require.NoError(t, unlist(p))
	}
	eventually(t, func(t *assert.CollectT) { require.Len(t, d.runningExcept(old...), len(old)) })
	d.hold(t, d.runningExcept(old...)[0])
	require.False(t, first.isHeld())
	t.Logf("the old job ended after %.1f leases, and the new began after %.1f", inLeases(first.endedAt.Sub(began)), inLeases(time.Since(began)))
	d.awaitCluster(t, len(old), old...)
	return old
}

func (d *deployment) forceOne(t *testing.T) {
	pods := d.running()
	h := d.hold(t, pods[0])
	require.NoError(t, d.force(pods[1]))
	d.awaitCluster(t, 3, pods[1])
	require.False(t, pods[1].status(t).Ready)
	pods[1].awaitReason(t, "rejects this pod's token")
	d.requireUsualRate(t) // The audit log lacks the deleted pod's requests, since they are not authenticated.
	pods[1].kill()
	require.True(t, h.isHeld())
}

func (d *deployment) force(p *process) error {
	return d.call(http.MethodDelete, "pods/"+p.name+"?gracePeriodSeconds=0", "", nil)
}

func (d *deployment) refusesNoGrace(t *testing.T) {
	const patch = `kubectl patch deployment billing -p '{"spec": {"template": {"spec": {"terminationGracePeriodSeconds": `
	d.roll(t, patch+`0}}}}'`)
	eventually(t, func(t *assert.CollectT) { require.Len(t, d.running(), 3) })
	refused, grants := d.running(), d.grants.Load()
	time.Sleep(4 * lease)
	for _, p := range refused {
		p.awaitReason(t, "terminationGracePeriodSeconds: 0")
	}
	require.Equal(t, grants, d.grants.Load())

	d.roll(t, patch+`30}}}}'`) // This removes the pods at once, and their processes stay.
	d.awaitCluster(t, 3, refused...)
	for _, p := range refused {
		p.kill()
	}
}

func inLeases(d time.Duration) float64 { return float64(d) / float64(lease) }
