package shares

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// bidEvery is how often a caller compares the loads of the nodes, if a higher bid would get it a part.
const bidEvery = time.Second

// Config describes a caller.
type Config struct {
	Name  string // Of the share.
	Node  uint64 // It is random, and the same for all callers of one node.
	Count int
	Loads *Loads // The callers that have one Loads must not be used at the same time.
}

// A Caller makes the decisions of one call of Share. Its inputs only take note, and Step acts on them.
type Caller struct {
	cfg      Config
	tries    tries
	retries  retries
	settling settling

	own       *record   // It is nil while the caller is off the roll.
	others    []*record // The latest roll, without this caller.
	published string    // The text of the record that was last handed out.
	version   uint64    // How many records have been handed out.

	runs   set    // The parts that the plan has this caller run.
	option option // Its change is empty if a higher bid would gain nothing.

	planAt, bidAt wire.Time
}

// Effects is what a step asks for.
type Effects struct {
	// Start lists the parts for which a try is to begin: a wait for the lock, and then a call of the function. Each
	// try must end with a call of Ended.
	Start []int
	// Stop lists the parts whose tries are to be cancelled.
	Stop []int
	// Notes, unless it is nil, is to replace the caller's notes on the roll. The old ones must stay until all of
	// the new ones are there.
	Notes []string
}

// New returns a caller that is off the roll.
func New(cfg Config) *Caller {
	return &Caller{cfg: cfg, tries: tries{}, planAt: wire.Never, bidAt: wire.Never}
}

// Join puts the caller on the roll, under a random id. The notes are those of the roll as it is now.
func (c *Caller) Join(id uint64, lease time.Duration, notes []string, now wire.Time) {
	c.own = &record{id: id, node: c.cfg.Node, count: c.cfg.Count}
	c.retries, c.settling, c.published = newRetries(lease), settling{}, ""
	c.Roll(notes, now)
	for _, r := range c.others {
		c.own.ticket = max(c.own.ticket, r.ticket, r.seen)
	}
	c.own.ticket++
}

// Leave takes the caller off the roll, and returns the parts whose tries are to be cancelled. It may join again
// before they have ended.
func (c *Caller) Leave() (stop []int) {
	c.cfg.Loads.forget(c)
	c.own, c.others, c.runs = nil, nil, nil
	c.planAt, c.bidAt = wire.Never, wire.Never
	return c.tries.stopAllBut(nil)
}

// Roll gives a caller that has joined the notes that are on the roll now. No member's notes may be missing.
func (c *Caller) Roll(notes []string, now wire.Time) {
	c.others, c.planAt = parseRoll(notes), 0
	if i := slices.IndexFunc(c.others, func(r *record) bool { return r.id == c.own.id }); i >= 0 {
		c.settling.shows(c.others[i].claims, now)
		c.others = slices.Delete(c.others, i, i+1)
	}
}

// Lost says that the hold of a try has ended, and that its function has not returned.
func (c *Caller) Lost(part int, now wire.Time) {
	t := c.tries[part]
	if t.stage == wanted {
		c.retries.failed(part, t.began, now)
	}
	c.tries[part] = try{stuck, t.began}
	c.planSoon(now)
}

// Ended says that a try is over. Unless it was asked to stop, it has failed.
func (c *Caller) Ended(part int, now wire.Time) {
	t := c.tries[part]
	delete(c.tries, part)
	switch {
	case t.stage == wanted:
		c.retries.failed(part, t.began, now)
		c.planSoon(now)
	case t.stage == stuck:
		c.planSoon(now)
	case c.runs.has(part): // The part came back while its try was stopping.
		c.planAt = 0
	}
}

func (c *Caller) planSoon(now wire.Time) {
	if c.own != nil {
		c.planAt = min(c.planAt, c.retries.nextTick(now))
	}
}

// Deadline returns when Step next has work, which may be in the past, or wire.Never.
func (c *Caller) Deadline() wire.Time { return min(c.planAt, c.bidAt) }

// Step does what is due.
func (c *Caller) Step(now wire.Time) (out Effects) {
	if now >= c.bidAt {
		c.bidAt = c.nextBid(now)
		if c.cfg.Loads.evenedBy(c.option.change) {
			c.own.bid, c.planAt = c.option.bid, 0
		}
	}
	if now < c.planAt {
		return out
	}
	c.plan(now)
	out.Stop = c.tries.stopAllBut(c.runs)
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

// start begins the tries that are due, and returns their parts.
func (c *Caller) start(now wire.Time) (parts []int) {
	for part := range c.runs.within(0, c.cfg.Count) {
		if _, busy := c.tries[part]; !busy && !c.retries.backsOff(part, now) {
			parts = append(parts, part)
		}
	}
	if settled := c.settling.settledAt(c.own.claims); len(parts) > manyStarts && now < settled {
		c.planAt = settled
		return nil
	}
	for _, part := range parts {
		c.tries[part] = try{wanted, now}
		c.retries.started(part)
	}
	return parts
}

// nextBid returns a time that depends on the caller's id, so that callers seldom bid for the same part at once.
func (c *Caller) nextBid(now wire.Time) wire.Time {
	phase := time.Duration(c.own.id % uint64(bidEvery))
	return now + bidEvery - (now+phase)%bidEvery
}

// active returns the active callers, oldest first. They include this one if it is active.
func (c *Caller) active() []*record {
	callers := slices.DeleteFunc(append(slices.Clone(c.others), c.own), func(r *record) bool { return !r.active() })
	slices.SortFunc(callers, olderFirst)
	return callers
}

// youngest returns the active callers that must acknowledge a new one. A replica that keeps crashing is among them.
// To ask all would change every record each time that a caller joins.
func (c *Caller) youngest() []*record {
	const acknowledgers = 4
	callers := c.active()
	return callers[max(len(callers)-acknowledgers, 0):]
}

// acknowledge makes this caller active once the youngest active callers have seen it. While it is one of those
// itself, it acknowledges the callers that wait (P1).
func (c *Caller) acknowledge() {
	unaware := func(r *record) bool { return r.seen < c.own.ticket }
	if !c.own.active() && !slices.ContainsFunc(c.youngest(), unaware) {
		c.own.seen = c.own.ticket
	}
	if slices.Contains(c.youngest(), c.own) {
		for _, r := range c.others {
			c.own.seen = max(c.own.seen, r.ticket)
		}
	}
}

// plan works out what this caller owns and what it runs.
func (c *Caller) plan(now wire.Time) {
	if c.acknowledge(); !c.own.active() {
		return
	}
	c.own.avoids = c.avoided(now)
	callers := c.active()
	self, bands := slices.Index(callers, c.own), bandsOf(callers)

	owners := make([]int, c.cfg.Count)
	for _, b := range bands {
		if b.to <= c.cfg.Count {
			b.assign(callers, owners)
		}
	}
	c.own.claims, c.runs = nil, nil
	for part, owner := range owners {
		if owner == self {
			c.own.claims.add(part)
		}
		if runnerOf(part, owner, callers) == self {
			c.runs.add(part)
		}
	}

	c.option, c.bidAt = option{}, wire.Never
	if present := tallyOf(callers, bands); c.cfg.Loads.count(c, present) {
		c.option = optionOf(callers, self, present)
	}
	if len(c.option.change) > 0 {
		c.bidAt = c.nextBid(now)
	}
}

// avoided returns the parts that this caller avoids now (P5).
func (c *Caller) avoided(now wire.Time) (avoids set) {
	parts := c.tries.stuck()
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
