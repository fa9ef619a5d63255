//go:build linux || darwin

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/certs"
	"github.com/peerlock/peerlock/internal/harness/procs"
)

const testToken = "a-token-for-the-tests"

func (a *testAgent) startGateway(flags ...string) (gateway *procs.Command, url string) {
	gateway = a.ask(append([]string{"gateway", "--listen=127.0.0.1:0"}, flags...)...).With("PEERLOCK_TOKEN=" + testToken).Begin()
	return gateway, gateway.Line()
}

func post(t *testing.T, client *http.Client, url, body string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+testToken)
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

func TestAGatewayTellsItsClientsOfAnEvictionAndOfItsStop(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--allow-guests")
	gateway, url := a.startGateway()
	for _, c := range []struct {
		end func()
		why string
	}{
		{func() { a.ask("evict", "--lock=x").Begin() }, "an operator evicted it"},
		{func() { gateway.Signal(syscall.SIGTERM) }, "the gateway is stopping"},
	} {
		id := decode[struct{ ID string }](t, post(t, http.DefaultClient, url+"/v1/lock", `{"name":"x"}`)).ID
		c.end()
		var renewal string
		procs.Eventually(t, "the hold is lost", func() bool {
			renewal = post(t, http.DefaultClient, url+"/v1/renew", fmt.Sprintf(`{"ids":[%q]}`, id))
			return strings.Contains(renewal, "lost")
		})
		assert.Contains(t, renewal, c.why)
		assert.JSONEq(t, `{"found":true}`, post(t, http.DefaultClient, url+"/v1/unlock", fmt.Sprintf(`{"id":%q}`, id)))
	}
	gateway.Exits(0)
}

func TestAGatewayTakesOverOnlyTheSocketOfADeadOne(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "") // The path of t.TempDir may be too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "socket")
	a := startAlone(t)
	first, _ := a.startGateway("--listen=unix:" + path)
	for _, taken := range []string{path, writeFile(t, "file", "")} {
		assert.Contains(t, a.ask("gateway", "--listen=unix:"+taken).With("PEERLOCK_TOKEN="+testToken).Exits(exitFailure), "needs a free path")
	}
	first.Signal(syscall.SIGKILL)
	<-first.Exited
	a.startGateway("--listen=unix:"+path, "--token-file="+writeFile(t, "token", "\ufeff"+testToken+"\r\n"))
	client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", path)
	}}}
	assert.Contains(t, post(t, client, "http://localhost/v1/lock", `{"name":"x"}`), "--allow-guests")
}

func TestAGatewayRefusesUnsafeSettings(t *testing.T) {
	t.Parallel()
	assert.Contains(t, peerlock(t, "gateway", "--listen=127.0.0.1:0").Exits(exitUsage), "needs a token")
	for flag, says := range map[string]string{
		"--listen=:0":            "needs TLS",
		"--listen=7949":          "host:port",
		"--listen-cert=cert.pem": "go together",
		"--token-file=" + writeFile(t, "token", "short"): "needs 16",
	} {
		assert.Contains(t, peerlock(t, "gateway", flag).With("PEERLOCK_TOKEN="+testToken).Exits(exitUsage), says)
	}
}

func TestAGatewayServesTLSAndPicksUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	ca := certs.NewAuthority(t)
	files := issueFiles(t, ca, -time.Hour)
	_, url := startAlone(t, "--allow-guests").startGateway("--listen-cert="+files.cert, "--listen-key="+files.key)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: certs.ServerName}
	config.RootCAs.AppendCertsFromPEM([]byte(ca.PEM))
	handshake := func() error {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(url, "https://"), config)
		if err == nil {
			_ = conn.Close()
		}
		return err
	}
	require.ErrorContains(t, handshake(), "expired")
	cert, key := ca.Issue(time.Hour)
	require.NoError(t, errors.Join(os.WriteFile(files.cert, []byte(cert), 0o600), os.WriteFile(files.key, []byte(key), 0o600)))
	procs.Eventually(t, "the new certificate is served", func() bool { return handshake() == nil })
	assert.Contains(t, post(t, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, url+"/v1/lock", `{"name":"x"}`), "fence")
}

func TestALocalGatewayNeedsNoCluster(t *testing.T) {
	t.Parallel()
	url := peerlock(t, "gateway", "--local", "--listen=127.0.0.1:0").With("PEERLOCK_TOKEN=" + testToken).Begin().Line()
	assert.Contains(t, post(t, http.DefaultClient, url+"/v1/lock", `{"name":"x"}`), `"fence"`)
	for variable, value := range map[string]string{
		"PEERLOCK_ADDR": "127.0.0.1:1", "PEERLOCK_JOIN": "127.0.0.1:1", "PEERLOCK_KUBERNETES": "app=x", "PEERLOCK_LAN": "x", "PEERLOCK_EXPECT": "3",
	} {
		refused := peerlock(t, "gateway", "--local", "--listen=127.0.0.1:0").With("PEERLOCK_TOKEN="+testToken, variable+"="+value)
		assert.Contains(t, refused.Exits(exitUsage), variable)
	}
}

func TestAGatewayFindsItsMembersByTheVariablesOfANode(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--allow-guests")
	url := peerlock(t, "gateway", "--listen=127.0.0.1:0").With("PEERLOCK_TOKEN="+testToken, "PEERLOCK_JOIN="+a.addr).Begin().Line()
	assert.Contains(t, post(t, http.DefaultClient, url+"/v1/lock", `{"name":"x"}`), `"fence"`)
}

func TestAGatewaysFlagsComeBeforeItsVariables(t *testing.T) {
	t.Parallel()
	a, refusesGuests := startAlone(t, "--allow-guests"), startAlone(t)
	token := "PEERLOCK_TOKEN=" + testToken
	url := peerlock(t, "gateway", "--listen=127.0.0.1:0", "--join", a.addr).With(token, "PEERLOCK_ADDR="+refusesGuests.addr).Begin().Line()
	assert.Contains(t, post(t, http.DefaultClient, url+"/v1/lock", `{"name":"x"}`), `"fence"`)

	assert.Contains(t, peerlock(t, "gateway", "--join", a.addr, "--addr", a.addr).With(token).Exits(exitUsage), "give only one")
	assert.Contains(t, peerlock(t, "gateway", "--lan", "--local").With(token).Exits(exitUsage), "--lan needs the name")
}
