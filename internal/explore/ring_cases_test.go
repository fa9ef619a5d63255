package explore_test

// ringTopics lists the cases for rules that only the ring has.
var ringTopics = []topic{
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
}
