package languages

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

const (
	secret = "a secret for the tests alone"
	token  = "a-token-for-the-tests"
)

func TestMain(m *testing.M) {
	if join := os.Getenv(sellerVariable); join != "" {
		sellInGo(join)
	}
	procs.Main(m)
}

// needClients skips the test unless it was asked for. Otherwise it builds the command, and returns the module's root.
func needClients(t *testing.T) (root string) {
	if os.Getenv("TEST_CLIENTS") == "" {
		t.Skip("this test needs Python and Node: run .ci/clients, or set TEST_CLIENTS=1")
	}
	peerlock(t, "keygen").Exits(0) // The compiler must not starve a running node.
	t.Parallel()
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	return root
}

// environment is what every process of a test gets. A dead member's port may pass to another test, so each test has its
// own cluster.
func environment(t *testing.T) []string {
	return []string{"PEERLOCK_SECRET=" + secret, "PEERLOCK_TOKEN=" + token, "PEERLOCK_CLUSTER=" + t.Name(), "PYTHONDONTWRITEBYTECODE=1"}
}

func peerlock(t *testing.T, args ...string) *procs.Command {
	return procs.Current.Command(t, environment(t), args...)
}

// prepare returns a program that has yet to start, and that dies with the test binary even if it is paused.
func prepare(t *testing.T, program string, args ...string) *procs.Command {
	c := procs.Prepare(t, program, args...).With(environment(t)...)
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return c
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
