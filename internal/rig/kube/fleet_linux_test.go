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

func (p *process) ask(method, path string) (string, error) {
	if !p.alive() {
		return "", errors.New("it is dead") // Another may have its address.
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
	text, err := p.ask(http.MethodGet, "/status")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(text), &s))
	return s
}

// says waits until the node cannot grant for the given reason, and returns all of it.
func (p *process) says(t *testing.T, reason string) (why string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		why = p.status(t).Why
		require.Contains(t, why, reason)
	})
	return why
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 100*time.Millisecond)
}

// A fleet is the Deployment, and a client that takes one lock through each pod in turn. Two clusters would show as a
// fence that does not rise.
type fleet struct {
	*kubelet
	secret string
	grants atomic.Int64
}

func (f *fleet) lockInTurn(t *testing.T) {
	var last int64
	for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		for _, p := range f.living() {
			if text, err := p.ask(http.MethodPost, "/invoices/42"); err == nil {
				fence, _ := strconv.ParseInt(text, 10, 64)
				assert.Greater(t, fence, last, "the fence from %s", p.name)
				last = fence
				f.grants.Add(1)
			}
		}
	}
}

// settles waits until there are so many pods, all in one view, and they have granted. It ignores the removed.
func (f *fleet) settles(t *testing.T, size int, removed ...*process) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		var names []string
		pods := f.livingBut(removed...)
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
	enough := f.grants.Load() + int64(2*size)
	eventually(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, f.grants.Load(), enough) })
}

func (f *fleet) livingBut(removed ...*process) []*process {
	return slices.DeleteFunc(f.living(), func(p *process) bool { return slices.Contains(removed, p) })
}

func (f *fleet) scale(t *testing.T, size int) {
	t.Helper()
	f.run(t, fmt.Sprintf("kubectl scale deployment billing --replicas=%d", size))
}

func (f *fleet) roll(t *testing.T, change string) {
	t.Helper()
	f.run(t, change+" && kubectl rollout status deployment billing --timeout="+patience.String())
}

func TestADeployment(t *testing.T) {
	p := startPlane(t)
	p.run(t, "kubectl create namespace shop && kubectl label namespace shop pod-security.kubernetes.io/enforce=restricted")
	secret := rand.Text()
	p.run(t, "kubectl create secret generic billing --from-literal=secret="+secret)
	p.run(t, apply+" && kubectl delete rolebinding billing")
	f := &fleet{kubelet: startKubelet(p), secret: secret}
	var client sync.WaitGroup
	client.Go(func() { f.lockInTurn(t) })
	t.Cleanup(client.Wait)
	step := func(name string, do func(*testing.T)) { require.True(t, t.Run(name, do)) }

	step("the error of a missing permission mends it", func(t *testing.T) {
		eventually(t, func(t *assert.CollectT) { require.Len(t, f.living(), 3) })
		why := f.living()[0].says(t, "may not list pods")
		f.run(t, regexp.MustCompile(`kubectl [\w =:&-]+$`).FindString(why))
		f.settles(t, 3)
		f.run(t, apply+" && kubectl delete rolebinding peerlock-billing") // From here on, the manifest's Role must do.
		f.run(t, `kubectl patch deployment billing -p '{"spec": {"minReadySeconds": 1}}'`)
	})
	step("scale up, down, to zero and back", func(t *testing.T) {
		for _, size := range []int{5, 2, 0, 3} {
			f.scale(t, size)
			f.settles(t, size)
		}
	})
	step("roll", func(t *testing.T) {
		f.roll(t, "kubectl rollout restart deployment billing")
		f.settles(t, 3)
	})
	step("kill a majority", func(t *testing.T) {
		doomed := f.living()[:2]
		doomed[0].kill()
		doomed[1].kill()
		f.run(t, "kubectl delete pod --wait=false "+doomed[0].name+" "+doomed[1].name)
		f.settles(t, 3)
		last := slices.MaxFunc(f.living(), func(a, b *process) int { return a.started.Compare(b.started) })
		t.Logf("granting %.1f leases after the last pod started", inLeases(time.Since(last.started)))
	})
	step("scale up while the only pod is out of reach, and on a later page", func(t *testing.T) {
		f.scale(t, 1)
		f.settles(t, 1)
		for i := range 110 { // Pods that nobody schedules, whose names come first.
			f.create(t, fmt.Sprint("a-", i), `"app": "billing", "spare": "yes"`, "", containerOf("a", idle, ""))
		}
		old := f.living()[0]
		require.NoError(t, old.cmd.Process.Signal(syscall.SIGSTOP))
		f.run(t, "kubectl delete pod --wait=false "+old.name) // It stays, as terminating.
		f.scale(t, 2)
		eventually(t, func(t *assert.CollectT) { require.Len(t, f.living(), 3) })
		grants := f.grants.Load()
		time.Sleep(3 * lease)
		for _, p := range f.living() {
			if p != old {
				p.says(t, "the terminating pod "+old.name)
			}
		}
		require.Equal(t, grants, f.grants.Load())
		old.kill()
		f.scale(t, 3)
		f.settles(t, 3)
		require.NoError(t, f.call(http.MethodDelete, "pods?labelSelector=spare", "", nil))
	})
	step("the rate of lists does not grow with the cluster", f.listsOnceALease)
	step("the API server asks for a pause", f.obeysRetryAfter)
	step("withdraw the Role", f.outlivesItsRole)
	step("relabel all pods", f.relabelAll)
	step("delete all pods by force", f.forceAll)
	step("delete one pod by force", f.forceOne)
	step("roll to a grace period of zero, and back", f.refusesNoGrace)
	step("form beside pods that run no node", f.formsBesideOthers)
	step("a node in a sidecar", f.admitsASidecar)
	step("roll over pods that keep crashing", func(t *testing.T) {
		for _, p := range f.living() {
			p.kill()
		}
		f.roll(t, "kubectl rollout restart deployment billing")
		f.settles(t, 3)
	})
	step("stop the API server", func(t *testing.T) {
		f.stopServer()
		pods := f.living()
		pods[0].kill()
		f.settles(t, 2)
		survivor := pods[1]
		if survivor.status(t).Tiebreaker == survivor.name { // It would go on alone.
			survivor = pods[2]
		}
		for _, p := range pods {
			if p != survivor {
				p.kill()
			}
		}
		survivor.says(t, "no answer from the API server")
		f.startServer()
		f.run(t, "kubectl delete pod --wait=false "+strings.Join(slices.DeleteFunc([]string{pods[0].name, pods[1].name, pods[2].name},
			func(name string) bool { return name == survivor.name }), " "))
		f.settles(t, 3)
	})
	step("agents take over", func(t *testing.T) { // They are ready only when they can grant.
		f.roll(t, `kubectl patch deployment billing -p '{"spec": {"template": {"spec": {"containers":
			[{"name": "billing", "image": "agent", "readinessProbe": {"httpGet": {"path": "/readyz"}}}]}}}}'`)
	})
	step("a guest whose pod is not selected", f.servesAGuest)
	step("the agents' manifest is valid", func(t *testing.T) {
		f.run(t, "kubectl apply --validate=strict --dry-run=server -f ../../../deploy/kubernetes.yaml")
	})
	t.Logf("%d grants, each with a higher fence", f.grants.Load())
}
