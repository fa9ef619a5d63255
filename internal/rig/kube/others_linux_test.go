package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const selected = `"app": "billing"`

func (f *fleet) formsBesideOthers(t *testing.T) {
	f.scale(t, 0)
	f.settles(t, 0)
	wait := containerOf("wait", idle, "")
	f.create(t, "held", selected, wait, containerOf("app", "billing", ""))
	f.create(t, "held-in-mesh", selected, containerOf("proxy", idle, asSidecar)+","+wait, containerOf("app", "billing", withNodePort))
	f.create(t, "job", selected, "", containerOf("job", idle, ""))
	for _, name := range []string{"held", "held-in-mesh", "job"} {
		f.await(t, name)
	}

	f.scale(t, 3)
	eventually(t, func(t *assert.CollectT) { require.Len(t, f.living(), 3) })
	for _, p := range f.living() {
		t.Log(p.says(t, "the pod job, matched by the selector app=billing"))
	}
	f.run(t, "kubectl delete pod job")
	f.settles(t, 3)
	f.run(t, "kubectl delete pod held held-in-mesh")
}

func (f *fleet) admitsASidecar(t *testing.T) {
	f.create(t, "sidecar", selected, containerOf("node", "billing", asSidecar)+","+containerOf("migrate", idle, ""), containerOf("app", idle, ""))
	f.settles(t, 4)
	f.run(t, "kubectl delete pod sidecar")
	f.settles(t, 3)
}

func (f *fleet) servesAGuest(t *testing.T) {
	began := time.Now()
	f.create(t, "reports", `"app": "reports"`, "", containerOf("guest", "guest", ""))
	guest := f.await(t, "reports")
	eventually(t, func(t *assert.CollectT) { require.False(t, guest.alive()) })
	require.True(t, guest.cmd.ProcessState.Success(), guest.log.String())
	lists := 0
	for _, r := range f.requestsSince(t, began) {
		if r.pod() == guest.name {
			lists++
		}
	}
	require.InDelta(t, 1.5, lists, 0.5, "a guest lists once, or twice if it is slow to find a host")
}
