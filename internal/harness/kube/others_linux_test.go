package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const selected = `"app": "billing"`

func (d *deployment) formsBesideOthers(t *testing.T) {
	d.scale(t, 0)
	d.awaitCluster(t, 0)
	wait := containerOf("wait", idle, "")
	d.create(t, "held", selected, wait, containerOf("app", "billing", ""))
	d.create(t, "held-in-mesh", selected, containerOf("proxy", idle, asSidecar)+","+wait, containerOf("app", "billing", withNodePort))
	d.create(t, "job", selected, "", containerOf("job", idle, ""))
	for _, name := range []string{"held", "held-in-mesh", "job"} {
		d.await(t, name)
	}

	const size = 8
	d.scale(t, size)
	eventually(t, func(t *assert.CollectT) { require.Len(t, d.running(), size) })
	for _, p := range d.running() { // Once the other pods have met, the reason names only the job.
		p.awaitReason(t, "the pod job, matched by the selector app=billing")
		eventually(t, func(t *assert.CollectT) { require.NotContains(t, p.status(t).Why, "the pod billing-") })
	}
	d.requireAtMostTwoListsASecond(t) // Nodes list most often while they cannot form a cluster.
	d.run(t, "kubectl delete pod job")
	d.awaitCluster(t, size)
	d.scale(t, 3)
	d.awaitCluster(t, 3)
	d.run(t, "kubectl delete pod held held-in-mesh")
}

func (d *deployment) admitsASidecar(t *testing.T) {
	d.create(t, "sidecar", selected, containerOf("node", "billing", asSidecar)+","+containerOf("migrate", idle, ""), containerOf("app", idle, ""))
	d.awaitCluster(t, 4)
	d.run(t, "kubectl delete pod sidecar")
	d.awaitCluster(t, 3)
}

func (d *deployment) servesAGuest(t *testing.T) {
	began := time.Now()
	d.create(t, "reports", `"app": "reports"`, "", containerOf("guest", "guest", ""))
	guest := d.await(t, "reports")
	eventually(t, func(t *assert.CollectT) { require.False(t, guest.alive()) })
	require.True(t, guest.cmd.ProcessState.Success(), guest.log.String())
	lists := 0
	for _, r := range d.requestsSince(t, began) {
		if r.pod() == guest.name {
			lists++
		}
	}
	require.InDelta(t, 1.5, lists, 0.5, "a guest lists once, or twice if it is slow to find a host")
}
