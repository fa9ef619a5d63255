package shares

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// balanceEvery is how often a caller compares the loads of the nodes, while a higher priority would get it a part.
const balanceEvery = time.Second

// Config describes a caller.
type Config struct {
	Name  string // Name is the name of the share.
	Node  uint64 // Node is a random id that all callers of one node have in common.
	Count int    // Count is the number of parts that the caller knows.
	Loads *Loads // Loads belongs to the node. The callers that use one Loads must not run concurrently.
}

// A Caller makes the decisions of one call of Share. Join, Observe, Lost and Ended only record what has happened.
// Step then acts on it.
type Caller struct {
	cfg      Config
	attempts attempts
	retries  retries
	settling settling

	own       *record   // own is this caller's record. It is nil before Join and after Leave.
	others    []*record // others has the latest records of the other callers.
	published string    // published is the text of the last record that Step returned.
	version   uint64    // version counts the records that Step has returned.

	runs  set   // runs has the parts that the plan tells this caller to run.
	raise raise // raise says what a higher priority would change.

	planAt    wire.Time // planAt is when Step is to compute the plan again. Zero means at once.
	balanceAt wire.Time // balanceAt is when Step is to compare the loads of the nodes.
}

// Effects is the work that Step gives to the code that drives a Caller.
type Effects struct {
	// Start lists the parts for which an attempt is to begin. An attempt is a wait for the part's lock, and then one
	// call of the function. Each attempt must end with a call of Ended.
	Start []int
	// Stop lists the parts whose attempts are to be cancelled.
	Stop []int
	// Notes is the caller's new record, or nil if the record has not changed. The old notes must stay in the registry
	// until all of the new ones are there.
	Notes []string
}

// New returns a caller that has not joined.
func New(cfg Config) *Caller {
	return &Caller{cfg: cfg, attempts: attempts{}, planAt: wire.Never, balanceAt: wire.Never}
}

// Join adds the caller to the registry, whose present notes are given. The id must be random.
func (c *Caller) Join(id uint64, lease time.Duration, notes []string, now wire.Time) {
	c.own = &record{id: id, node: c.cfg.Node, count: c.cfg.Count}
	c.retries, c.settling, c.published = newRetries(lease), settling{}, ""
	c.Observe(notes, now)
	for _, r := range c.others {
		c.own.sequence = max(c.own.sequence, r.sequence, r.acked)
	}
	c.own.sequence++
}

// Leave removes the caller from the registry, and returns the parts whose attempts are to be cancelled. The caller
// may join again before those attempts have ended.
func (c *Caller) Leave() (stop []int) {
	c.cfg.Loads.forget(c)
	c.own, c.others, c.runs = nil, nil, nil
	c.planAt, c.balanceAt = wire.Never, wire.Never
	return c.attempts.stopAllBut(nil)
}

// Observe tells a caller that has joined which notes are in the registry. The notes must come from all members.
func (c *Caller) Observe(notes []string, now wire.Time) {
	c.others, c.planAt = parseRegistry(notes), 0
	if i := slices.IndexFunc(c.others, func(r *record) bool { return r.id == c.own.id }); i >= 0 {
		c.settling.observe(c.others[i].owns, now)
		c.others = slices.Delete(c.others, i, i+1)
	}
}

// Lost records that the hold of an attempt has ended before its function has returned.
func (c *Caller) Lost(part int, now wire.Time) {
	t := c.attempts[part]
	if t.state == live {
		c.retries.failed(part, t.began, now)
	}
	c.attempts[part] = attempt{hung, t.began}
	c.planSoon(now)
}

// Ended records that an attempt is over. An attempt that ends without having been cancelled has failed.
func (c *Caller) Ended(part int, now wire.Time) {
	t := c.attempts[part]
	delete(c.attempts, part)
	switch {
	case t.state == live:
		c.retries.failed(part, t.began, now)
		c.planSoon(now)
	case t.state == hung:
		c.planSoon(now)
	case c.runs.has(part): // The plan gave the part back to this caller while its attempt was stopping.
		c.planAt = 0
	}
}

// planSoon has Step compute the plan at the next tick, so that one plan covers many failures.
func (c *Caller) planSoon(now wire.Time) {
	if c.own != nil {
		c.planAt = min(c.planAt, c.retries.nextTick(now))
	}
}

// Deadline returns the time at which Step next has work, which may be in the past. It returns wire.Never if Step
// has none.
func (c *Caller) Deadline() wire.Time { return min(c.planAt, c.balanceAt) }

