package env_test

import (
	"crypto/tls"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/env"
	"github.com/peerlock/peerlock/internal/harness/certs"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/mutex"
)

// configFrom calls env.Config with the given variables, and no others of peerlock.
func configFrom(t *testing.T, variables ...string) (mutex.Config, error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToUpper(name), "PEERLOCK_") || name == "KUBERNETES_SERVICE_HOST" {
			t.Setenv(name, "") // This restores it after the test.
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return env.Config()
}

func start(t *testing.T, variables ...string) *mutex.Node {
	cfg, err := configFrom(t, variables...)
	require.NoError(t, err)
	node, err := mutex.Start(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	return node
}

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheSameLinesRunAloneAndInACluster(t *testing.T) {
	local := start(t, "PEERLOCK_LOCAL=Yes\r", "PEERLOCK_SECRET_FILE=/only/in/production")
	assert.True(t, local.Status().Ready)

	secret := "PEERLOCK_SECRET_FILE=" + write(t, filepath.Join(t.TempDir(), "secret"), "# A comment.\r\nthe secret of the cluster\r\n")
	seed := start(t, secret, "PEERLOCK_BIND=127.0.0.1:0", "PEERLOCK_EXPECT=1", "PEERLOCK_LEASE=500 MS", "PEERLOCK_ALLOW_GUESTS=on")
	guest := start(t, "PEERLOCK_SECRET=the secret of the cluster", `PEERLOCK_JOIN="`+seed.Addr()+`"`, "PEERLOCK_GUEST=true", "PEERLOCK_NAME=job")
	hold, err := guest.Lock(t.Context(), "x")
	require.NoError(t, err)
	defer hold.Unlock()
	leader, err := seed.Leader(t.Context(), "x")
	require.NoError(t, err)
	assert.Equal(t, "job", leader)
}

func TestEachPlaceGetsItsWayToFindPeers(t *testing.T) {
	cfg, err := configFrom(t, "PEERLOCK_KUBERNETES=app=billing", "KUBERNETES_SERVICE_HOST=127.0.0.1", "PEERLOCK_ALGORITHM=Token-Ring")
	require.NoError(t, err)
	assert.NotNil(t, cfg.Roster)
	assert.Equal(t, mutex.TokenRing, cfg.Algorithm)

	cfg, err = configFrom(t, "PEERLOCK_LAN=site-7", "PEERLOCK_EXPECT= 3")
	require.NoError(t, err)
	assert.NotNil(t, cfg.Discover)
	assert.Equal(t, 3, cfg.Expect)
}

func TestVariablesOfTheCommandAndOfKubernetesAreNoMistakes(t *testing.T) {
	_, err := configFrom(t, "PEERLOCK_LOCAL=1", "PEERLOCK_FENCE=7", "PEERLOCK_HTTP=:7947", "PEERLOCK_TOKEN=x",
		"PEERLOCK_SERVICE_HOST=10.0.0.1", "PEERLOCK_SERVICE_PORT_LOCKS=7946", "PEERLOCK_PORT=tcp://10.0.0.1:7946",
		"PEERLOCK_AGENTS_PORT_7946_UDP_ADDR=10.0.0.1")
	assert.NoError(t, err)
}

func TestABadEnvironmentIsRefusedInItsOwnWords(t *testing.T) {
	for want, variables := range map[string][]string{
		"PEERLOCK_LOCAL=true for one process alone":                  nil,
		"PEERLOCK_KUBERNETES=app=billing":                            {"PEERLOCK_SECRET=the secret of the cluster", "PEERLOCK_JOIN= ", "PEERLOCK_LOCAL=no"},
		`no setting is called ["PEERLOCK_JION"]`:                     {"PEERLOCK_LOCAL=true", "PEERLOCK_JION=box1"},
		`no setting is called ["PEERLOCK_PORT"]`:                     {"PEERLOCK_EXPECT=1", "PEERLOCK_PORT=7946"},
		"set beside PEERLOCK_JOIN and PEERLOCK_EXPECT":               {"PEERLOCK_LOCAL=true", "PEERLOCK_JOIN=box1", "PEERLOCK_EXPECT=3"},
		"set beside PEERLOCK_KUBERNETES":                             {"PEERLOCK_LOCAL=true", "PEERLOCK_KUBERNETES=app=billing"},
		"set beside PEERLOCK_LAN":                                    {"PEERLOCK_LOCAL=true", "PEERLOCK_LAN=site-7"},
		`PEERLOCK_EXPECT: invalid value "three": give a whole`:       {"PEERLOCK_EXPECT=three"},
		`PEERLOCK_LEASE: invalid value "5": give a duration`:         {"PEERLOCK_EXPECT=1", "PEERLOCK_LEASE=5"},
		"PEERLOCK_ALGORITHM: ":                                       {"PEERLOCK_EXPECT=1", "PEERLOCK_ALGORITHM=raft"},
		"PEERLOCK_KUBERNETES works only in a pod":                    {"PEERLOCK_KUBERNETES=app=billing"},
		"PEERLOCK_TLS_CERT, PEERLOCK_TLS_KEY and PEERLOCK_TLS_CA go": {"PEERLOCK_EXPECT=1", "PEERLOCK_TLS_CERT=cert.pem"},
		"PEERLOCK_LOG_LEVEL is":                                      {"PEERLOCK_EXPECT=1", "PEERLOCK_LOG_LEVEL=loud"},
	} {
		_, err := configFrom(t, variables...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "--")
	}
	_, err := configFrom(t, "PEERLOCK_EXPECT=1", "PEERLOCK_SECRET_FILE="+filepath.Join(t.TempDir(), "missing"))
	require.ErrorIs(t, err, fs.ErrNotExist)

	cfg, err := configFrom(t, "peerlock_expect=1")
	if err == nil { // The system ignores the case of names.
		assert.Equal(t, 1, cfg.Expect)
	} else {
		assert.ErrorContains(t, err, `["peerlock_expect"]`)
	}
}

// The bubble also shows that no goroutine is left behind.
func TestARenewedCertificateIsUsedByTheNextHandshake(t *testing.T) {
	dir, ca := t.TempDir(), certs.NewAuthority(t)
	issue := func() (variables []string, leaf []byte) {
		cert, key := ca.Issue(time.Hour)
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		require.NoError(t, err)
		return []string{
			"PEERLOCK_EXPECT=1", "PEERLOCK_TLS_CA=" + write(t, filepath.Join(dir, "ca"), ca.PEM),
			"PEERLOCK_TLS_CERT=" + write(t, filepath.Join(dir, "cert"), cert), "PEERLOCK_TLS_KEY=" + write(t, filepath.Join(dir, "key"), key),
		}, pair.Certificate[0]
	}
	variables, first := issue()
	_, err := configFrom(t, variables...)
	require.NoError(t, err)
	bubble.Test(t, func(t *testing.T) {
		cfg, err := env.Config()
		require.NoError(t, err)
		presented := func() []byte {
			pair, err := cfg.TLS.GetCertificate(nil)
			require.NoError(t, err)
			return pair.Certificate[0]
		}
		assert.Equal(t, first, presented())
		_, second := issue()
		time.Sleep(time.Second)
		assert.Equal(t, second, presented())
	})
}
