//go:build unix

package main

// leastObserved is the share of its throughput that a node with an empty observer must keep.
const leastObserved = 0.9

func (s contender) withObserver() contender {
	s.title, s.observed = s.title+", observed", true
	return s
}

func (b *bench) printObserved(all standings) {
	t := table{{"workload"}}
	for _, sys := range b.algorithms() {
		t[0] = append(t[0], sys.title, "target")
	}
	for _, w := range b.workloads {
		for _, sys := range b.algorithms() {
			ratio := all.of(w).by(sys.withObserver()).best().rate.median() / all.of(w).by(sys).best().rate.median()
			t.put(w.Name, percent(ratio))
			t.put(w.Name, percent(leastObserved)+", "+verdict(ratio >= leastObserved))
		}
	}
	t.print(b.out, "Throughput with an empty observer, as a share of that without one:")
}
