package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"
)

const (
	pageSize     = 100
	maxPageBytes = 64 << 20 // maxPageBytes limits the size of one response.
	maxPods      = 5000
	// maxAttempts limits the attempts at a list whose snapshot expires, or whose token is replaced, while it is read.
	maxAttempts = 3

	// idleTimeout is how long an unused connection is kept. The network might silently drop an older one. That would
	// delay a node that must learn quickly whether it is still listed.
	idleTimeout = 30 * time.Second
)

// An api is a client of the API server. It keeps its connection between lists. It is not safe for concurrent use.
type api struct {
	now   func() time.Time
	pause pause

	host        string
	transport   *http.Transport // transport is nil until the first list.
	authority   string          // authority holds the certificates that transport trusts.
	cancelClose func() bool     // cancelClose, if not nil, undoes the latest call of closeWith.
}

// list returns all the pods that matched the selector at one instant during the call. It never returns a partial list.
// It also returns the account that made the request.
func (a *api) list(ctx context.Context, selector string) (pods []pod, as account, err error) {
	for range maxAttempts {
		var c *credentials
		if c, err = a.prepare(); err != nil {
			break
		}
		if pods, err = a.listOnce(ctx, c, selector); err == nil {
			return pods, c.Account, nil
		}
		if !errors.Is(err, errExpired) && !wasRotated(c, err) {
			break
		}
	}
	return nil, account{}, err
}

// wasRotated reports whether err is the rejection of a token that the kubelet has replaced since it was read.
func wasRotated(used *credentials, err error) bool {
	if !errors.Is(err, errRejected) && !errors.Is(err, errOutOfDate) {
		return false
	}
	mounted, err := readCredentials()
	return err == nil && mounted.token != used.token
}

// prepare reads the credentials. It creates a transport if there is none, or if the certificate authority has changed.
func (a *api) prepare() (*credentials, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST or _PORT is not set, so this process is not in a pod: outside Kubernetes, use Join and Expect")
	}
	a.host = net.JoinHostPort(host, port)
	c, err := readCredentials()
	if err != nil || a.transport != nil && a.authority == c.authority {
		return c, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(c.authority)) {
		return nil, fmt.Errorf("ca.crt in %s holds no certificate: check the ConfigMap kube-root-ca.crt", accountDir)
	}
	if a.transport != nil {
		a.transport.CloseIdleConnections()
	}
	// The transport uses HTTP/1.1, where cancelling a request closes its connection. So a dead connection is not used
	// twice.
	a.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: idleTimeout}
	a.authority = c.authority
	return c, nil
}

// closeWith arranges for the connection to be closed when life ends.
func (a *api) closeWith(life context.Context) {
	if a.cancelClose != nil {
		a.cancelClose()
	}
	if a.transport != nil {
		a.cancelClose = context.AfterFunc(life, a.transport.CloseIdleConnections)
	}
}

// closeUnlessPaused closes the connection, unless the server has asked for a pause. An overloaded server should not
// have to do another handshake.
func (a *api) closeUnlessPaused() {
	if a.transport != nil && !a.pause.active(a.now()) {
		a.transport.CloseIdleConnections()
	}
}

var errExpired = errors.New("the list keeps expiring between its pages: check the load on the API server")

func (a *api) listOnce(ctx context.Context, c *credentials, selector string) (pods []pod, err error) {
	// The query has no resourceVersion, because that would let the server answer from a stale cache.
	query := url.Values{
		"labelSelector": {selector}, "limit": {strconv.Itoa(pageSize)},
		"fieldSelector": {"status.phase!=Succeeded,status.phase!=Failed"}, // Evicted pods can pile up in thousands.
	}
	for len(pods) <= maxPods {
		p, err := a.get(ctx, c, query)
		if err != nil {
			return nil, err
		}
		if pods = append(pods, p.Items...); p.Metadata.Continue == "" {
			return pods, nil
		}
		query.Set("continue", p.Metadata.Continue)
	}
	return nil, fmt.Errorf("the selector %q matches over %d pods: narrow it to those of this cluster", selector, maxPods)
}

// A page is one response to a list request. It holds some of the pods, or an error message.
type page struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []pod
	Message  string
}

func (a *api) get(ctx context.Context, c *credentials, query url.Values) (*page, error) {
	if a.pause.active(a.now()) {
		return nil, a.pause.err
	}
	where := url.URL{Scheme: "https", Host: a.host, Path: "/api/v1/namespaces/" + c.Account.Namespace + "/pods", RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Accept": {"application/json"}, "User-Agent": {"peerlock"}}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the API server at %s (%w): check it, and any NetworkPolicy", a.host, err)
	}
	defer response.Body.Close()
	a.pause = pauseAfter(response, a.now())

	var p page
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes)) // A connection is reused only if it is read to the end.
	if err == nil {
		err = json.Unmarshal(body, &p)
	}
	switch code := response.StatusCode; {
	case code == http.StatusGone:
		return nil, errExpired
	case code == http.StatusUnauthorized:
		return nil, c.unauthorized(serverTime(response.Header))
	case code == http.StatusForbidden:
		return nil, c.Account.forbidden()
	case code != http.StatusOK && a.pause.err != nil:
		return nil, a.pause.err
	case code != http.StatusOK:
		return nil, fmt.Errorf("the API server answers %s: %q", response.Status, p.Message)
	case err != nil:
		return nil, fmt.Errorf("the API server's answer cannot be read: %w", err)
	case p.Kind != "PodList":
		return nil, fmt.Errorf("%s answers with no list of pods: check that it is the API server", a.host)
	}
	return &p, nil
}
