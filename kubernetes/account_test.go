package kubernetes

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestARefusedTokenIsJudgedByTheServersClock(t *testing.T) {
	issued := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC) // By this machine's clock, the token has long expired.
	claims := fmt.Sprintf(`{"nbf":%d,"exp":%d,`, issued.Unix(), issued.Add(time.Hour).Unix()) + ownClaims[1:]
	at := func(age time.Duration) []string { return []string{issued.Add(age).Format(http.TimeFormat)} }
	for name, c := range map[string]struct {
		date     []string
		says     string
		unlisted bool
	}{
		"just issued":   {at(0), "once a pod is deleted", true},
		"nearly out":    {at(time.Hour), "once a pod is deleted", true},
		"no clock":      {nil, "once a pod is deleted", true},
		"expired":       {at(2 * time.Hour), "expired at 2020-01-01T01:00:00Z", false},
		"not yet valid": {at(-time.Hour), "check the clocks", false},
	} {
		t.Run(name, func(t *testing.T) {
			inPod(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Date"] = c.date
				w.WriteHeader(http.StatusUnauthorized)
			})
			mount(t, "token", tokenFor(claims, "first"))
			_, err := Pods("app=billing")(t.Context())
			require.ErrorContains(t, err, c.says)
			require.Equal(t, c.unlisted, errors.Is(err, wire.ErrUnlisted))
		})
	}
}

func TestATokenThatIsRotatedDuringAListIsNoDeletion(t *testing.T) {
	inPod(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("Authorization"), ".first") {
			mount(t, "token", tokenFor(ownClaims, "second"))
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, pageOf("", own))
	})
	addrs, err := Pods("app=billing")(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"10.0.0.1"}, addrs)
}

func TestTheAuthorityIsReadForEachList(t *testing.T) {
	inPod(t, answer(http.StatusOK, pageOf("", own)))
	roster := Pods("app=billing")
	_, err := roster(t.Context())
	require.NoError(t, err)
	mount(t, "ca.crt", "")
	_, err = roster(t.Context())
	require.ErrorContains(t, err, "holds no certificate")
}
