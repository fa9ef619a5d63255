package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/mutex"
)

func TestEachKindOfLock(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		first := f.mustLock(`{"name":"a/b c","note":"<mine>"}`)
		for _, wait := range []int{0, 300} {
			refused := f.lock(`{"name":"a/b c","wait_ms":%d}`, wait)
			require.Equal(t, busy, refused.Code)
			assert.Equal(t, "<mine>", refused.Holder.Note)
			assert.InDelta(t, wait, time.Since(refused.sent).Milliseconds(), 50)
		}
		assert.Equal(t, first.Fence, f.do("GET", "/v1/leader?name=a%2Fb+c", "").Leader.Fence)
		assert.Equal(t, "held", f.do("GET", "/v1/claims?name=a%2Fb+c", "").Claims[0].State)
		assert.Len(t, f.do("GET", "/v1/claims", "").Claims, 1)
		assert.True(t, f.unlock(first.ID))
		assert.Nil(t, f.do("GET", "/v1/leader?name=a%2Fb+c", "").Leader)
		assert.Empty(t, f.do("GET", "/v1/claims?name=a%2Fb+c", "").Claims)
		assert.Greater(t, f.mustLock(`{"name":"a/b c"}`).Fence, first.Fence)

		for range 2 {
			f.mustLock(`{"name":"r","shared":true,"wait_ms":0}`)
			f.mustLock(`{"name":"s","limit":2,"wait_ms":0}`)
		}
		assert.Equal(t, busy, f.lock(`{"name":"r","wait_ms":0}`).Code)
		assert.Equal(t, busy, f.lock(`{"name":"s","limit":2,"wait_ms":0}`).Code)

		f.unlock(f.mustLock(`{"name":"tick","once_ms":5000}`).ID)
		time.Sleep(4 * time.Second)
		assert.Equal(t, busy, f.lock(`{"name":"tick","once_ms":5000}`).Code)
		time.Sleep(2 * time.Second)
		f.mustLock(`{"name":"tick","once_ms":5000}`)
	})
}

func TestARenewedHoldLastsAndASilentClientFreesItInALease(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		held := f.mustLock(`{"name":"x"}`)
		rival := f.rival("x")
		for range 8 {
			time.Sleep(lease / 4)
			require.Greater(t, f.renew(held.ID).Valid, (lease * 45 / 100).Milliseconds())
		}
		silent := time.Now()
		assert.WithinRange(t, <-rival, silent.Add(lease), silent.Add(lease*11/10))
		assert.Equal(t, renewal{ID: held.ID, Lost: clients.ErrUnknownID.Error()}, f.renew(held.ID))
	})
}

func TestANameStaysTakenForTheClientLeaseWhateverBecomesOfTheGateway(t *testing.T) {
	for name, fault := range map[string]func(*fixture){
		"crash":   func(f *fixture) { f.cluster.Crash(f.at) },
		"cut":     func(f *fixture) { f.cluster.Cut(f.at) },
		"restart": func(f *fixture) { f.cluster.Restart(f.at) },
		"close":   func(f *fixture) { go f.cluster.Node(f.at).Close() },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, f *fixture) {
				held := f.mustLock(`{"name":"x"}`)
				rival := f.rival("x")
				fault(f)
				assert.WithinRange(t, <-rival, held.until().Add(lease/10), held.sent.Add(2*lease))
			})
		})
	}
}

func TestAClosingNodeTellsItsClientsAndWaitsForThem(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		held := f.mustLock(`{"name":"x"}`)
		rival := f.rival("x")
		time.AfterFunc(lease/10, func() { _ = f.cluster.Node(f.at).Close() })
		assert.Equal(t, closed, f.lock(`{"name":"x"}`).Code)
		assert.Equal(t, "the gateway is stopping", f.renew(held.ID).Lost)
		time.Sleep(lease / 4)
		unlocked := time.Now()
		f.unlock(held.ID)
		assert.WithinRange(t, <-rival, unlocked, unlocked.Add(lease/10))
	})
}

