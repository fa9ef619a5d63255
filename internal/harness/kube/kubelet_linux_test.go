package kube

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A kubelet stands in for the scheduler and for every machine. It starts a process before it reports its
// address, and gives a dead process's address to the next one at once, even while the dead pod is listed. A pod that is
// deleted by force gets no signal, as on a machine whose kubelet has hung.
type kubelet struct {
	*controlPlane
	mu      sync.Mutex
	pods    map[string]*process // pods has the process of each pod by its name, even after the pod is gone.
	problem error               // problem is the error of the last round.
}

type process struct {
	name, ip string
	member   bool // member is set if the process runs a node that is not a guest.
	cmd      *exec.Cmd
	started  time.Time
	exited   chan struct{}
	log      bytes.Buffer
	reported string
	stopping bool
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func startKubelet(p *controlPlane) *kubelet {
	// Each process finds its credentials in its own folder, as it would in its own file system.
	out, err := exec.Command("go", "build", "-o", p.dir, "-ldflags=-X github.com/peerlock/peerlock/kubernetes.accountDir=.",
		"../../../examples/billing", "../../../cmd/peerlock", "./guest").CombinedOutput()
	require.NoError(p.t, err, "%s", out)
	k := &kubelet{controlPlane: p, pods: map[string]*process{}}
	var rounds sync.WaitGroup
	rounds.Go(func() {
		for ; p.t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			k.round()
		}
	})
	p.t.Cleanup(func() {
		rounds.Wait()
		for _, proc := range k.pods {
			if proc.kill(); p.t.Failed() {
				p.t.Logf("%s at %s:\n%s", proc.name, proc.ip, &proc.log)
			}
		}
		if p.t.Failed() {
			p.t.Log("the kubelet's last problem:", k.problem)
		}
	})
	return k
}

func (k *kubelet) round() {
	var list struct{ Items []pod }
	err := k.call(http.MethodGet, "pods?labelSelector=!spare", "", &list)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range list.Items {
		err = errors.Join(err, k.advance(&p))
	}
	k.problem = err
}

// advance takes a pod to its next state. It restarts no process, so a dead one looks like one that keeps crashing.
func (k *kubelet) advance(p *pod) error {
	path, proc, deleted := "pods/"+p.Metadata.Name, k.pods[p.Metadata.Name], p.Metadata.DeletionTimestamp != ""
	switch {
	case deleted && (proc == nil || !proc.alive()):
		return k.call(http.MethodDelete, path+"?gracePeriodSeconds=0", "", nil)
	case deleted && !proc.stopping:
		proc.stopping = true
		return proc.cmd.Process.Signal(syscall.SIGTERM)
	case p.Spec.NodeName == "":
		return k.call(http.MethodPost, path+"/binding", fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"name": "machine"}}`, p.Metadata.Name), nil)
	case proc == nil:
		return k.start(p)
	}
	ready := "False"
	if _, err := proc.fetch(http.MethodGet, p.program().ReadinessProbe.HTTPGet.Path); err == nil {
		ready = "True"
	}
	if ready == proc.reported {
		return nil
	}
	err := k.call(http.MethodPatch, path+"/status", p.status(proc.ip, ready), nil)
	if err == nil {
		proc.reported = ready
	}
	return err
}

func (k *kubelet) start(p *pod) error {
	proc := &process{name: p.Metadata.Name, ip: k.freeAddress(), started: time.Now(), exited: make(chan struct{})}
	container := p.program()
	var cmd *exec.Cmd
	switch container.Image {
	case idle:
		cmd = exec.Command("sleep", "3600")
	case "guest":
		cmd = exec.Command(filepath.Join(k.dir, "guest"), "app=billing")
	case "agent":
		proc.member = true
		cmd = exec.Command(filepath.Join(k.dir, "peerlock"), "agent", "--kubernetes", "app=billing", "--allow-guests",
			"--bind", proc.ip, "--http", proc.ip+":8080")
	default:
		proc.member = true
		cmd = exec.Command(filepath.Join(k.dir, "billing"), "-host", proc.ip)
	}
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = filepath.Join(k.dir, proc.name), &proc.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=" + k.port}
	for _, env := range container.Env {
		value := cmp.Or(env.Value, proc.name)
		if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			var secret struct{ Data map[string][]byte }
			if err := k.call(http.MethodGet, "secrets/"+ref.Name, "", &secret); err != nil {
				return err
			}
			value = string(secret.Data[ref.Key])
		}
		cmd.Env = append(cmd.Env, env.Name+"="+value)
	}
	if err := k.mountAccount(p, cmd.Dir); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		close(proc.exited)
	}()
	proc.cmd, k.pods[proc.name] = cmd, proc
	return nil
}

func (k *kubelet) mountAccount(p *pod, dir string) error {
	var issued struct{ Status struct{ Token string } }
	request := fmt.Sprintf(`{"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": %q, "uid": %q}}}`, p.Metadata.Name, p.Metadata.UID)
	if err := k.call(http.MethodPost, "serviceaccounts/"+p.Spec.ServiceAccountName+"/token", request, &issued); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "token"), []byte(issued.Status.Token), 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), k.authority, 0o600))
}

func (k *kubelet) freeAddress() string {
	taken := k.runningLocked()
	for i := 1; ; i++ {
		if ip := fmt.Sprintf("127.79.46.%d", i); !slices.ContainsFunc(taken, func(p *process) bool { return p.ip == ip }) {
			return ip
		}
	}
}

// running returns the live processes that run members, sorted by name.
func (k *kubelet) running() []*process {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(k.runningLocked(), func(p *process) bool { return !p.member })
}

// await returns the process of a pod once its status has been reported.
func (k *kubelet) await(t *testing.T, name string) (p *process) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		k.mu.Lock()
		defer k.mu.Unlock()
		p = k.pods[name]
		require.True(t, p != nil && p.reported != "", "%s has not started", name)
	})
	return p
}

func (k *kubelet) runningLocked() []*process {
	all := slices.SortedFunc(maps.Values(k.pods), func(a, b *process) int { return strings.Compare(a.name, b.name) })
	return slices.DeleteFunc(all, func(p *process) bool { return !p.alive() })
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
