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
	pageSize = 100
	maxPage  = 64 << 20 // Bytes.
	maxPods  = 5000
	attempts = 3 // At a list whose snapshot expires, or whose token is replaced, while it is read.

	// keepIdle is how long an unused connection is kept. An older one might have been dropped on the way without
	// notice, and would delay a node that must learn at once whether it is still listed.
	keepIdle = 30 * time.Second
)

// An api is a client of the API server. It keeps its connection between lists, and serves one list at a time.
type api struct {
	now   func() time.Time
	pause pause

	host      string
	transport *http.Transport // It is nil until the first list.
	authority string          // The certificates that transport trusts.
	keepOpen  func() bool     // If not nil, it undoes the last call of closeWith.
}

// list returns all the pods that matched at one instant of the call, and never a part of them. It also returns the
// account as which it asked.
func (a *api) list(ctx context.Context, selector string) (pods []pod, as account, err error) {
	for range attempts {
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

// wasRotated reports whether err refuses a token that the kubelet has replaced since it was read.
func wasRotated(used *credentials, err error) bool {
	if !errors.Is(err, errRejected) && !errors.Is(err, errOutOfDate) {
		return false
	}
	mounted, err := readCredentials()
	return err == nil && mounted.token != used.token
}

// prepare reads the credentials, and makes a transport that trusts their authority unless it has one.
func (a *api) prepare() (*credentials, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST or _PORT is not set, so this is no pod: elsewhere, use Join and Expect")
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
	// This speaks HTTP/1.1, where a request that is called off takes its connection with it. So a dead one is not used twice.
	a.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: keepIdle, TLSHandshakeTimeout: keepIdle}
	a.authority = c.authority
	return c, nil
}

// closeWith has the connection closed when life ends.
func (a *api) closeWith(life context.Context) {
	if a.keepOpen != nil {
		a.keepOpen()
	}
	if a.transport != nil {
		a.keepOpen = context.AfterFunc(life, a.transport.CloseIdleConnections)
	}
}

// closeUnlessPaused closes the connection, except to a server that is too busy to be asked for another handshake.
func (a *api) closeUnlessPaused() {
	if a.transport != nil && !a.pause.lasts(a.now()) {
		a.transport.CloseIdleConnections()
	}
}

var errExpired = errors.New("the list keeps expiring between its pages: check the load on the API server")

func (a *api) listOnce(ctx context.Context, c *credentials, selector string) (pods []pod, err error) {
	// With a resourceVersion, the server might answer from a cache that is behind.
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

// A page is part of a list, or a refusal.
type page struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []pod
	Message  string
}

func (a *api) get(ctx context.Context, c *credentials, query url.Values) (*page, error) {
	if a.pause.lasts(a.now()) {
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
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPage)) // Only a connection that is read to the end is kept.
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
