package explore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/modelcheck"
)

// maxWorlds keeps a case to a few gigabytes.
const maxWorlds = 20_000_000

// An Explorer explores cases on one algorithm. It is not safe for concurrent use.
type Explorer struct{ machines *machines }

// New returns an explorer of the given algorithm.
func New(a Algorithm) *Explorer { return &Explorer{newMachines(a)} }

// Marks returns the rare branches that the cases so far have reached.
func (e *Explorer) Marks() algo.Marks { return e.machines.marks }

// A run is the search of one case. The embedded world is the state that the search is working on.
type run struct {
	Case
	scripts  [maxMembers][]claim
	machines *machines

	world
	failure error

	first world
}

// Explore visits every world that a case can reach, and returns how many there are. The error of a failed check starts
// with the name of that check, followed by the steps that led to it.
func (e *Explorer) Explore(c Case) (worlds int, err error) {
	r := &run{Case: c, machines: e.machines}
	if r.scripts, err = parse(c.Scripts); err != nil {
		return 0, err
	}
	if r.First == "" {
		r.First = memberNames[:len(c.Scripts)]
	}
	if r.form(); r.failure != nil {
		return 0, r.failure
	}
	return r.search()
}

// form makes the first world, in which the first view is at rest.
func (r *run) form() {
	for i := range r.members {
		if has(r.First, i) {
			r.members[i].view = 1
		}
	}
	for i := range r.members {
		if has(r.First, i) {
			r.boot(i, 1)
		}
	}
	for r.inFlight > 0 && r.failure == nil {
		r.deliver(r.network[0].link)
	}
	r.first = r.world
}

func (r *run) search() (worlds int, err error) {
	s := modelcheck.Search[world, step]{
		State: &r.world, Limit: maxWorlds, Steps: r.steps,
		Take:          func(s step) error { r.take(s); return r.failure },
		NeedsProgress: func() bool { return !r.changing() },
		Fair:          func(s step) bool { return s.action == deliver || s.action == tick },
	}
	switch path, err := s.Run(); {
	case errors.Is(err, modelcheck.ErrTooLarge):
		return s.Len(), fmt.Errorf("more than %d worlds: shorten the scripts of %+v", maxWorlds, r.Case)
	case err != nil:
		return s.Len(), r.report(err, path)
	}
	if path, cycle := s.FairCycle(); cycle != nil {
		failure := fmt.Errorf("progress: messages can go round for ever, as in the last %d steps", len(cycle))
		return s.Len(), r.report(failure, append(path, cycle...))
	}
	return s.Len(), nil
}

// report adds the case and the steps that led to a failure to its error.
func (r *run) report(failure error, path []step) error {
	lines := []string{failure.Error(), fmt.Sprintf("in %#v", r.Case)}
	r.world = r.first
	for _, s := range path {
		line, before := r.describe(s), r.members
		r.take(s)
		for i, m := range r.members {
			if m.holds && !before[i].holds {
				line += fmt.Sprintf("; %c holds", memberNames[i])
			} else if m.done > before[i].done && s.action == deliver {
				line += fmt.Sprintf("; %c is refused", memberNames[i])
			}
		}
		lines = append(lines, "  "+line)
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (r *run) describe(s step) string {
	switch {
	case s.action == deliver:
		l := link(s.who)
		at := slices.IndexFunc(r.network[:r.inFlight], func(x envelope) bool { return x.link == l })
		msg := r.machines.messages.values[r.network[at].message]
		return fmt.Sprintf("%c->%c %v %s, stamp %v, set %b",
			memberNames[l.from()], memberNames[l.to()], msg.Kind, msg.Name, msg.Stamp, msg.Set)
	case s.action == tick:
		return fmt.Sprintf("%c: the %v timer runs out", memberNames[alarm(s.who).member()], alarm(s.who).timer())
	case s.action == begin:
		return fmt.Sprintf("%c: %s", memberNames[s.who], strings.Fields(r.Scripts[s.who])[r.members[s.who].done])
	case s.action == die:
		return fmt.Sprintf("%c dies", memberNames[s.who])
	case s.action == install:
		return fmt.Sprintf("%c installs the view %s", memberNames[s.who], r.Second)
	case r.members[s.who].holds:
		return fmt.Sprintf("%c releases", memberNames[s.who])
	default:
		return fmt.Sprintf("%c cancels", memberNames[s.who])
	}
}
