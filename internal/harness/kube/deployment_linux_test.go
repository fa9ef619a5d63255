package kube

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

const (
	lease = 2 * time.Second
	apply = `kubectl apply --validate=strict -f ../../../deploy/billing.yaml`
)

var web = &http.Client{Timeout: 500 * time.Millisecond, Transport: &http.Transport{DisableKeepAlives: true}}

func (p *process) fetch(method, path string) (string, error) {
	if !p.alive() {
		return "", errors.New("it is dead") // Another process may have its address.
	}
	request, err := http.NewRequest(method, "http://"+p.ip+":8080"+path, nil)
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, text)
	}
	return strings.TrimSpace(string(text)), err
}

func (p *process) status(t require.TestingT) (s mutex.Status) {
	text, err := p.fetch(http.MethodGet, "/status")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(text), &s))
	return s
}

// awaitReason waits until the node's reason for not granting has some text, and returns the whole reason.
func (p *process) awaitReason(t *testing.T, reason string) (why string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		why = p.status(t).Why
		require.Contains(t, why, reason)
	})
	return why
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, timeout, 100*time.Millisecond)
}

// A deployment is the Deployment under test, and a client that takes one lock through each pod in turn. Two clusters would show as a
// fence that does not rise.
type deployment struct {
	*kubelet
	secret string
	grants atomic.Int64
}

func (d *deployment) lockInTurn(t *testing.T) {
	var last int64
	for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		for _, p := range d.running() {
			if text, err := p.fetch(http.MethodPost, "/invoices/42"); err == nil {
				fence, _ := strconv.ParseInt(text, 10, 64)
				assert.Greater(t, fence, last, "the fence from %s", p.name)
				last = fence
				d.grants.Add(1)
			}
		}
	}
}

// awaitCluster waits until size pods run, all in one view, and have granted locks. It ignores the removed pods.
func (d *deployment) awaitCluster(t *testing.T, size int, removed ...*process) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		var names []string
		pods := d.runningExcept(removed...)
		for _, p := range pods {
			names = append(names, p.name)
		}
		require.Len(t, names, size)
		for _, p := range pods {
			s := p.status(t)
			require.True(t, s.Ready, s.Why)
			require.ElementsMatch(t, names, s.Members)
		}
	})
	enough := d.grants.Load() + int64(2*size)
	eventually(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, d.grants.Load(), enough) })
}

func (d *deployment) runningExcept(removed ...*process) []*process {
	return slices.DeleteFunc(d.running(), func(p *process) bool { return slices.Contains(removed, p) })
}

func (d *deployment) scale(t *testing.T, size int) {
	t.Helper()
	d.run(t, fmt.Sprintf("kubectl scale deployment billing --replicas=%d", size))
}

func (d *deployment) roll(t *testing.T, change string) {
	t.Helper()
	d.run(t, change+" && kubectl rollout status deployment billing --timeout="+timeout.String())
}

