package explore_test

import "github.com/peerlock/peerlock/internal/harness/explore"

type cases = []explore.Case

func do(scripts ...string) []string { return scripts }

type topic struct {
	name       string
	small, big cases
}

// topics lists the cases. Each runs on both algorithms, in every seating.
var topics = []topic{
	{
		name: "writers",
		small: cases{
			{Scripts: do("lock read try lock:y"), Cache: 1},
			{Scripts: do("lock lock lock", "lock lock"), Cache: 1},
			{Scripts: do("lock lock", "lock", "lock"), Cache: 1},
		},
		big: cases{
			{Scripts: do("lock lock", "lock lock", "lock"), Cache: 1, Ahead: "b"},
			{Scripts: do("lock lock", "lock", "lock", ""), Cache: 1},
		},
	},
	{
		name: "readers",
		small: cases{
			{Scripts: do("read read lock", "lock read"), Cache: 1},
			{Scripts: do("read read", "read", "lock"), Cache: 1},
			{Scripts: do("lock read lock", "read", ""), Cache: 1},
			{Scripts: do("read", "lock", "lock"), Cache: 1, Ahead: "a"},
		},
		big: cases{
			{Scripts: do("read lock", "read", "lock read"), Cache: 1},
			{Scripts: do("read read", "read", "lock", ""), Cache: 1},
		},
	},
	{
		name: "tries",
		small: cases{
			{Scripts: do("try", "try", "try"), Cache: 1},
			{Scripts: do("try try", "lock try"), Cache: 1},
			{Scripts: do("read", "try", "try"), Cache: 1},
			{Scripts: do("lock", "try", "try")},
			{Scripts: do("tryread try", "read tryread"), Cache: 1},
		},
		big: cases{
			{Scripts: do("try try", "try", "read try"), Cache: 1, Ahead: "a"},
			{Scripts: do("try", "try", "read", ""), Cache: 1},
		},
	},
	{
		name: "cancellation",
		small: cases{
			{Scripts: do("lock? lock", "lock? lock"), Cache: 1},
			{Scripts: do("lock? lock?", "read read"), Cache: 1},
			{Scripts: do("try? try", "read? lock"), Cache: 1},
			{Scripts: do("lock?", "lock", "read"), Cache: 1},
			{Scripts: do("lock? lock", "read read", ""), Cache: 1},
		},
		big: cases{
			{Scripts: do("lock?", "lock?", "read read"), Cache: 1},
			{Scripts: do("lock? lock", "try?", "read"), Cache: 1},
		},
	},
	{
		name: "eviction",
		small: cases{
			{Scripts: do("lock lock:y lock", "read read:y try"), Cache: 1},
			{Scripts: do("read", "read", "lock")},
			{Scripts: do("lock", "try", "")},
		},
		big: cases{
			{Scripts: do("read lock:y", "lock read:y", "try"), Cache: 1},
			{Scripts: do("read try", "read", "lock")},
			{Scripts: do("lock", "try", "lock?")},
		},
	},
	{
		name: "textbook",
		small: cases{
			{Scripts: do("lock", "read", "try"), Cache: 1, Textbook: "abc"},
			{Scripts: do("read read", "lock", ""), Cache: 1, Textbook: "b"},
		},
		big: cases{
			{Scripts: do("lock", "try", "read", ""), Textbook: "abcd"},
			{Scripts: do("lock?", "read", "try"), Cache: 1, Textbook: "ac"},
		},
	},
	{
		name: "views",
		small: cases{
			{Scripts: do("lock read", "read try"), Cache: 1, Second: "ab"},
			{Scripts: do("try", "", ""), Second: "abc"},
			{Scripts: do("lock", "read", "try"), Cache: 1, Second: "ab"},
			{Scripts: do("lock", "lock", ""), First: "ab", Second: "abc"},
			{Scripts: do("read lock", "lock?"), Second: "b"},
		},
		big: cases{
			{Scripts: do("lock", "read", "try"), Cache: 1, Second: "abc"},
			{Scripts: do("try", "try", ""), Second: "abc"},
			{Scripts: do("lock?", "read", ""), First: "ab", Second: "abc"},
			{Scripts: do("read", "lock", "", "lock"), Cache: 1, First: "abc", Second: "abd"},
			{Scripts: do("read", "lock", "try"), Textbook: "abc", Second: "abc"},
		},
	},
}