func TestWithoutAQuorumHoldsEndAndCallsSayWhy(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		request := fmt.Sprintf(`{"name":"x","id":%q}`, f.id())
		held := f.mustLock("%s", request)
		f.cluster.Cut(f.at)
		for f.renew(held.ID).Lost == "" {
			time.Sleep(lease / 10)
		}
		assert.NotContains(t, f.renew(held.ID).Lost, "peerlock:")
		assert.Equal(t, lost, f.lock("%s", request).Code)
		assert.Contains(t, f.lock(`{"name":"y","wait_ms":100}`).Message, "no quorum")
		time.Sleep(2 * lease)
		assert.Equal(t, unavailable, f.do("GET", "/v1/leader?name=x", "").Code)
	})
}

func TestALongWaitKeepsItsPlaceThroughBrokenConnections(t *testing.T) {
	withGateway(t, guest, func(t *testing.T, f *fixture) {
		holder, err := f.cluster.Node(0).Lock(t.Context(), "x")
		require.NoError(t, err)
		request := fmt.Sprintf(`{"name":"x","id":%q}`, f.id())
		require.Equal(t, 202, f.lock("%s", request).status)
		later := make(chan result)
		go func() { later <- f.lock(`{"name":"x"}`) }()
		for range 65 {
			ctx, cancel := context.WithTimeout(t.Context(), lease/10)
			f.send(newRequest(ctx, "POST", "/v1/lock", request))
			cancel()
			time.Sleep(lease / 2)
		}
		require.NoError(t, holder.Unlock())
		first := f.mustLock("%s", request)
		assert.Equal(t, first.Fence, f.mustLock("%s", request).Fence)
		f.unlock(first.ID)
		second := <-later
		assert.Greater(t, second.Fence, first.Fence)
		assert.True(t, second.until().Before(time.Now()), "the allowance for drift has used up the client lease")
		assert.Positive(t, f.renew(second.ID).Valid)

		assert.Equal(t, unknownID, f.lock("%s", request).Code)
		assert.False(t, f.unlock(first.ID))
		assert.Positive(t, f.renew(second.ID).Valid)
	})
}

func TestAnIDOfAnEarlierGatewayTakesNothing(t *testing.T) {
	withGateway(t, guest, func(t *testing.T, f *fixture) {
		id := f.id()
		f.handler = Handler(f.cluster.Node(guest), token)
		assert.Equal(t, unknownID, f.lock(`{"name":"x","id":%q}`, id).Code)
	})
}

func TestWhoMayCall(t *testing.T) {
	withGateway(t, guest, func(t *testing.T, f *fixture) {
		header := func(name, value string) func(*http.Request) {
			return func(r *http.Request) { r.Header.Set(name, value) }
		}
		at := func(local net.Addr, state *tls.ConnectionState) func(*http.Request) {
			return func(r *http.Request) {
				*r = *r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, local))
				r.TLS = state
			}
		}
		public := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
		for name, c := range map[string]struct {
			change func(*http.Request)
			want   code
		}{
			"no token":       {header("Authorization", ""), unauthorized},
			"a wrong token":  {header("Authorization", "Bearer "+token+"x"), unauthorized},
			"loose spelling": {header("Authorization", "bearer  "+token), ""},
			"in quotes":      {header("Authorization", `Bearer "`+token+`"`), ""},
			"an origin":      {header("Origin", "null"), forbidden},
			"a navigation":   {header("Sec-Fetch-Site", "same-origin"), forbidden},
			"Node's fetch":   {header("Sec-Fetch-Mode", "cors"), ""},
			"in the clear":   {at(public, nil), forbidden},
			"by TLS":         {at(public, &tls.ConnectionState{}), ""},
			"on loopback":    {at(&net.TCPAddr{IP: net.IPv6loopback}, nil), ""},
			"a Unix socket":  {at(&net.UnixAddr{Name: "gateway"}, nil), ""},
		} {
			r := newRequest(t.Context(), "POST", "/v1/ids", "")
			c.change(r)
			got := f.send(r)
			assert.Equal(t, c.want, got.Code, name)
			assert.Empty(t, got.header.Get("Access-Control-Allow-Origin"))
		}
		for _, bad := range []string{"", "short", "two words of a long token"} {
			f.handler = Handler(f.cluster.Node(guest), bad)
			r := newRequest(t.Context(), "POST", "/v1/ids", "")
			r.Header.Set("Authorization", "Bearer "+bad)
			assert.Equal(t, misconfigured, f.send(r).Code)
		}
		f.handler = Handler(f.cluster.Node(guest), token+"\r\n")
		assert.NotEmpty(t, f.id())
	})
}

