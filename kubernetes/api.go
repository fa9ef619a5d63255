package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// accountDir is where the kubelet keeps the pod's credentials. Tests set it, some through the linker.
var accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

const (
	pageSize = 100
	maxPage  = 64 << 20 // Bytes.
	maxPods  = 5000
	attempts = 3 // At a list whose snapshot expires between pages.
)

// An api is the API server, for the time of one list. Credentials are rotated in place, so each list reads them anew.
type api struct {
	host    string
	client  *http.Client
	token   string
	account account
}

// An account is what a token says of its pod.
type account struct {
	Namespace           string
	Pod, ServiceAccount struct{ Name, UID string }
}

func connect() (*api, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("KUBERNETES_SERVICE_HOST or _PORT is not set, so this is no pod: elsewhere, use Join and Expect")
	}
	token, tokenErr := os.ReadFile(filepath.Join(accountDir, "token"))
	authority, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err = cmp.Or(tokenErr, err); err != nil {
		return nil, fmt.Errorf("%w: set automountServiceAccountToken to true for this pod", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("ca.crt in %s holds no certificate: check the ConfigMap kube-root-ca.crt", accountDir)
	}
	a := &api{
		host: net.JoinHostPort(host, port), token: strings.TrimSpace(string(token)),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}
	if a.account = accountOf(a.token); a.account.Pod.UID == "" {
		return nil, fmt.Errorf("the token in %s names no pod: use the one that the kubelet mounts, not a Secret's", accountDir)
	}
	return a, nil
}

// accountOf reads the claims of a JSON web token, or returns nothing. It is for the server to check the signature.
func accountOf(token string) account {
	var claims struct {
		Account account `json:"kubernetes.io"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if text, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(text, &claims) == nil {
			return claims.Account
		}
	}
	return account{}
}

var errExpired = errors.New("the list keeps expiring between its pages: check the load on the API server")

// list returns all the pods that matched at one instant of the call, and never a part of them.
func (a *api) list(ctx context.Context, selector string) (pods []pod, err error) {
	for range attempts {
		if pods, err = a.listOnce(ctx, selector); !errors.Is(err, errExpired) {
			break
		}
	}
	return pods, err
}

func (a *api) listOnce(ctx context.Context, selector string) (pods []pod, err error) {
	// With a resourceVersion, the server might answer from a cache that is behind.
	query := url.Values{
		"labelSelector": {selector}, "limit": {strconv.Itoa(pageSize)},
		"fieldSelector": {"status.phase!=Succeeded,status.phase!=Failed"}, // Evicted pods can pile up in thousands.
	}
	for len(pods) <= maxPods {
		p, err := a.get(ctx, query)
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

func (a *api) get(ctx context.Context, query url.Values) (*page, error) {
	where := url.URL{Scheme: "https", Host: a.host, Path: "/api/v1/namespaces/" + a.account.Namespace + "/pods", RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Accept": {"application/json"}, "User-Agent": {"peerlock"}}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the API server at %s (%w): check it, and any NetworkPolicy", a.host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	var p page
	err = json.NewDecoder(io.LimitReader(response.Body, maxPage)).Decode(&p)
	switch code := response.StatusCode; {
	case code == http.StatusGone:
		return nil, errExpired
	case code == http.StatusForbidden:
		return nil, a.account.forbidden()
	case code != http.StatusOK:
		return nil, fmt.Errorf("the API server answers %s: %q", response.Status, p.Message)
	case err != nil:
		return nil, fmt.Errorf("the API server's answer cannot be read: %w", err)
	case p.Kind != "PodList":
		return nil, fmt.Errorf("%s answers with no list of pods: check that it is the API server", a.host)
	}
	return &p, nil
}

// forbidden gives the remedy in one line with no quotes, which survives any log.
func (a *account) forbidden() error {
	return fmt.Errorf("the service account %[2]s may not list pods; give it this Role: "+
		"kubectl -n %[1]s create role peerlock-%[2]s --verb=list --resource=pods && "+
		"kubectl -n %[1]s create rolebinding peerlock-%[2]s --role=peerlock-%[2]s --serviceaccount=%[1]s:%[2]s",
		a.Namespace, a.ServiceAccount.Name)
}
