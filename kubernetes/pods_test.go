package kubernetes

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

func tokenFor(claims, signature string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + signature
}

const ownClaims = `{"kubernetes.io":{"namespace":"shop","pod":{"name":"billing-x","uid":"own"},"serviceaccount":{"name":"billing"}}}`

func mount(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(accountDir, name), []byte(text), 0o600))
}

// inPod makes the test a pod whose API server is the handler.
func inPod(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	return inPodOf(t, httptest.NewUnstartedServer(handler))
}

func inPodOf(t *testing.T, server *httptest.Server) *httptest.Server {
	server.StartTLS()
	t.Cleanup(server.Close)
	ip, port, err := net.SplitHostPort(server.Listener.Addr().String())
	require.NoError(t, err)
	t.Setenv("KUBERNETES_SERVICE_HOST", ip)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	usual := accountDir
	t.Cleanup(func() { accountDir = usual })
	accountDir = t.TempDir()
	mount(t, "token", tokenFor(ownClaims, "first")+"\n")
	mount(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return server
}

func podAt(uid, phase, ip string) string {
	return fmt.Sprintf(`{"metadata":{"uid":%q},"status":{"phase":%q,"podIPs":[{"ip":%q}]}}`, uid, phase, ip)
}

var own = podAt("own", "Running", "10.0.0.1")

func pageOf(next string, pods ...string) string {
	return fmt.Sprintf(`{"kind":"PodList","metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(pods, ","))
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func TestWhichPodsCount(t *testing.T) {
	for name, c := range map[string]struct{ pod, want string }{
		"running":         {podAt("b", "Running", "10.0.0.2"), "10.0.0.2"},
		"unknown":         {podAt("b", "Unknown", "10.0.0.2"), "10.0.0.2"},
		"succeeded":       {podAt("b", "Succeeded", "10.0.0.2"), ""},
		"failed":          {podAt("b", "Failed", "10.0.0.2"), ""},
		"terminating":     {`{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},"status":{"phase":"Running","podIPs":[{"ip":"10.0.0.2"}]}}`, "10.0.0.2"},
		"without grace":   {`{"spec":{"terminationGracePeriodSeconds":0},"status":{"phase":"Running","podIPs":[{"ip":"10.0.0.2"}]}}`, "10.0.0.2"},
		"unscheduled":     {`{"status":{"phase":"Pending"}}`, ""},
		"without address": {`{"status":{"phase":"Running"}}`, ""},
		"IPv6":            {podAt("b", "Running", "fd00::2"), "fd00::2"},
		"IPv6 and IPv4":   {`{"status":{"phase":"Running","podIPs":[{"ip":"fd00::2"},{"ip":"10.0.0.2"}]}}`, "10.0.0.2"},
		"IPv4 and IPv6":   {`{"status":{"phase":"Running","podIPs":[{"ip":"10.0.0.2"},{"ip":"fd00::2"}]}}`, "10.0.0.2"},
	} {
		t.Run(name, func(t *testing.T) {
			inPod(t, answer(http.StatusOK, pageOf("", own, c.pod)))
			addrs, err := Pods("app=billing")(t.Context())
			require.NoError(t, err)
			require.Equal(t, strings.Fields("10.0.0.1 "+c.want), addrs)
		})
	}
}

func TestAListIsWholeAndConsistent(t *testing.T) {
	var requests atomic.Int32
	script := []struct {
		from  string
		reply http.HandlerFunc
	}{
		{"", answer(http.StatusOK, pageOf("old", podAt("gone", "Running", "10.0.0.9")))},
		{"old", answer(http.StatusGone, `{"kind":"Status","metadata":{"continue":"inconsistent"}}`)},
		{"", answer(http.StatusOK, pageOf("2", own))},
		{"2", answer(http.StatusOK, pageOf("3"))},
		{"3", answer(http.StatusOK, pageOf("", podAt("b", "Running", "10.0.0.2")))},
	}
	inPod(t, func(w http.ResponseWriter, r *http.Request) {
		step, query := script[requests.Add(1)-1], r.URL.Query()
		assert.Equal(t, "/api/v1/namespaces/shop/pods", r.URL.Path)
		assert.Equal(t, "app=billing,tier in (a, b)", query.Get("labelSelector"))
		assert.Equal(t, step.from, query.Get("continue"))
		assert.NotContains(t, query, "resourceVersion")
		step.reply(w, r)
	})
	addrs, err := Pods(" \"app=billing,tier in (a, b)\"\r\n")(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"10.0.0.1", "10.0.0.2"}, addrs)
}

func TestTheTokenIsReadForEachList(t *testing.T) {
	sent := make(chan string, 1)
	inPod(t, func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("Authorization")
		fmt.Fprint(w, pageOf("", own))
	})
	roster := Pods("app=billing")
	for _, signature := range []string{"first", "second"} {
		mount(t, "token", tokenFor(ownClaims, signature)+"\n")
		_, err := roster(t.Context())
		require.NoError(t, err)
		require.Equal(t, "Bearer "+tokenFor(ownClaims, signature), <-sent)
	}
}

func TestAnswersThatGiveNoRoster(t *testing.T) {
	for says, handler := range map[string]http.HandlerFunc{
		"--verb=list --resource=pods":               answer(http.StatusForbidden, `{}`),
		"--serviceaccount=shop:billing":             answer(http.StatusForbidden, ``),
		`400 Bad Request: "unable to parse it\x1b"`: answer(http.StatusBadRequest, `{"message":"unable to parse it\u001b"}`),
		"503 Service Unavailable":                   answer(http.StatusServiceUnavailable, `<html>`),
		"keeps expiring":                            answer(http.StatusGone, `{}`),
		"cannot be read":                            answer(http.StatusOK, strings.TrimSuffix(pageOf("", own), "]}")),
		"no list of pods":                           answer(http.StatusOK, `{}`),
		"matches over 5000 pods":                    answer(http.StatusOK, pageOf("more", own+strings.Repeat(",{}", 999))),
		"429 Too Many Requests": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("continue") {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, pageOf("2", own))
		},
	} {
		t.Run(says, func(t *testing.T) {
			inPod(t, handler)
			addrs, err := Pods("app=billing")(t.Context())
			require.ErrorContains(t, err, says)
			require.NotErrorIs(t, err, wire.ErrUnlisted)
			require.Nil(t, addrs)
		})
	}
}

func TestAPodThatIsSetUpWrongly(t *testing.T) {
	for says, spoil := range map[string]func(*testing.T, *httptest.Server){
		"this process is not in a pod": func(t *testing.T, _ *httptest.Server) { t.Setenv("KUBERNETES_SERVICE_HOST", "") },
		"automountServiceAccountToken": func(t *testing.T, _ *httptest.Server) { accountDir = t.TempDir() },
		"holds no certificate":         func(t *testing.T, _ *httptest.Server) { mount(t, "ca.crt", "") },
		"names no pod":                 func(t *testing.T, _ *httptest.Server) { mount(t, "token", tokenFor(`{}`, "legacy")) },
		"no answer from the API":       func(_ *testing.T, server *httptest.Server) { server.Close() },
	} {
		t.Run(says, func(t *testing.T) {
			spoil(t, inPod(t, answer(http.StatusOK, pageOf("", own))))
			_, err := Pods("app=billing")(t.Context())
			require.ErrorContains(t, err, says)
			require.NotErrorIs(t, err, wire.ErrUnlisted)
		})
	}
	inPod(t, answer(http.StatusOK, pageOf("", own)))
	_, err := Pods(" ")(t.Context())
	require.ErrorContains(t, err, "the selector is empty")
}

func TestAListEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	inPod(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done() // To return when the client hangs up would be to answer, and the answer may yet arrive.
	})
	_, err := Pods("app=billing")(ctx)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAPodThatMustNotBeAMemberIsUnlisted(t *testing.T) {
	dead := podAt("dead", "Running", "10.0.0.1")
	for says, handler := range map[string]http.HandlerFunc{
		"does not match this pod, billing-x": answer(http.StatusOK, pageOf("", dead)),
		"deleted or relabelled":              answer(http.StatusOK, pageOf("")),
		"has yet to report that this pod":    answer(http.StatusOK, pageOf("", dead, `{"metadata":{"uid":"own"},"status":{"phase":"Pending"}}`)),
		"rejects this pod's token":           answer(http.StatusUnauthorized, `{"message":"Unauthorized"}`),
		"terminationGracePeriodSeconds: 0":   answer(http.StatusOK, pageOf("", `{"spec":{"terminationGracePeriodSeconds":0},`+own[1:])),
	} {
		t.Run(says, func(t *testing.T) {
			inPod(t, handler)
			addrs, err := Pods("app=billing")(t.Context())
			require.ErrorContains(t, err, says)
			require.ErrorIs(t, err, wire.ErrUnlisted)
			require.Nil(t, addrs)
		})
	}
}

func TestLabelsNameThePodsAndTheSelector(t *testing.T) {
	inPod(t, answer(http.StatusOK, pageOf("", own,
		`{"metadata":{"name":"job-1"},"status":{"phase":"Running","podIPs":[{"ip":"10.0.0.2"}]}}`,
		`{"metadata":{"name":"old","deletionTimestamp":"2026-01-01T00:00:00Z"},"status":{"phase":"Running","podIPs":[{"ip":"10.0.0.3"}]}}`,
		`{"metadata":{"name":"new"},"spec":{"containers":[{"name":"a"}]},
		  "status":{"phase":"Pending","podIPs":[{"ip":"10.0.0.3"}],"containerStatuses":[{"name":"a","state":{"running":{}}}]}}`)))
	call := &system.RosterCall{Life: t.Context()}
	_, err := Pods("app=billing")(system.WithRosterCall(t.Context(), call))
	require.NoError(t, err)
	require.Equal(t, "the pod job-1, matched by the selector app=billing", call.Label(netip.MustParseAddr("10.0.0.2")))
	require.Equal(t, "the terminating pod old and the starting pod new, matched by the selector app=billing",
		call.Label(netip.MustParseAddr("10.0.0.3")))
}
