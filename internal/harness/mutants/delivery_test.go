package mutants

import "testing"

func TestDelivery(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a repeat is delivered again",
			file:     "internal/core/delivery/delivery.go",
			old:      "fresh := b.Messages[seen:]",
			new:      "fresh := b.Messages",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestMessagesArriveOnceAndInOrderWhateverHappensToBatches", says: "Not equal"},
		},
		{
			name:     "a gap is jumped",
			file:     "internal/core/delivery/delivery.go",
			old:      "ls.cfg.Marks.Hit(\"delivery: a gap\")\n\t\treturn nil, nil",
			new:      "l.received = b.First",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestMessagesArriveOnceAndInOrderWhateverHappensToBatches", says: "Not equal"},
		},
		{
			name:     "nothing is sent again",
			file:     "internal/core/delivery/delivery.go",
			old:      "l.sent = l.acked",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestMessagesArriveOnceAndInOrderWhateverHappensToBatches", says: "Not equal"},
		},
		{
			name:     "a batch of another epoch is delivered",
			file:     "internal/core/delivery/delivery.go",
			old:      "b.View != ls.view.ViewID",
			new:      "b.View.Cluster != ls.view.Cluster",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestBatchesOfOtherViewsAreDroppedOrWait", says: "Should be zero"},
		},
		{
			name:     "a batch of another cluster is delivered",
			file:     "internal/core/delivery/delivery.go",
			old:      "b.View != ls.view.ViewID",
			new:      "b.View.Epoch != ls.view.Epoch",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestBatchesOfOtherViewsAreDroppedOrWait", says: "Should be zero"},
		},
		{
			name:     "messages go on after an overflow",
			file:     "internal/core/delivery/delivery.go",
			old:      " || ls.overflowed.Has(to)",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestNothingFollowsAnOverflow", says: "Should be empty"},
		},
		{
			name:     "a paused node sends",
			file:     "internal/core/delivery/delivery.go",
			old:      "if !ls.paused {",
			new:      "if true {",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestAMutedNodeOnlyAcknowledgesAndBlamesNobody", says: "Not equal"},
		},
		{
			name:     "a new view ends the muting",
			file:     "internal/core/delivery/delivery.go",
			old:      " paused: ls.paused,",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestAMutedNodeOnlyAcknowledgesAndBlamesNobody", says: "Not equal"},
		},
		{
			name:     "an impossible acknowledgement is believed",
			file:     "internal/core/delivery/delivery.go",
			old:      "b.Ack > l.maxSent",
			new:      "false",
			caughtBy: catcher{pkg: "internal/core/delivery", test: "TestASenselessBatchChangesNothing", says: "An error is expected"},
		},
	})
}
