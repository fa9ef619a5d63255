package explore_test

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/tokenring"
)

// isHome reports whether a member does without a fetch for a new name.
func isHome(members []string, self int, name string) bool {
	var out algo.Effects
	tokenring.New(algo.Config{Members: members, Self: self, Clock: new(lamport.Clock), Out: &out}).Acquire(name, algo.Exclusive, false)
	return !slices.ContainsFunc(out.Sent, func(e algo.Envelope) bool { return e.Kind == algo.Fetch })
}

// ringTopics lists the cases for rules that only the ring has.
var ringTopics = []topic{
	{
		// A textbook member makes no referrals, so the others must go round the ring for a name at home on it.
		name: "laps",
		small: cases{
			{Scripts: do("lock", "try", "try"), Textbook: "c"},
			{Scripts: do("lock? lock", "read read", ""), Cache: 1, Textbook: "c"},
		},
	},
	{
		name: "sweeps",
		small: cases{
			{Scripts: do("lock read", "read try"), Cache: 1, Swept: "ab"},
			{Scripts: do("read", "read", "lock"), Cache: 1, Swept: "abc", Patient: "abc"},
			{Scripts: do("lock", "try", ""), Cache: 1, Swept: "abc"},
			{Scripts: do("read", "try", ""), Cache: 1, Swept: "ac", Textbook: "b"},
			{Scripts: do("read", "lock"), Cache: 1, Swept: "ab", Second: "ab"},
			{Scripts: do("read", "lock", ""), Cache: 1, Swept: "a", Second: "ab"},
		},
		big: cases{
			{Scripts: do("read", "read", "lock"), Cache: 1, Swept: "abc"},
			{Scripts: do("read", "lock", "try"), Cache: 1, Swept: "ab", Second: "ab"},
		},
	},
	{
		name: "deaths",
		small: cases{
			{Scripts: do("lock try read", "", ""), Cache: 1, Swept: "abc", Dies: "c"},
			{Scripts: do("read", "try", ""), Cache: 1, Swept: "abc", Dies: "a"},
			{Scripts: do("lock", "read:y lock", ""), Cache: 1, Swept: "abc", Dies: "a"},
			{Scripts: do("lock", "read", ""), Cache: 1, Swept: "abc", Patient: "abc", Dies: "c", Second: "ab"},
			{Scripts: do("lock lock:y", "", ""), Cache: 1, Dies: "c", First: "ab", Second: "abc"},
		},
	},
	{
		name: "circling",
		small: cases{
			{Scripts: do("lock lock lock lock", "lock lock lock?"), Cache: 1},
			{Scripts: do("lock lock try", "lock lock read"), Cache: 1},
			{Scripts: do("lock lock lock", "lock lock lock", ""), Cache: 1},
			{Scripts: do("lock lock lock", "lock lock"), Cache: 1, Textbook: "b"},
			{Scripts: do("lock lock lock", "lock lock"), Cache: 1, Second: "a"},
		},
		big: cases{
			{Scripts: do("lock lock lock", "lock lock?", "read"), Cache: 1},
			{Scripts: do("lock lock", "lock lock", "try"), Cache: 1, Textbook: "c"},
			{Scripts: do("lock lock lock", "lock lock lock"), Cache: 1, Swept: "ab", Second: "ab"},
		},
	},
	{
		name: "long", // Too large for Ricart-Agrawala, whose states also differ in whom a claim has asked.
		big: cases{
			{Scripts: do("lock lock lock", "lock lock lock", "lock lock"), Cache: 1, Ahead: "b"},
			{Scripts: do("read lock read", "read read", "lock read"), Cache: 1},
			{Scripts: do("try", "try", "try"), Second: "abc"},
			{Scripts: do("lock?", "read", "lock"), First: "ab", Second: "abc"},
		},
	},
}
