package driver

import (
	"time"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A heartbeatClock wakes a machine that keeps a lease, however busy the program is. It rings at the machine's deadlines,
// and polls the socket for datagrams each time. A datagram that is found waiting shows that the goroutine which reads
// the socket does not get to run. The clock then rings 64 times a lease, until it has found none for two leases.
//
// Its methods are called within the machine's steps.
type heartbeatClock struct {
	now       func() wire.Time
	lease     time.Duration
	alarm     *background.Alarm
	due       wire.Time // due is when the alarm rings next.
	pollUntil wire.Time
}

// A clock sets all its timers at each ring. A guest has few, because a process may have thousands of guests.
const memberTimers, guestTimers = 32, 6

// init sets the clock up. When it rings, it calls poll and then ring with the result. Ring must step the machine, and
// call rang within that step.
func (c *heartbeatClock) init(timers int, lease time.Duration, now func() wire.Time, poll func() bool, ring func(busy bool)) {
	*c = heartbeatClock{now: now, lease: lease, due: wire.Never}
	c.alarm = background.NewAlarm(timers, max(c.pollPeriod(), lease/time.Duration(4*timers)), func() { ring(poll()) })
}

// pollPeriod is no shorter than the time for which Go lets a busy goroutine run. Otherwise the alarm's own timers would
// take each other's places.
func (c *heartbeatClock) pollPeriod() time.Duration { return max(c.lease/64, 20*time.Millisecond) }

// rang notes that the alarm has rung, and whether its poll found a datagram.
func (c *heartbeatClock) rang(now wire.Time, busy bool) {
	if c.due = now; busy {
		c.pollUntil = now + 2*c.lease
	}
}

// schedule has the alarm ring by the deadline of a step.
func (c *heartbeatClock) schedule(deadline wire.Time) {
	now := c.now()
	if now < c.pollUntil {
		deadline = min(deadline, now+c.pollPeriod())
		if now < c.due {
			deadline = min(deadline, c.due) // Other steps must not put the next poll off.
		}
	}
	// An alarm that has rung or is overdue is set again, since some of its timers have been used up.
	if deadline != c.due || c.due <= now {
		c.due = deadline
		c.alarm.Set(deadline - now)
	}
}

func (c *heartbeatClock) stop() { c.alarm.Stop() }