// Step does the work that is due: it compares the loads of the nodes, and computes the plan.
func (c *Caller) Step(now wire.Time) (out Effects) {
	if now >= c.balanceAt {
		c.balanceAt = c.nextBalance(now)
		if c.cfg.Loads.madeMoreEvenBy(c.raise.change) {
			c.own.priority, c.planAt = c.raise.priority, 0
		}
	}
	if now < c.planAt {
		return out
	}
	c.plan(now)
	out.Stop = c.attempts.stopAllBut(c.runs)
	c.planAt = wire.Never
	out.Start = c.start(now)
	c.own.avoids, c.planAt = c.avoided(now), min(c.planAt, c.retries.next(now))
	if text := c.own.text(); text != c.published {
		c.published = text
		c.version++
		out.Notes = notesOf(c.own.id, c.version, text)
	}
	return out
}

// start begins the attempts that are due, and returns their parts.
func (c *Caller) start(now wire.Time) (parts []int) {
	for part := range c.runs.within(0, c.cfg.Count) {
		if _, busy := c.attempts[part]; !busy && !c.retries.backsOff(part, now) {
			parts = append(parts, part)
		}
	}
	if settled := c.settling.settledAt(c.own.owns); len(parts) > manyStarts && now < settled {
		c.planAt = settled
		return nil
	}
	for _, part := range parts {
		c.attempts[part] = attempt{live, now}
		c.retries.started(part)
	}
	return parts
}

// nextBalance returns when the caller next compares the loads. The time depends on the caller's id, so that two
// callers seldom raise their priorities at once.
func (c *Caller) nextBalance(now wire.Time) wire.Time {
	phase := time.Duration(c.own.id % uint64(balanceEvery))
	return now + balanceEvery - (now+phase)%balanceEvery
}

// active returns the active callers, oldest first. They include this one if it is active.
func (c *Caller) active() []*record {
	callers := slices.DeleteFunc(append(slices.Clone(c.others), c.own), func(r *record) bool { return !r.active() })
	slices.SortFunc(callers, olderFirst)
	return callers
}

// youngest returns the active callers that must acknowledge a new caller. A replica that keeps crashing is among
// them, because it has joined last. If all callers had to acknowledge, each join would change every record.
func (c *Caller) youngest() []*record {
	const acknowledgers = 4
	callers := c.active()
	return callers[max(len(callers)-acknowledgers, 0):]
}

// acknowledge makes this caller active once the youngest active callers have acknowledged it. If this caller is one
// of the youngest, it acknowledges all new callers (P1).
func (c *Caller) acknowledge() {
	unaware := func(r *record) bool { return r.acked < c.own.sequence }
	if !c.own.active() && !slices.ContainsFunc(c.youngest(), unaware) {
		c.own.acked = c.own.sequence
	}
	if slices.Contains(c.youngest(), c.own) {
		for _, r := range c.others {
			c.own.acked = max(c.own.acked, r.sequence)
		}
	}
}

// plan computes which parts this caller owns, which it runs, and what a higher priority would change.
func (c *Caller) plan(now wire.Time) {
	if c.acknowledge(); !c.own.active() {
		return
	}
	c.own.avoids = c.avoided(now)
	callers := c.active()
	self, ranges := slices.Index(callers, c.own), rangesOf(callers)

	owners := make([]int, c.cfg.Count)
	for _, r := range ranges {
		if r.to <= c.cfg.Count {
			r.assign(callers, owners)
		}
	}
	c.own.owns, c.runs = nil, nil
	for part, owner := range owners {
		if owner == self {
			c.own.owns.add(part)
		}
		if runnerOf(part, owner, callers) == self {
			c.runs.add(part)
		}
	}

	c.raise, c.balanceAt = raise{}, wire.Never
	if present := nodePartsOf(callers, ranges); c.cfg.Loads.count(c, present) {
		c.raise = raiseOf(callers, self, present)
	}
	if len(c.raise.change) > 0 {
		c.balanceAt = c.nextBalance(now)
	}
}

// avoided returns the parts that are hung at this caller, or that have failed at it within the last minute (P5).
func (c *Caller) avoided(now wire.Time) (avoids set) {
	parts := c.attempts.hung()
	for part, r := range c.retries.parts {
		if r.avoided(now) {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	for _, part := range slices.Compact(parts) {
		avoids.add(part)
	}
	return avoids
}
