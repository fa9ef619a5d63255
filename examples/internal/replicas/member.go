package replicas

import "os"

// A Member is one copy's side of a Group.
type Member[R any] struct {
	Name string
	Join []string // Join holds the address of the first copy. It is empty for that copy itself.

	met chan struct{}
}

// Self reports whether this process is a copy that Start ran, and which.
func Self[R any]() (Member[R], bool) {
	m := Member[R]{Name: os.Getenv(nameVariable), met: make(chan struct{})}
	if seed := os.Getenv(seedVariable); seed != "" {
		m.Join = []string{seed}
	}
	return m, m.Name != ""
}

// Announce tells Start where this copy listens. From then on the copy exits if its parent does.
func (m Member[R]) Announce(addr string) {
	message[R]{From: m.Name, Addr: addr}.send(os.Stdout)
	go func() {
		for {
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				os.Exit(1)
			}
			m.met <- struct{}{}
		}
	}()
}

// Report sends r to Follow.
func (m Member[R]) Report(r R) {
	message[R]{From: m.Name, Report: &r}.send(os.Stdout)
}

// Meet waits until every copy has called it. Examples use this barrier to force an unlucky interleaving.
func (m Member[R]) Meet() {
	message[R]{From: m.Name, Meets: true}.send(os.Stdout)
	<-m.met
}
