package sim

import (
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/core/locks"
	pure "github.com/peerlock/peerlock/internal/core/node"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A process is one run of a member or a guest. It stands in for package driver, and connects the machines to the world.
type process struct {
	*node
	program
	observed

	booted   time.Duration // booted is when the process started.
	resumes  time.Duration // resumes is the end of its latest pause.
	alert    time.Duration // alert is the time until which a pause may have delayed its timer.
	alarm    time.Duration // alarm is when its timer fires, or wire.Never.
	lateness time.Duration // lateness is how late the timer next fires, since timers stop during a suspend.
	locksDue wire.Time     // locksDue is when the lock machine or the guest next needs a step.
	dead     bool
	closing  bool
	closed   time.Duration // closed is when Close was called.

	guest      *guest.Machine // guest is nil in a member.
	guestConns []*guestConn

	// Only a member has these fields.
	core     *pure.Node
	members  *membership.Machine
	locks    *locks.Machine
	standing *wire.Standing
	lease    time.Duration // lease is the Lease of its Config.
	expect   int
	leaving  bool // leaving says that it is closing, and that all of its holds have ended.
	streams  map[string]*stream

	// connected maps an address to the process that heartbeats reach there. It has nil while the address is being dialled.
	connected map[string]*process
}

// A program is the state of the code that uses a node.
type program struct {
	locker   locker
	calls    []*call
	ran      *call // ran is the latest call that was granted a window.
	watching *query
	gateway  *gateway // gateway is nil until a client has sent the process a request.
}

// observed is what the simulator has seen a member do. The checkers use it, and so does the timing of faults.
type observed struct {
	longest    time.Duration // longest is the longest lease of any view that the member has been in.
	remembered time.Duration // remembered is the lease that it reported remembering when it was last in no view.
	founder    uint64        // founder is the incarnation that it had then.
	hadList    bool          // hadList says that it reported remembering a seed list before its latest vote.
	freeSince  time.Duration // freeSince is when it started, or last left a view.
	accepted   uint64        // accepted is the epoch and ballot of the last proposal that it accepted.
	voted      bool          // voted says that it has voted to found a cluster, and is in none yet.
	recovering bool          // recovering says that it leads a recovery, or has led one and has no lease yet.
}

// A locker is what a program uses of either kind of machine.
type locker interface {
	Acquire(*locks.Request, locks.Spec)
	Release(*locks.Request) locks.State
	ExpireAt(*locks.Request, wire.Time)
	Inspect(*locks.Query, string, time.Duration)
	Watch(*locks.Query, string)
	EndQuery(*locks.Query) *locks.Report
}

func newProcess(n *node) *process {
	w := n.w
	p := &process{node: n, booted: w.now, alarm: wire.Never, standing: &wire.Standing{}, lease: n.config.Lease, expect: n.config.Expect}
	p.freeSince = w.now
	cfg := n.config
	w.shortest = min(w.shortest, cfg.Lease)
	cfg.Name, cfg.Addr, cfg.Wall, cfg.Disk, cfg.Marks = n.name, n.addr, w.wall, n.durable, w.Marks
	cfg.Rand = rand.New(rand.NewPCG(w.rand.Uint64(), 0))
	p.core = pure.New(pure.Config{Views: cfg, AllowGuests: w.allowGuests, MaxUpdates: min(w.window, 1), Batch: n.id % 2, Locks: locks.Config{
		Textbook: w.oneIn(w.textbook), Trace: p.tracer(),
		Cache: w.cache, FenceRange: w.fenceRange, Window: w.window, Backlog: w.backlog, Slots: 3,
	}}, n.saved, 0)
	p.members, p.locks, p.locker = p.core.Views, p.core.Locks, p.core.Locks
	p.streams, p.connected = map[string]*stream{}, map[string]*process{}
	return p
}

// clock is the time as this process reads it.
func (p *process) clock() wire.Time {
	up := p.w.now - p.booted
	return up + up*p.drift/1e6
}

// when returns the true time at which the process's clock reaches t.
func (p *process) when(t wire.Time) time.Duration {
	return p.booted + t - t*p.drift/(1e6+p.drift) + 2
}

// later schedules something that the process does.
func (p *process) later(delay time.Duration, do func()) {
	p.w.events.push(p.w.now+delay, event{to: p, do: do})
}

func (p *process) setAlarm(deadline wire.Time) {
	if deadline == wire.Never {
		return
	}
	if at := max(p.when(deadline), p.w.now); at < p.alarm {
		p.alarm = at
		p.w.events.push(at, event{to: p})
	}
}

// onTimer fires the process's timer, unless an earlier timer has replaced it.
func (p *process) onTimer() {
	if p.w.now < p.alarm {
		return
	}
	late := p.lateness
	p.alarm, p.lateness = wire.Never, 0
	if late > 0 {
		p.setAlarm(p.clock() + late)
		return
	}
	if p.guest == nil {
		p.stepMembers()
	}
	if !p.dead && p.clock() >= p.locksDue {
		p.stepLocks(func() {})
	}
	p.setAlarm(p.locksDue)
}

func (p *process) stepMembers() {
	w := p.w
	step, changed := p.core.StepViews(p.clock())
	if err := p.members.Check(); err != nil {
		w.fail("invariant", "%s: %v", p.name, err)
	}
	for _, e := range step.Events {
		if w.Log != nil && e.Kind == wire.Installed {
			w.logf(p.node, "installs %s: %s", describe(e.View), e.Detail)
		} else {
			w.logf(p.node, "event %d: %s", e.Kind, e.Detail)
		}
		if e.Kind == wire.Installed {
			p.longest = max(p.longest, e.View.Wait)
			w.views.chosen(p.node, e.View)
			w.atTransition(p.node)
		}
	}
	p.recovering = step.Recovering || p.recovering && !p.leased()
	if changed {
		if step.Standing.View == nil && !p.closing {
			w.views.abandons(p)
		}
		if step.Standing.View == nil && p.standing.View != nil {
			p.freeSince = w.now
		}
		p.standing = step.Standing
		p.leasedTill = max(p.leasedTill, p.when(p.standing.Until))
		w.views.published(p)
	}
	for i := range step.Send {
		p.observe(&step.Send[i].Control)
		w.sendControl(p, &step.Send[i])
	}
	if step.Save != nil {
		p.save(step.Save)
	}
	if step.Read != 0 {
		p.readRoster(step.Read)
	}
	p.setAlarm(step.Deadline)
	for _, addr := range step.Redial {
		if p.connected[addr] != nil {
			delete(p.connected, addr)
		}
		if p.streams[addr] != nil {
			p.dial(addr)
		}
	}
	if step.Left {
		w.logf(p.node, "has closed")
		p.stop()
	} else if changed {
		p.stepLocks(func() {})
	}
}

// observe notes a message that the process sends. It tells the checker about any view in it, and may time a fault to
// follow a vote.
func (p *process) observe(c *wire.Control) {
	w, voted := p.w, c.From.Phase == wire.Voted
	if c.View != nil {
		w.views.chosen(p.node, c.View)
	}
	if c.From.Phase != wire.Joined {
		p.remembered, p.founder = c.From.Memory.Lease, c.From.Incarnation
	}
	if c.From.Phase == wire.Free {
		p.hadList = c.From.Memory.Seeds.Generation != 0
	}
	if voted && !p.voted {
		w.logf(p.node, "votes for cluster %x", c.From.View.Cluster>>48)
		w.atTransition(p.node)
	}
	if p.voted = voted; c.Kind == wire.Accept || c.Kind == wire.Accepted {
		if accepted := c.From.View.Epoch<<32 | c.Ballot; accepted != p.accepted {
			p.accepted = accepted
			w.logf(p.node, "is in the second phase of ballot %d", c.Ballot)
			w.atTransition(p.node)
		}
	}
}

// stepLocks gives the lock machine some input, and does what it then asks for.
func (p *process) stepLocks(input func()) {
	if p.dead {
		return
	}
	if p.guest != nil {
		p.stepGuest(input)
		return
	}
	p.core.Begin(p.clock())
	input()
	output, changed := p.core.End()
	out := *output
	if err := p.core.CheckLocking(); err != nil {
		p.w.fail("invariant", "%s: %v", p.name, err)
	}
	if out.Problem != nil {
		p.w.fail("agreement", "%s refuses an honest member's message: %v", p.name, out.Problem)
	}
	for i := range out.Redial.All() {
		p.dial(out.View.Members[i].Addr)
	}
	p.flush(out.View, out.Due)
	p.locksDue = out.Deadline
	p.setAlarm(out.Deadline)
	if p.leaving = out.Needs.Leave; changed {
		p.stepMembers()
	}
}

func (p *process) tracer() func(locks.Event) {
	if p.w.Log == nil && p.w.numGuests == 0 {
		return nil
	}
	return func(e locks.Event) {
		if e.Kind == locks.Granted && p.w.numGuests > 0 {
			p.noteGrant(e)
		}
		if p.w.Log != nil && (e.Kind == locks.Sent || e.Kind == locks.Received) {
			m := e.Message
			verb := map[locks.EventKind]string{locks.Sent: "->", locks.Received: "<-"}[e.Kind]
			p.w.logf(p.node, "  %s %s %v %q, mode %d, try %v, stamp %v, signed %b",
				verb, e.View.Members[e.Peer].Name, m.Kind, m.Name, m.Mode, m.Try, m.Stamp, m.Set)
		}
	}
}

// leased reports whether the process has a lease, by its own clock.
func (p *process) leased() bool { return p != nil && p.clock() < p.standing.Until }

// granting reports whether the process can grant locks.
func (p *process) granting() bool {
	return p != nil && p.clock() < p.standing.Notice
}

func (p *process) pause(span time.Duration) {
	p.w.logf(p.node, "pauses for %v", span)
	p.resumes = max(p.resumes, p.w.now+span)
	p.alert = max(p.alert, p.resumes+p.lateness)
}

// close calls Close. The holders take up to twice the grace to unlock.
func (p *process) close(grace time.Duration) {
	if p.closing {
		return
	}
	p.closing, p.closed = true, p.w.now
	p.later(0, func() {
		p.w.logf(p.node, "closes")
		if p.guest != nil {
			p.stepLocks(p.guest.Close)
		} else {
			p.stepLocks(p.core.Close)
		}
		for _, c := range p.calls {
			p.later(p.w.upTo(2*grace), c.end)
		}
	})
}

func (p *process) recover() {
	p.later(0, func() {
		err := p.members.Recover(p.clock())
		p.w.logf(p.node, "is told to recover: %v", err)
		p.stepMembers()
		if err == nil && p.w.storm.active && p.w.oneIn(3) {
			p.later(p.w.upTo(p.w.lease+p.w.lease/4), p.giveUpRecovery)
		}
	})
}

func (p *process) giveUpRecovery() {
	p.w.logf(p.node, "is told to stop recovering")
	p.members.CancelRecovery(p.clock())
	p.stepMembers()
}
