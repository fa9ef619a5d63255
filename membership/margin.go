package membership

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A margin says how many more members may die at once, whichever they are, before each of the two conditions for a lease
// fails.
type margin struct {
	quorum int      // quorum is the margin of the majority.
	seeds  int      // seeds is the margin of the seeds. It equals quorum under a roster.
	sound  algo.Set // sound has the members that count: they all hear each other, and none is closing.
}

func (m margin) canLose() int { return max(min(m.quorum, m.seeds), 0) }

// margin counts from the installed view, because the survivors must be a quorum of that view to agree on a smaller one.
// The tiebreaker adds nothing, since it may be among the dead.
func (m *member) margin() margin {
	sound := m.detector.core &^ m.consent &^ m.those(func(s *wire.Status) bool { return s.Retiring })
	quorum := sound.Len() - (len(m.view.Members)/2 + 1)
	if m.view.Seeds.Expect == 0 {
		return margin{quorum, quorum, sound}
	}
	return margin{quorum, (sound & m.seeds & m.acks.seeds).Len() - (m.view.Seeds.Expect+1)/2, sound}
}

// noMargin returns the warning that one more death may stop locking, or "".
func (r reporter) noMargin() string {
	member := r.member
	if member == nil || !r.lease.running || member.canLose > 0 {
		return ""
	}
	v, margin := member.view, member.margin()
	if v.MeantToBeAlone() && (r.roster == nil || len(r.roster.addrs) <= 1) {
		return ""
	}
	remedy := "run at least three members"
	switch unsound := v.Everyone() &^ margin.sound; {
	case unsound != 0:
		remedy = "restore or replace " + some(namesOf(v, unsound))
	case v.Seeds.Expect == 1:
		remedy = "give three members an Expect of 3, since the cluster depends on its one seed"
	case (member.seeds & member.acks.seeds).Len() < v.Seeds.Expect:
		remedy = fmt.Sprintf("start or repair the missing seeds, since only %d of %d count", (member.seeds & member.acks.seeds).Len(), v.Seeds.Expect)
	}
	return wire.NoMargin + "; " + remedy
}
