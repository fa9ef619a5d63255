package shares

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxTick    = 250 * time.Millisecond
	maxBackOff = 30 * time.Second
	// avoidFor is how long a caller avoids a part that has failed. An attempt that lasts this long also resets the back-off.
	avoidFor = time.Minute
)

// retries remembers the parts that have failed at one caller (P5). It rounds each time up to a whole tick. So failures
// change the caller's record once in a tick at most, however many parts fail.
type retries struct {
	tick  time.Duration // tick is also the first back-off.
	parts map[int]*retry
}

// A retry is the state of one part that has failed.
type retry struct {
	backOff               time.Duration // backOff doubles with each failure.
	notBefore             wire.Time     // notBefore is the earliest time at which the caller starts the part again.
	avoidFrom, avoidUntil wire.Time     // The caller avoids the part between these two times.
}

func newRetries(lease time.Duration) retries {
	return retries{tick: min(lease/8, maxTick), parts: map[int]*retry{}}
}

func (rs *retries) nextTick(after wire.Time) wire.Time { return after - after%rs.tick + rs.tick }

// failed records the failure of an attempt that began at the given time.
func (rs *retries) failed(part int, began, now wire.Time) {
	backOff := rs.tick
	if last := rs.parts[part]; last != nil && now-began < avoidFor {
		backOff = min(2*last.backOff, maxBackOff)
	}
	from := rs.nextTick(now)
	rs.parts[part] = &retry{backOff, rs.nextTick(now + backOff), from, rs.nextTick(now + avoidFor)}
}

// started records that a part has been started again. The caller stops avoiding the part, so that no other caller takes
// it away from an attempt that may succeed.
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

// next returns the first time after now at which a back-off ends, or the caller starts or stops avoiding a part.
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
