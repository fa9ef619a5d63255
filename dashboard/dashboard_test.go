package dashboard

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func get(h http.Handler, target string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	for _, change := range changes {
		change(r)
	}
	h.ServeHTTP(w, r)
	return w
}

func getData[T any](t *testing.T, h http.Handler, query string) (data T) {
	t.Helper()
	w := get(h, "/?"+query)
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &data))
	return data
}

func TestThePageWorksUnderAnyPrefix(t *testing.T) {
	h, mux := Handler(nil), http.NewServeMux()
	mux.Handle("/debug/peerlock/", h)
	mux.Handle("/exact", h)
	mux.Handle("/stripped", http.StripPrefix("/stripped", h))
	for page, module := range map[string]string{"/debug/peerlock/": "./", "/exact": "./exact", "/stripped": "./stripped"} {
		require.Contains(t, get(mux, page+"?prefix=a/b").Body.String(), `"./dom.js":"`+module+`?file=dom.js"`)
		require.Equal(t, "text/javascript; charset=utf-8", get(mux, page+"?file=dom.js").Header().Get("Content-Type"))
	}
	require.NotContains(t, get(h, "/<!--<script>").Body.String(), "<!--")
	for _, file := range []string{"", "../guard.go", "index.html", "."} {
		require.Equal(t, http.StatusNotFound, get(h, "/?file="+file).Code, file)
	}
}

func TestOnlyNamesThatNoOtherSiteCanHaveAreServed(t *testing.T) {
	const loopback, lan = "127.0.0.1", "10.0.0.1"
	h := Handler(nil, " https://Locks.Example.com/debug ")
	for _, c := range []struct {
		local, host, site string
		tls, served       bool
	}{
		{local: loopback, host: "127.0.0.1:8080", served: true},
		{local: loopback, host: "[::1]:8080", served: true},
		{local: loopback, host: "LocalHost.:8080", served: true},
		{local: loopback, host: "locks.example.com:8080", served: true},
		{local: loopback, host: "other.example", tls: true, served: true},
		{local: loopback, host: "other.example:8080"},
		{local: loopback, host: "other.example", site: "same-origin"},
		{local: loopback, host: "localhost.other.example"},
		{local: loopback, host: "127.0.0.1.other.example"},
		{local: loopback, host: "printer.local"},
		{local: lan, host: "billing-0:8080", served: true},
		{local: lan, host: "billing.default.svc.cluster.local", served: true},
		{local: lan, host: "other.example", site: "same-origin", served: true},
		{local: lan, host: "other.example"},
	} {
		w := get(h, "/", func(r *http.Request) {
			*r = *r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.local)}))
			r.Host = c.host
			r.Header.Set("Sec-Fetch-Site", c.site)
			if c.tls {
				r.TLS = &tls.ConnectionState{}
			}
		})
		assert.Equal(t, c.served, w.Code == http.StatusOK, "%+v", c)
	}
}

