package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

const (
	token = "a-token-for-the-tests"
	lease = 2 * time.Second

	// These are the nodes on which a test's gateway may run.
	member = 2
	guest  = 3
)

// A fixture is a gateway in a cluster of three members and a guest, in virtual time.
type fixture struct {
	t       *testing.T
	cluster *mutextest.Cluster
	at      int
	handler http.Handler
}

func withGateway(t *testing.T, at int, test func(*testing.T, *fixture)) {
	bubble.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 4, func(c *mutex.Config) { c.Guest = c.Name == fmt.Sprint("node", guest) })
		time.Sleep(lease) // Every node has a whole lease by then.
		test(t, &fixture{t, cluster, at, Handler(cluster.Node(at), token)})
	})
}

func onBoth(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("member", func(t *testing.T) { withGateway(t, member, test) })
	t.Run("guest", func(t *testing.T) { withGateway(t, guest, test) })
}

// A result has the fields of every response.
type result struct {
	problem
	status int
	text   string
	header http.Header
	sent   time.Time

	ID     string
	IDs    []string
	Fence  int64 `json:",string"`
	Valid  int64 `json:"valid_ms"`
	Holds  []renewal
	Found  bool
	Claims []mutex.Claim
	Leader *mutex.Claim
}

func (r result) until() time.Time { return r.sent.Add(time.Duration(r.Valid) * time.Millisecond) }

func newRequest(ctx context.Context, method, target, body string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

// send serves a request, and checks its response against the OpenAPI description.
func (f *fixture) send(r *http.Request) result {
	w, got := httptest.NewRecorder(), result{sent: time.Now()}
	f.handler.ServeHTTP(w, r)
	got.status, got.text, got.header = w.Code, w.Body.String(), w.Header()
	assert.NoError(f.t, checkResponse(r.Method, r.URL.Path, w.Code, got.text))
	assert.NoError(f.t, json.Unmarshal(w.Body.Bytes(), &got))
	return got
}

func (f *fixture) do(method, target, body string) result {
	return f.send(newRequest(f.t.Context(), method, target, body))
}

func (f *fixture) lock(format string, args ...any) result {
	return f.do("POST", "/v1/lock", fmt.Sprintf(format, args...))
}

func (f *fixture) mustLock(format string, args ...any) result {
	f.t.Helper()
	got := f.lock(format, args...)
	require.Equal(f.t, 200, got.status, got.text)
	return got
}

func (f *fixture) id() string { return f.do("POST", "/v1/ids", "").IDs[0] }

func (f *fixture) renew(id string) renewal {
	return f.do("POST", "/v1/renew", fmt.Sprintf(`{"ids":[%q]}`, id)).Holds[0]
}

func (f *fixture) unlock(id string) bool {
	return f.do("POST", "/v1/unlock", fmt.Sprintf(`{"id":%q}`, id)).Found
}

// rival has node 0 wait for a name. The channel gets the time of its grant.
func (f *fixture) rival(name string) <-chan time.Time {
	granted := make(chan time.Time, 1)
	go func() {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Hour)
		defer cancel()
		assert.NoError(f.t, f.cluster.Node(0).Do(ctx, name, func(context.Context, *mutex.Hold) error {
			granted <- time.Now()
			return nil
		}))
		close(granted)
	}()
	return granted
}
