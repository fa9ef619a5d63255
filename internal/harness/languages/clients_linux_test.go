package languages

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

// startGateways starts a member and two gateways, one of them with TLS. It returns the environment of a client's tests.
func startGateways(t *testing.T) []string {
	server := httptest.NewTLSServer(nil) // It lends its certificate, which is for loopback.
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile := writeFile(t, t.TempDir(), "cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	keyFile := writeFile(t, t.TempDir(), "key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	addr := peerlock(t, "agent", "--tethered", "--bind="+procs.AnyPort, "--expect=1", "--allow-guests").Line()
	peerlock(t, "run", "--addr="+addr, "ready", "--", "true").Exits(0)
	plain := peerlock(t, "gateway", "--addr="+addr, "--listen="+procs.AnyPort)
	secure := peerlock(t, "gateway", "--addr="+addr, "--listen="+procs.AnyPort, "--listen-cert="+certFile, "--listen-key="+keyFile)
	return []string{"PEERLOCK_GATEWAY=" + plain.Line(), "TEST_TLS_GATEWAY=" + secure.Line(), "TEST_CA=" + certFile}
}

func TestPython(t *testing.T) {
	root := needClients(t)
	tests := prepare(t, "python3", "-W", "error", "-m", "unittest", "tests/test_client.py").With(startGateways(t)...)
	tests.Dir = filepath.Join(root, "clients", "python")
	require.Regexp(t, `Ran [1-9]\d+ tests`, tests.Exits(0))
}

func TestNode(t *testing.T) {
	root := needClients(t)
	tests := prepare(t, "node", "--test-reporter=tap", filepath.Join(root, "clients", "node", "test", "client.test.mjs"))
	require.Regexp(t, `# pass [1-9]\d+`, tests.With(startGateways(t)...).Exits(0))
}
