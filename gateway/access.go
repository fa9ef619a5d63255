package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/peerlock/peerlock/internal/format/input"
)

const minToken = 16

// CheckToken returns an error unless token has at least 16 characters, all of them printable ASCII other than a space.
// White space and quotes around it are ignored. The command "peerlock keygen" makes a good one.
func CheckToken(token string) error {
	switch token = input.Value(token); {
	case len(token) < minToken:
		return fmt.Errorf("the gateway's token has %d characters, and needs %d: make one with 'peerlock keygen'", len(token), minToken)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the gateway's token has a space, a second line or a character outside ASCII: make one with 'peerlock keygen'")
	}
	return nil
}

// An access decides who may call the gateway.
type access struct {
	digest   [sha256.Size]byte // digest is that of the token, so that a comparison does not reveal the token's length.
	tokenErr error
}

func newAccess(token string) access {
	return access{sha256.Sum256([]byte(input.Value(token))), CheckToken(token)}
}

// check returns nil if a request may be served.
func (a access) check(r *http.Request) *problem {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(input.Value(token)))
	switch {
	case a.tokenErr != nil:
		return problemf(misconfigured, "%v", a.tokenErr)
	case fromWebPage(r):
		return problemf(forbidden, "a web page may not call the gateway: call it from your server")
	case inClearOnNetwork(r):
		return problemf(forbidden, "the gateway needs TLS except on loopback or a Unix socket: use https, and change the token, which was sent in the clear")
	case !strings.EqualFold(scheme, "Bearer"):
		return problemf(unauthorized, "the request has no token: send the header \"Authorization: Bearer TOKEN\"")
	case subtle.ConstantTimeCompare(digest[:], a.digest[:]) != 1:
		return problemf(unauthorized, "the token is wrong: send the one that the gateway was started with")
	}
	return nil
}

// fromWebPage reports whether a request has a header that browsers add, and that a page cannot remove.
func fromWebPage(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
}

func inClearOnNetwork(r *http.Request) bool {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return r.TLS == nil && isTCP && !local.IP.IsLoopback()
}
