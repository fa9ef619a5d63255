package shares

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxTick    = 250 * time.Millisecond
	maxBackOff = 30 * time.Second
	avoidFor   = time.Minute // A try that lasts this long also starts the back-off afresh.
)

// retries remembers the parts that have failed at one caller (P5). All of its times are whole ticks, so however many
// parts fail, they change the caller's record once a tick at most.
type retries struct {
	tick  time.Duration
	parts map[int]*retry
}

type retry struct {
	backOff               time.Duration
	notBefore             wire.Time // The caller does not start the part again before it.
	avoidFrom, avoidUntil wire.Time
}

func newRetries(lease time.Duration) retries {
	return retries{tick: min(lease/8, maxTick), parts: map[int]*retry{}}
}

func (rs *retries) nextTick(after wire.Time) wire.Time { return after - after%rs.tick + rs.tick }

// failed records the failure of a try that began at the given time.
func (rs *retries) failed(part int, began, now wire.Time) {
	backOff := rs.tick
	if last := rs.parts[part]; last != nil && now-began < avoidFor {
		backOff = min(2*last.backOff, maxBackOff)
	}
	from := rs.nextTick(now)
	rs.parts[part] = &retry{backOff, rs.nextTick(now + backOff), from, rs.nextTick(now + avoidFor)}
}

// started ends the avoidance of a part, so that no other caller takes it from a try that may succeed.
func (rs *retries) started(part int) {
	if r := rs.parts[part]; r != nil {
		r.avoidFrom, r.avoidUntil = 0, 0
	}
}

func (rs *retries) backsOff(part int, now wire.Time) bool {
	r := rs.parts[part]
	return r != nil && now < r.notBefore
}

func (r *retry) avoided(now wire.Time) bool { return r.avoidFrom <= now && now < r.avoidUntil }

// next returns the first time after now at which a part begins or ceases to be avoided, or may be started.
func (rs *retries) next(now wire.Time) wire.Time {
	next := wire.Never
	for _, r := range rs.parts {
		for _, at := range [...]wire.Time{r.avoidFrom, r.notBefore, r.avoidUntil} {
			if at > now {
				next = min(next, at)
			}
		}
	}
	return next
}
