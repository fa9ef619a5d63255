package explore_test

import "slices"

// witnessTopics returns the cases for Ricart-Agrawala. In those that it shares with the ring its timers
// are patient, and nobody sweeps. In its own, everybody does.
func witnessTopics() []topic {
	all := slices.Clone(topics)
	for i, t := range all {
		all[i].small, all[i].big = patient(t.small), patient(t.big)
	}
	own := []topic{
		{
			name: "timers",
			small: cases{
				{Scripts: do("lock lock", "read try"), Cache: 1},
				{Scripts: do("lock? lock lock", "", ""), Cache: 1},
				{Scripts: do("lock", "read", ""), Cache: 1},
			},
			big: slices.Concat(cases{
				{Scripts: do("lock", "try", ""), Cache: 1},
			}, patient(cases{
				{Scripts: do("lock", "lock", "read"), Cache: 1, Early: 2},
				{Scripts: do("lock", "lock", "", ""), Cache: 1, Early: 2},
			})),
		},
		{
			name: "deaths",
			small: patient(cases{
				{Scripts: do("lock try:y read", "", ""), Cache: 1, Dies: "a"},
				{Scripts: do("lock", "read", "lock:y"), Cache: 1, Dies: "a"},
				{Scripts: do("lock?", "try", ""), Cache: 1, Dies: "a", Early: 1},
				{Scripts: do("lock", "read:y", ""), Dies: "a"},
				{Scripts: do("lock", "", "", ""), Cache: 1, Dies: "a"},
				{Scripts: do("lock", "try", ""), Cache: 1, Dies: "c", Second: "ab"},
				{Scripts: do("lock", "", ""), Cache: 1, Dies: "a", Second: "abc"},
				{Scripts: do("lock", "", "read:y"), Cache: 1, Dies: "c", First: "ab", Second: "abc"},
			}),
			big: patient(cases{
				{Scripts: do("lock", "read", "try"), Cache: 1, Dies: "a", Early: 1},
				{Scripts: do("lock", "read", "", ""), Cache: 1, Dies: "a"},
				{Scripts: do("lock", "read:y", ""), Cache: 1, Dies: "a", Second: "abc"},
			}),
		},
		{
			name: "paper",
			small: patient(cases{
				{Scripts: do("lock read", "read lock?"), Cache: 1, Textbook: "a", Early: 1},
				{Scripts: do("lock", "read", "try"), Cache: 1, Textbook: "a"},
				{Scripts: do("read lock", "lock", ""), Cache: 1, Textbook: "ab"},
				{Scripts: do("lock", "read", ""), Cache: 1, Textbook: "a", Second: "abc"},
				{Scripts: do("lock lock", "", "lock"), Cache: 1, Textbook: "c", First: "ab", Second: "abc"},
			}),
			big: patient(cases{
				{Scripts: do("lock read", "read", "lock?"), Cache: 1, Textbook: "a"},
				{Scripts: do("lock", "read", "try"), Cache: 1, Textbook: "ab"},
			}),
		},
	}
	for _, t := range own {
		for _, cs := range []cases{t.small, t.big} {
			for i := range cs {
				cs[i].Swept = "abcd"
			}
		}
	}
	return append(all, own...)
}

func patient(cs cases) cases {
	cs = slices.Clone(cs)
	for i := range cs {
		cs[i].Patient = "abcd"
	}
	return cs
}