func TestBadRequestsAreToldTheCause(t *testing.T) {
	withGateway(t, guest, func(t *testing.T, f *fixture) {
		used := f.mustLock("\ufeff {\"name\": \"x\"}\r\n").ID
		for _, c := range []struct {
			method, target, body string
			want                 code
			says                 string
		}{
			{"POST", "/v1/locks", "", notFound, "/v1/lock,"},
			{"GET", "/v1/lock", "", wrongMethod, "POST"},
			{"POST", "/v1/lock", "name=x", badRequest, "JSON"},
			{"POST", "/v1/lock", `{"name":"x","ttl":5}`, badRequest, `unknown field "ttl"`},
			{"POST", "/v1/lock", `{"name":"x","wait_ms":"5s"}`, badRequest, `"wait_ms" must be a whole number`},
			{"POST", "/v1/lock", `{"name":"x"}{"name":"y"}`, badRequest, "one object"},
			{"POST", "/v1/lock", "{\"name\":\"\xe9\"}", badRequest, "UTF-8"},
			{"POST", "/v1/lock", `{"name":"x","shared":true,"limit":2}`, badRequest, "one at most"},
			{"POST", "/v1/lock", `{"name":"y","id":"` + used + `"}`, badRequest, "new id"},
			{"POST", "/v1/lock", strings.Repeat(" ", maxBody+1), tooLarge, "65536"},
			{"GET", "/v1/leader", "", badRequest, "name"},
			{"GET", "/v1/claims?name=", "", badRequest, "empty"},
			{"GET", "/v1/claims?lock=x", "", badRequest, "only parameter"},
			{"GET", "/v1/claims?name=100%", "", badRequest, "percent-encode"},
		} {
			got := f.do(c.method, c.target, c.body)
			assert.Equal(t, c.want, got.Code, "%s %.50s", c.target, c.body)
			assert.Contains(t, got.Message, c.says)
		}
	})
}

func TestPastTheRateOfQueriesTheRefusalIsImmediate(t *testing.T) {
	withGateway(t, member, func(t *testing.T, f *fixture) {
		hold, err := f.cluster.Node(member).Lock(mutex.WithNote(t.Context(), "\xff"), "x")
		require.NoError(t, err)
		defer hold.Unlock()
		results := make(chan result)
		for range clients.QueryRate + 1 {
			go func() { results <- f.do("GET", "/v1/leader?name=x", "") }()
		}
		refused := 0
		for range clients.QueryRate + 1 {
			if got := <-results; got.Code == overLimit {
				refused++
				assert.Equal(t, "1", got.header.Get("Retry-After"))
			}
		}
		assert.Equal(t, 1, refused)
	})
}

func TestAHoldSurvivesTheCloseOfTheGatewaysHost(t *testing.T) {
	withGateway(t, guest, func(t *testing.T, f *fixture) {
		held := f.mustLock(`{"name":"x"}`)
		host := f.do("GET", "/v1/leader?name=x", "").Leader.Host
		go f.cluster.Node(int(host[len(host)-1] - '0')).Close()
		for range 12 {
			time.Sleep(lease / 4)
			require.Empty(t, f.renew(held.ID).Lost)
		}
		leader := f.do("GET", "/v1/leader?name=x", "").Leader
		assert.Equal(t, held.Fence, leader.Fence)
		assert.NotEqual(t, host, leader.Host)
	})
}
