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

// accountDir is where the kubelet keeps the pod's credentials. Tests set it, some through the linker.
var accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// Credentials are what the kubelet has mounted. It rotates them in place, so each list reads them anew.
type credentials struct {
	token     string
	authority string // The certificates of ca.crt.
	claims
}

// Claims are what a token says. It is for the server to check the signature.
type claims struct {
	Account   account `json:"kubernetes.io"`
	NotBefore int64   `json:"nbf"`
	Expires   int64   `json:"exp"` // Zero if it never does.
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

// claimsOf reads a JSON web token, or returns nothing.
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

// unauthorized explains a 401, given the server's own time, or zero if it gave none.
//
// The server's answer is the same for a deleted pod, a deleted service account, a withdrawn signing key and an
// expired token. Only the last can be told from here, so the others must all be taken for a deleted pod. Asking
// whether the server is ready would not help: one that is starting says no, and yet gives lists to other pods.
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

// forbidden gives the remedy in one line with no quotes, which survives any log.
func (a *account) forbidden() error {
	return fmt.Errorf("the service account %[2]s may not list pods; give it this Role: "+
		"kubectl -n %[1]s create role peerlock-%[2]s --verb=list --resource=pods && "+
		"kubectl -n %[1]s create rolebinding peerlock-%[2]s --role=peerlock-%[2]s --serviceaccount=%[1]s:%[2]s",
		a.Namespace, a.ServiceAccount.Name)
}