func TestADeployment(t *testing.T) {
	p := startControlPlane(t)
	p.run(t, "kubectl create namespace shop && kubectl label namespace shop pod-security.kubernetes.io/enforce=restricted")
	secret := rand.Text()
	p.run(t, "kubectl create secret generic billing --from-literal=secret="+secret)
	p.run(t, apply+" && kubectl delete rolebinding billing")
	d := &deployment{kubelet: startKubelet(p), secret: secret}
	var client sync.WaitGroup
	client.Go(func() { d.lockInTurn(t) })
	t.Cleanup(client.Wait)
	step := func(name string, do func(*testing.T)) { require.True(t, t.Run(name, do)) }

	step("the error for a missing permission has a command that fixes it", func(t *testing.T) {
		eventually(t, func(t *assert.CollectT) { require.Len(t, d.running(), 3) })
		why := d.running()[0].awaitReason(t, "may not list pods")
		d.run(t, regexp.MustCompile(`kubectl [\w =:&-]+$`).FindString(why))
		d.awaitCluster(t, 3)
		d.run(t, apply+" && kubectl delete rolebinding peerlock-billing") // From here on, the pods have only the manifest's Role.
		d.run(t, `kubectl patch deployment billing -p '{"spec": {"minReadySeconds": 1}}'`)
	})
	step("scale up, down, to zero and back", func(t *testing.T) {
		for _, size := range []int{5, 2, 0, 3} {
			d.scale(t, size)
			d.awaitCluster(t, size)
		}
	})
	step("roll", func(t *testing.T) {
		d.roll(t, "kubectl rollout restart deployment billing")
		d.awaitCluster(t, 3)
	})
	step("kill a majority", func(t *testing.T) {
		victims := d.running()[:2]
		victims[0].kill()
		victims[1].kill()
		d.run(t, "kubectl delete pod --wait=false "+victims[0].name+" "+victims[1].name)
		d.awaitCluster(t, 3)
		last := slices.MaxFunc(d.running(), func(a, b *process) int { return a.started.Compare(b.started) })
		t.Logf("granting %.1f leases after the last pod started", inLeases(time.Since(last.started)))
	})
	step("scale up while the only pod is out of reach, and on a later page", func(t *testing.T) {
		d.scale(t, 1)
		d.awaitCluster(t, 1)
		for i := range 110 { // Nobody schedules these pods, and their names come first in a list.
			d.create(t, fmt.Sprint("a-", i), `"app": "billing", "spare": "yes"`, "", containerOf("a", idle, ""))
		}
		old := d.running()[0]
		require.NoError(t, old.cmd.Process.Signal(syscall.SIGSTOP))
		d.run(t, "kubectl delete pod --wait=false "+old.name) // The pod stays listed, as terminating.
		d.scale(t, 2)
		eventually(t, func(t *assert.CollectT) { require.Len(t, d.running(), 3) })
		grants := d.grants.Load()
		time.Sleep(3 * lease)
		for _, p := range d.running() {
			if p != old {
				p.awaitReason(t, "the terminating pod "+old.name)
			}
		}
		require.Equal(t, grants, d.grants.Load())
		old.kill()
		d.scale(t, 3)
		d.awaitCluster(t, 3)
		require.NoError(t, d.call(http.MethodDelete, "pods?labelSelector=spare", "", nil))
	})
	step("the rate of lists does not grow with the cluster", d.listsOnceALease)
	step("the API server asks for a pause", d.obeysRetryAfter)
	step("withdraw the Role", d.outlivesItsRole)
	step("relabel all pods", d.relabelAll)
	step("delete all pods by force", d.forceAll)
	step("delete one pod by force", d.forceOne)
	step("roll to a grace period of zero, and back", d.refusesNoGrace)
	step("form beside pods that run no node", d.formsBesideOthers)
	step("a node in a sidecar", d.admitsASidecar)
	step("roll over pods that keep crashing", func(t *testing.T) {
		for _, p := range d.running() {
			p.kill()
		}
		d.roll(t, "kubectl rollout restart deployment billing")
		d.awaitCluster(t, 3)
	})
	step("stop the API server", func(t *testing.T) {
		d.stopServer()
		pods := d.running()
		pods[0].kill()
		d.awaitCluster(t, 2)
		survivor := pods[1]
		if survivor.status(t).Tiebreaker == survivor.name { // It would go on alone.
			survivor = pods[2]
		}
		for _, p := range pods {
			if p != survivor {
				p.kill()
			}
		}
		survivor.awaitReason(t, "no answer from the API server")
		d.startServer()
		d.run(t, "kubectl delete pod --wait=false "+strings.Join(slices.DeleteFunc([]string{pods[0].name, pods[1].name, pods[2].name},
			func(name string) bool { return name == survivor.name }), " "))
		d.awaitCluster(t, 3)
	})
	step("agents take over", func(t *testing.T) { // Agents are ready only when they can grant.
		d.roll(t, `kubectl patch deployment billing -p '{"spec": {"template": {"spec": {"containers":
			[{"name": "billing", "image": "agent", "readinessProbe": {"httpGet": {"path": "/readyz"}}}]}}}}'`)
	})
	step("a guest whose pod is not selected", d.servesAGuest)
	step("the agents' manifest is valid", func(t *testing.T) {
		d.run(t, "kubectl apply --validate=strict --dry-run=server -f ../../../deploy/kubernetes.yaml")
	})
	t.Logf("%d grants, each with a higher fence", d.grants.Load())
}