func TestThePageOnlyReadsAndOnlyForItsOwnOrigin(t *testing.T) {
	h := Handler(nil)
	require.Equal(t, http.StatusMethodNotAllowed, get(h, "/", func(r *http.Request) { r.Method = http.MethodPost }).Code)
	for _, header := range [][2]string{{"Origin", "http://other.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		require.Equal(t, http.StatusForbidden, get(h, "/?data=now", func(r *http.Request) { r.Header.Set(header[0], header[1]) }).Code, header)
	}
	for _, query := range []string{"data=other", "data=timeline&span=1", "data=now&prefix=" + strings.Repeat("n", maxPrefix+1)} {
		require.Equal(t, http.StatusBadRequest, get(h, "/?"+query).Code, query)
	}
}

func TestEscapesShowEveryByte(t *testing.T) {
	for text, want := range map[string]string{
		`<b>é 漢 C:\temp`: `<b>é 漢 C:\temp`, "a\nb\x1b": `a\x0ab\x1b`, "\xff\ufffd": `\xff\ufffd`, "\u202egnp\u200b\u3164": `\u202egnp\u200b\u3164`,
		`\x41`: `\x5cx41`, "\U000e0041": `\U000e0041`,
	} {
		assert.Equal(t, want, escape(text))
	}
}

func FuzzUnescapeUndoesEscape(f *testing.F) {
	for _, text := range []string{`\\x41`, `\u202e`, "\\\u202e", "\xff\x00\u0085", `\ud800`, `\x4`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { require.Equal(t, text, unescape(escape(text))) })
}

func TestPagesShareOnePollAndAClosedPageCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		p := newPoller(time.Second, func(context.Context, string) (int64, error) {
			time.Sleep(time.Millisecond)
			return reads.Add(1), nil
		})
		var pages sync.WaitGroup
		for i := range 100 {
			pages.Go(func() {
				time.Sleep(time.Duration(i) * 10 * time.Millisecond)
				for range 10 {
					_, err := p.get(t.Context(), "")
					assert.NoError(t, err)
					time.Sleep(time.Second)
				}
			})
		}
		pages.Wait()
		time.Sleep(time.Hour)
		require.InDelta(t, 10, reads.Load(), 1, "100 pages have asked ten times each")

		for i := range maxPolls {
			_, err := p.get(t.Context(), fmt.Sprint(i))
			require.NoError(t, err)
		}
		_, err := p.get(t.Context(), "one too many")
		require.ErrorIs(t, err, errBusy)
	})
}

func TestAGuestsPageShowsThePresentAndThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 4, func(c *mutex.Config) { c.Guest = c.Name == "node3" })
		h := Handler(cluster.Node(3))
		const name, shown = "job/\xff\u202e", `job/\xff\u202e`
		for i := range 2 {
			go func() {
				_ = cluster.Node(i).Lead(mutex.WithNote(t.Context(), "\x1b[2J"), name, func(ctx context.Context, _ *mutex.Hold) error { <-ctx.Done(); return nil })
			}()
			time.Sleep(10 * time.Second)
		}
		cluster.Cut(0)
		time.Sleep(20 * time.Second)

		now := getData[snapshot](t, h, "data=now&prefix="+url.QueryEscape(shown))
		require.Equal(t, shown, now.Leaders[0].Name)
		require.Equal(t, `node1 \x1b[2J`, now.Leaders[0].Claims[0].Node+" "+now.Leaders[0].Claims[0].Note)

		past := getData[timeline](t, h, "data=timeline&span=5m&prefix=job/")
		require.Len(t, past.Rows, 1)
		require.Equal(t, shown, past.Rows[0].Name)
		var holds []string
		for _, b := range past.Rows[0].Bars {
			holds = append(holds, fmt.Sprintf("%s ongoing=%t lost=%t", b.Node, b.Ongoing, b.Loss != ""))
		}
		require.ElementsMatch(t, []string{"node0 ongoing=false lost=true", "node1 ongoing=true lost=false"}, holds)
		require.Equal(t, "node0 left", past.Changes[0].Node+" "+past.Changes[0].Kind)
		require.Empty(t, getData[timeline](t, h, "data=timeline&span=5m&prefix=other").Rows)

		cluster.Cut(3)
		time.Sleep(20 * time.Second)
		w := get(h, "/?data=now")
		require.Equal(t, http.StatusServiceUnavailable, w.Code)
		require.Contains(t, w.Body.String(), "reaches no member")
	})
}

func TestACycleOfPlainLocksIsSuspected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		h := Handler(cluster.Node(0))
		wait := func(node int, name string) {
			go func() { _, _ = cluster.Node(node).Lock(t.Context(), name) }()
			time.Sleep(time.Second)
		}
		suspects := func() (waits []string) {
			time.Sleep(suspectAge)
			for _, cycle := range getData[snapshot](t, h, "data=now").Suspects {
				for _, w := range cycle.Waits {
					waits = append(waits, w.Node+" "+w.Name)
				}
			}
			return waits
		}
		wait(0, "a")
		wait(1, "b")
		wait(0, "a")
		wait(2, "a")
		wait(0, "b")
		require.Empty(t, suspects())
		wait(1, "a")
		require.Equal(t, []string{"node0 b", "node1 a"}, suspects())
	})
}
