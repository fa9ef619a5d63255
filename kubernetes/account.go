package kubernetes

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// accountDir is where the kubelet mounts the pod's credentials. It is a variable so that tests can set it.
var accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// credentials holds the files that the kubelet has mounted. The kubelet rotates them in place, so each list reads them
// again.
type credentials struct {
	token     string
	authority string // authority holds the certificates in ca.crt.
	claims
}

// claims holds the payload of a token. Only the API server checks the token's signature.
type claims struct {
	Account   account `json:"kubernetes.io"`
	NotBefore int64   `json:"nbf"`
	Expires   int64   `json:"exp"` // Expires is zero if the token never expires.
}

// An account is what a token says of its pod.
type account struct {
	Namespace           string
	Pod, ServiceAccount struct{ Name, UID string }
}

func readCredentials() (*credentials, error) {
	token, tokenErr := os.ReadFile(filepath.Join(accountDir, "token"))
	authority, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err = cmp.Or(tokenErr, err); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w: set automountServiceAccountToken to true for this pod", err)
	}
	if err != nil {
		return nil, err
	}
	c := &credentials{token: strings.TrimSpace(string(token)), authority: string(authority)}
	if c.claims = claimsOf(c.token); c.Account.Pod.UID == "" {
		return nil, fmt.Errorf("the token in %s names no pod: use the one that the kubelet mounts, not a Secret's", accountDir)
	}
	return c, nil
}

// claimsOf decodes the payload of a JSON web token. It returns the zero value if the token is malformed.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if text, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(text, &c) == nil {
			return c
		}
	}
	return claims{}
}

var (
	errRejected  = errors.New("the API server rejects this pod's token")
	errOutOfDate = errors.New("this pod's token is out of date")
)

// unauthorized returns the error for a 401 response. The argument is the server's own time, or zero if it gave none.
//
// The server gives the same response for a deleted pod, a deleted service account, a withdrawn signing key and an
// expired token. Only an expired token can be recognized here, so every other case must be treated as a deleted pod.
// Asking whether the server is ready would not help: a server that is starting says no, but still gives lists to other
// pods.
func (c *claims) unauthorized(serverTime time.Time) error {
	switch now := serverTime.Unix(); {
	case serverTime.IsZero():
	case c.Expires != 0 && now > c.Expires:
		return fmt.Errorf("%w: it expired at %s; check that the kubelet can reach the API server to renew it", errOutOfDate, utc(c.Expires))
	case now < c.NotBefore:
		return fmt.Errorf("%w: it is valid only from %s; check the clocks of the API servers", errOutOfDate, utc(c.NotBefore))
	}
	return fmt.Errorf("%w, as it does once a pod is deleted: if %s still exists, its service account %s or the server's "+
		"signing key has changed, so replace the pod", errRejected, c.Account.Pod.Name, c.Account.ServiceAccount.Name)
}

func utc(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

// forbidden returns the error for a 403 response. The remedy is one line without quotes, so that it can be copied from
// any log.
func (a *account) forbidden() error {
	return fmt.Errorf("the service account %[2]s may not list pods; give it this Role: "+
		"kubectl -n %[1]s create role peerlock-%[2]s --verb=list --resource=pods && "+
		"kubectl -n %[1]s create rolebinding peerlock-%[2]s --role=peerlock-%[2]s --serviceaccount=%[1]s:%[2]s",
		a.Namespace, a.ServiceAccount.Name)
}
