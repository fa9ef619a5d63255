package lab

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

// RicartAgrawala returns the code of package ricartagrawala in textbook mode, in which every entry asks every node.
func RicartAgrawala() Algorithm {
	return ship(func(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) })
}

// TokenRing returns the code of package tokenring in textbook mode. A request ("want") travels backwards round the
// ring, and the token travels forwards. A token that no node wants travels on to its home node.
func TokenRing() Algorithm {
	return ship(func(cfg algo.Config) algo.Algorithm { return tokenring.New(cfg) })
}

const lockName = "x"

// A shipped adapts one of peerlock's own algorithms to the Node interface. In textbook mode the algorithms start no
// timers.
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
		// Neither paper has the messages that start a view, so they are delivered before the run begins.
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

// receive delivers a message. It advances the clock only as far as the highest request seen, which keeps the number of
// states low.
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
