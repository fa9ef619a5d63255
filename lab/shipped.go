package lab

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

// RicartAgrawala returns the code of package ricartagrawala in textbook mode: every entry asks everybody.
func RicartAgrawala() Algorithm {
	return ship(func(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) })
}

// TokenRing returns the code of package tokenring in textbook mode. A want travels backwards round the ring,
// and the token forwards. A token that nobody wants walks on to its home, which is one of the nodes.
func TokenRing() Algorithm {
	return ship(func(cfg algo.Config) algo.Algorithm { return tokenring.New(cfg) })
}

const lockName = "x"

// A shipped is one of peerlock's own algorithms as a Node. In textbook mode they start no timers.
type shipped struct {
	Env[shippedMessage]
	machine algo.Algorithm
	clock   lamport.Clock
	effects algo.Effects `state:"-"`
}

type shippedMessage struct{ algo.Message }

func (m shippedMessage) String() string {
	switch m.Kind {
	case algo.Request:
		return fmt.Sprintf("request(%d)", m.Stamp.Time)
	case algo.Jump:
		return fmt.Sprintf("jump(home %d)", m.Stamp.Node)
	default:
		return m.Kind.String()
	}
}

func ship(create func(algo.Config) algo.Algorithm) Algorithm {
	return Define(func(env Env[shippedMessage]) Node[shippedMessage] {
		members := make([]string, env.N)
		for i := range members {
			members[i] = string(rune('a' + i))
		}
		s := &shipped{Env: env}
		s.machine = create(algo.Config{Self: env.Self, Members: members, Textbook: true, Clock: &s.clock, Out: &s.effects})
		// The messages that open a view are no part of either paper, so they have arrived already.
		for peer := range env.N {
			var opening algo.Effects
			create(algo.Config{Self: peer, Members: members, Textbook: true, Clock: new(lamport.Clock), Out: &opening})
			for _, e := range opening.Sent {
				if e.To == env.Self {
					s.receive(peer, e.Message)
				}
			}
		}
		s.effects = algo.Effects{}
		return s
	})
}

func (s *shipped) Request() {
	s.machine.Acquire(lockName, algo.Exclusive, false)
	s.flush()
}

func (s *shipped) Release() {
	s.machine.Release(lockName)
	s.flush()
}

func (s *shipped) Receive(from int, m shippedMessage) {
	s.receive(from, m.Message)
	s.flush()
}

// receive moves the clock to the highest request seen and no further, which makes for fewer states.
func (s *shipped) receive(from int, m algo.Message) {
	if m.Kind == algo.Request && m.Stamp.Time > s.clock.Now() {
		s.clock.Observe(m.Stamp.Time - 1)
	}
	if err := s.machine.Receive(from, m); err != nil {
		panic(err)
	}
}

func (s *shipped) flush() {
	for _, e := range s.effects.Sent {
		s.Send(e.To, shippedMessage{e.Message})
	}
	if len(s.effects.Granted) > 0 {
		s.Enter()
	}
	s.effects = algo.Effects{}
}
