package mutants

import "testing"

func TestDatagrams(t *testing.T) {
	check(t, []mutant{
		{
			name:     "L7 a slow stream gets no datagrams",
			file:     "membership/stream.go",
			old:      "s.lateAt = s.now\n",
			new:      "\n",
			caughtBy: inStory("slow streams", "progress"),
		},
		{
			name:     "L7 a healthy stream gets datagrams",
			file:     "membership/stream.go",
			old:      "s.timing.pingPeriod()*7/4+s.usualTrip",
			new:      "s.usualTrip",
			caughtBy: ownTest("membership", "TestDatagramsAreSentOnlyWhileAStreamIsSlow"),
		},
		{
			name:     "L7 a lost datagram is not sent again",
			file:     "membership/heartbeat.go",
			old:      "if !p.stream.slow() ||",
			new:      "if true ||",
			caughtBy: ownTest("membership", "TestALostDatagramIsSentAgain"),
		},
		{
			name:     "L7 a busy member is dropped for its late lock messages",
			file:     "membership/stalls.go",
			old:      "!long && p != nil",
			new:      "false && !long && p != nil",
			caughtBy: ownTest("membership", "TestAMemberThatTakesNoLockMessagesIsDroppedUnlessItsStreamIsSlow"),
		},
		{
			name:     "L7 a dead stream is never replaced",
			file:     "membership/peers.go",
			old:      " || p.heard && p.stream.needsRedial()",
			new:      "",
			caughtBy: ownTest("membership", "TestASlowStreamIsReplacedOnlyAfterALongSilence"),
		},
		{
			name:     "L7 the connection to a lagging member is replaced at once",
			file:     "internal/core/delivery/delivery.go",
			old:      "(!lagging.Has(i) ||",
			new:      "(true ||",
			caughtBy: ownTest("internal/core/delivery", "TestALaggingMemberIsRedialledLater"),
		},
		{
			name:     "L7 no timer polls the socket",
			file:     "internal/shell/driver/heartbeat_clock.go",
			old:      "ring(poll())",
			new:      "ring(false)",
			caughtBy: ownTest("internal/shell/driver", "TestAMemberWhoseReadersDoNotRunKeepsItsLease"),
		},
		{
			name:     "L8 a late datagram renews the lease from when it arrives",
			file:     "membership/member.go",
			old:      "\tsent := c.Echo.Sent\n",
			new:      "\tsent := c.Echo.Sent\n\tif c.IsDatagram() {\n\t\tsent = m.now\n\t}\n",
			caughtBy: inStory("replayed datagrams", "exclusion"),
		},
		{
			name:     "L8 a replayed datagram counts",
			file:     "membership/stream.go",
			old:      "if serial <= s.serial {",
			new:      "if false {",
			caughtBy: inStory("replayed datagrams", "progress"),
		},
		{
			name:     "L8 a datagram from another process counts",
			file:     "membership/peers.go",
			old:      " && p.status.Boot == c.From.Boot && p.stream.accept",
			new:      " && p.stream.accept",
			caughtBy: ownTest("membership", "TestADatagramDoesNotIntroduceAProcess"),
		},
		{
			name:     "L8 datagrams keep a member that has no stream",
			file:     "membership/stream.go",
			old:      "return s.now < s.received+s.timing.streamTimeout()",
			new:      "return true",
			caughtBy: inStory("blocked streams", "progress"),
		},
	})
}
