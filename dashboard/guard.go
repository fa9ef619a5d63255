package dashboard

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// policy is the content security policy. Its verb takes any further source of scripts.
const policy = "default-src 'none'; script-src 'self'%s; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// privateSuffixes end the names that nobody can register in the public DNS.
var privateSuffixes = []string{".internal", ".local", ".svc"}

// A guard keeps other sites that are open in the same browser from reading the page.
type guard struct{ hosts []string }

func newGuard(hosts []string) (g guard) {
	for _, host := range hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

// hostName returns the name in a Host header or a URL, in lower case and without its port.
func hostName(host string) string {
	host = strings.ToLower(strings.TrimSpace(host))
	if _, rest, isURL := strings.Cut(host, "://"); isURL {
		host, _, _ = strings.Cut(rest, "/")
	}
	return strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
}

// admit sets the headers that every response has. It answers a request that it refuses, and then returns false.
func (g guard) admit(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Content-Security-Policy", fmt.Sprintf(policy, ""))
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	header.Del("Access-Control-Allow-Origin") // The program's middleware may have allowed every site.

	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the page only reads", http.StatusMethodNotAllowed)
	case !g.trustsHost(r):
		http.Error(w, fmt.Sprintf("the page is not served under the name %q, which another site could point at this server; use localhost "+
			"or an IP address, or give the name to dashboard.Handler (agent --dashboard-host)", hostName(r.Host)), http.StatusForbidden)
	case r.URL.Query().Has("data") && isCrossOrigin(r):
		http.Error(w, "another site may not read the page's data", http.StatusForbidden)
	default:
		return true
	}
	return false
}

// trustsHost reports whether a request cannot come from DNS rebinding.
func (g guard) trustsHost(r *http.Request) bool {
	name := hostName(r.Host)
	_, notIP := netip.ParseAddr(name)
	if notIP == nil || name == "localhost" || strings.HasSuffix(name, ".localhost") || slices.Contains(g.hosts, name) {
		return true
	}
	local, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	switch {
	case r.TLS != nil, !overTCP: // A browser checks the name against the certificate, and cannot dial a Unix socket.
		return true
	case local.IP.IsLoopback():
		return false
	}
	// A browser sends Sec-Fetch-Site to a name only over HTTPS, and no script can set it. So a proxy has ended the TLS.
	viaHTTPS := r.Header.Get("Sec-Fetch-Site") != ""
	hasPrivateSuffix := slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	return viaHTTPS || hasPrivateSuffix || !strings.Contains(name, ".")
}

// isCrossOrigin reports whether a browser has sent a request for another site. The page's own requests have no Origin.
func isCrossOrigin(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return r.Header.Get("Origin") != "" || site != "" && site != "same-origin" && site != "none"
}
