package kube

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const timeout = 90 * time.Second

// A controlPlane is etcd, an API server and the controllers of Deployments, all on loopback.
type controlPlane struct {
	t          *testing.T
	bin, dir   string
	port, etcd string
	token      string // token belongs to an administrator.
	authority  []byte
	client     *http.Client
	server     *exec.Cmd
}

func startControlPlane(t *testing.T) *controlPlane {
	p := &controlPlane{t: t, bin: os.Getenv("KUBE_BIN"), token: rand.Text()}
	if p.bin == "" {
		t.Skip("run .ci/kubernetes, which provides the control plane")
	}
	p.dir, p.port, p.etcd = t.TempDir(), freePort(t), "http://127.0.0.1:"+freePort(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	p.write("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	p.write("tokens.csv", p.token+",admin,admin,system:masters\n"+p.slowToken()+",slow,slow\n")
	p.write("audit.json", `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
		"rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts:shop"]}]}`)
	p.write("kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:%s", "certificate-authority": "apiserver.crt"}}],
		"users": [{"name": "admin", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": "shop"}}]}`, p.port, p.token))

	peer := "http://127.0.0.1:" + freePort(t)
	p.daemon("etcd", "--unsafe-no-fsync", "--listen-client-urls="+p.etcd, "--advertise-client-urls="+p.etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	p.startServer()
	return p
}

// startServer starts the API server and, the first time, the controllers.
func (p *controlPlane) startServer() {
	p.server = p.daemon("kube-apiserver", "--etcd-servers="+p.etcd, "--cert-dir=.", "--secure-port="+p.port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--authorization-mode=RBAC", "--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.96.0.0/24",
		"--audit-policy-file=audit.json", "--audit-log-path=audit.log",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		out, err := p.shell("kubectl get --raw /readyz")
		require.NoError(t, err, out)
	}, timeout, time.Second)
	if p.client != nil {
		return
	}
	var err error
	p.authority, err = os.ReadFile(filepath.Join(p.dir, "apiserver.crt"))
	require.NoError(p.t, err)
	roots := x509.NewCertPool()
	require.True(p.t, roots.AppendCertsFromPEM(p.authority))
	p.client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	p.daemon("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--controllers=deployment,replicaset")
}

// slowToken belongs to the user "slow", who has no more rights than anyone who is authenticated.
func (p *controlPlane) slowToken() string { return "slow-" + p.token }

func (p *controlPlane) stopServer() {
	require.NoError(p.t, p.server.Process.Kill())
	_ = p.server.Wait()
}

// daemon runs a program until the test ends, and shows the end of its log if the test has failed.
func (p *controlPlane) daemon(name string, args ...string) *exec.Cmd {
	cmd, log := exec.Command(filepath.Join(p.bin, name), args...), &bytes.Buffer{}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, []string{}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); p.t.Failed() {
			p.t.Logf("%s:\n%s", name, log.Bytes()[max(log.Len()-1000, 0):])
		}
	})
	return cmd
}

func (p *controlPlane) shell(line string) (string, error) {
	cmd := exec.Command("sh", "-c", line)
	cmd.Env = []string{"PATH=" + p.bin + ":" + os.Getenv("PATH"), "HOME=" + p.dir, "KUBECONFIG=" + filepath.Join(p.dir, "kubeconfig")}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// run runs a shell command, which must succeed with no warning.
func (p *controlPlane) run(t *testing.T, line string) {
	t.Helper()
	out, err := p.shell(line)
	require.NoError(t, err, "%s: %s", line, out)
	require.NotContains(t, out, "Warning", line)
}

// call makes a request within the test's namespace, and decodes the answer into reply, if that is not nil.
func (p *controlPlane) call(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, "https://127.0.0.1:"+p.port+"/api/v1/namespaces/shop/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + p.token}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, text)
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(text, reply)
}

// A request is one that the API server has had from a pod.
type request struct {
	At             time.Time `json:"requestReceivedTimestamp"`
	User           struct{ Extra map[string][]string }
	ResponseStatus struct{ Code int }
}

func (r *request) pod() string {
	return strings.Join(r.User.Extra["authentication.kubernetes.io/pod-name"], "")
}

// requestsSince reads the server's audit log.
func (p *controlPlane) requestsSince(t require.TestingT, since time.Time) (requests []request) {
	log, err := os.ReadFile(filepath.Join(p.dir, "audit.log"))
	require.NoError(t, err)
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) { // The last line may be incomplete.
		var r request
		require.NoError(t, json.Unmarshal(line, &r))
		if r.At.After(since) {
			requests = append(requests, r)
		}
	}
	return requests
}

func (p *controlPlane) write(name, text string) {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
