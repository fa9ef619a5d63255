//go:build unix

package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/tokenring"
)

// longWait is the wait beyond which a bystander counts as delayed.
const longWait = 100 * time.Millisecond

// tallies holds the waits of a scenario.
type tallies struct {
	healthy   waits // healthy is for the calls that ended before the fault.
	affected  waits // affected is for all other calls.
	unrelated waits // unrelated is for the affected calls whose names cannot have the victim as their home.
	looks     waits
	failed    int
}

type waits []time.Duration

func (t *tallies) count(call *Call, affected time.Time, related bool) {
	switch before := call.Due.Add(call.Wait).Before(affected); {
	case call.Kind == kindLook:
		if !before {
			t.looks = append(t.looks, call.Wait)
		}
		return
	case before:
		t.healthy = append(t.healthy, call.Wait)
	case related:
		t.affected = append(t.affected, call.Wait)
	default:
		t.affected, t.unrelated = append(t.affected, call.Wait), append(t.unrelated, call.Wait)
	}
	if call.Failed {
		t.failed++
	}
}

// mayNeed reports whether a name of the call may have its home on the given member of the ring. The names of a
// semaphore's slots are hidden, so any member may be their home.
func (c Call) mayNeed(member, size int) bool {
	var members []string
	for i := range size {
		members = append(members, nodeName(i))
	}
	return c.Kind == kindSemaphore || slices.ContainsFunc(c.names(), func(name string) bool {
		var out algo.Effects
		ring := tokenring.New(algo.Config{Self: member, Members: members, Clock: new(lamport.Clock), Out: &out})
		ring.Acquire(name, algo.Exclusive, false)
		return !slices.ContainsFunc(out.Sent, func(e algo.Envelope) bool { return e.Kind == algo.Fetch })
	})
}

func (w waits) percentile(p int) string {
	if len(w) == 0 {
		return ""
	}
	return seconds(percentile(slices.Sorted(slices.Values(w)), p))
}

func (w waits) long() string {
	if len(w) == 0 {
		return ""
	}
	long := slices.DeleteFunc(slices.Clone(w), func(d time.Duration) bool { return d <= longWait })
	return percent(float64(len(long)) / float64(len(w)))
}

func printScenarios(out io.Writer, all []*scenario) {
	t := table{{"system", "lease", "strike", "calls", "failed", "over 100 ms", "healthy p99", "p99", "longest",
		"other names: over 100 ms", "p99", "longest", "longest look"}}
	for _, s := range all {
		title, lease, others := s.fault.title, seconds(s.lease.Seconds()), waits(nil)
		if s.contender.isRival() { // It keeps its defaults, since the victim holds nothing that could expire.
			lease = ""
		}
		if s.fault.key == deploy.key {
			title = fmt.Sprintf("%s of %d", title, s.size)
		}
		if s.contender.key == ringKey {
			others = s.unrelated
		}
		t.row(s.contender.title, lease, title, number(float64(len(s.affected))), fmt.Sprint(s.failed),
			s.affected.long(), s.healthy.percentile(99), s.affected.percentile(99), s.affected.percentile(100),
			others.long(), others.percentile(99), others.percentile(100), s.looks.percentile(100))
	}
	t.print(out, fmt.Sprintf("The waits of two bystanders, which start %d calls a second each, from a strike on a third client or a\n"+
		"server until it is back. Other names have their home on the ring elsewhere than on the third, and leave out\n"+
		"semaphores. A look is Leader and then Inspect.", callRate))
}
