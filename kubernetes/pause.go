package kubernetes

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// defaultPause is the pause after a 429 response that has no Retry-After.
const defaultPause = time.Second

// A pause is a period in which the API server has asked for no requests. The zero value has already ended.
type pause struct {
	until time.Time
	err   error // err is what calls return during the pause.
}

// pauseAfter returns the pause that a response asks for. It adds up to a tenth at random, so that callers do not all
// retry at once.
func pauseAfter(response *http.Response, now time.Time) pause {
	wait := retryAfter(response.Header, now)
	if wait <= 0 && response.StatusCode == http.StatusTooManyRequests {
		wait = defaultPause
	}
	if wait <= 0 {
		return pause{}
	}
	return pause{
		until: now.Add(wait).Add(rand.N(wait/10 + 1)),
		err: fmt.Errorf("the API server answers %d %s, and gets no request from this node for %s: if that lasts, check its load",
			response.StatusCode, http.StatusText(response.StatusCode), wait.Round(time.Second)),
	}
}

// retryAfter returns the wait in the Retry-After header, which holds seconds or a date. It returns zero if there is
// none.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if sent := serverTime(header); !sent.IsZero() {
		now = sent // The two clocks may differ.
	}
	return until.Sub(now)
}

// serverTime returns when the server sent an answer, by its own clock, or zero if it does not say.
func serverTime(header http.Header) time.Time {
	sent, _ := http.ParseTime(header.Get("Date"))
	return sent
}

func (p pause) active(now time.Time) bool { return now.Before(p.until) }
