package queries

import "slices"

// A Source gives a node's answers. It must not call the Client.
type Source interface {
	// Answer answers a question with at most limit items. The limit is at least 1.
	Answer(q Question, limit int) Answer
	// AnswerLater answers a question by calling reply, during the call or in a later step. It may leave the question unanswered.
	AnswerLater(q SlowQuestion, reply func(Answer))
	// Current returns the answer to a subscription. Its Version changes whenever its items do.
	Current(key string) Answer
}

// A Server answers the questions of all members.
//
// Its invariant is that after Flush each subscriber knows the current version of its key, unless the key is deferred.
type Server struct {
	driver Driver
	source Source
	local  *Client // local receives the answers to this node's own subscriptions.

	subscribers map[string]*subscriberList // subscribers is indexed by key, and lasts for one view.
	dirty       []string                   // dirty lists the keys that Flush must look at.
	deferred    []string                   // deferred lists the keys whose answers a link had no capacity for.
	frozen      bool
	installs    uint64 // installs counts the views, so that a slow answer stays within its own.
}

// Receive handles a request from a member of the view.
func (s *Server) Receive(from int, m Request) {
	switch m := m.(type) {
	case Ask:
		if slow, ok := m.Question.(SlowQuestion); ok {
			s.askSlowly(from, m.ID, slow)
		} else if limit := min(s.driver.SpareCapacity(from)-1, MaxItems); limit > 0 { // The End takes one message.
			s.send(from, m.ID, s.source.Answer(m.Question, limit))
		}
	case Subscribe:
		if s.subscribers[m.Key] == nil {
			s.subscribers[m.Key] = newSubscriberList()
		}
		s.subscribers[m.Key].add(&subscriber{subscriberID: subscriberID{from, m.ID}, known: m.Known})
		s.dirty = append(s.dirty, m.Key)
	case Unsubscribe:
		s.remove(m.Key, subscriberID{from, m.ID})
	}
}

func (s *Server) remove(key string, id subscriberID) {
	if l := s.subscribers[key]; l != nil {
		if l.remove(id); l.order.Len() == 0 {
			delete(s.subscribers, key)
		}
	}
}

// HasSubscribers reports whether any key has a subscriber.
func (s *Server) HasSubscribers() bool { return len(s.subscribers) > 0 }

// MarkDirty records that the answer about a key may have changed.
func (s *Server) MarkDirty(key string) {
	if s.subscribers[key] != nil {
		s.dirty = append(s.dirty, key)
	}
}

// Dirty reports whether Flush has work to do.
func (s *Server) Dirty() bool { return len(s.dirty) > 0 }

// Freeze stops all further answers to subscriptions, so that subscribers keep the answers that they have.
func (s *Server) Freeze() { s.frozen = true }

// Flush answers the subscribers whose keys have changed.
func (s *Server) Flush() {
	for i := 0; i < len(s.dirty) && !s.frozen; i++ { // An answer to this node appends its key again.
		s.publish(s.dirty[i])
	}
	if s.dirty = s.dirty[:0]; cap(s.dirty) > MaxItems {
		s.dirty = nil
	}
}

func (s *Server) publish(key string) {
	subscribers := s.subscribers[key]
	if subscribers == nil {
		return
	}
	a := s.source.Current(key)
	for _, sub := range subscribers.check(a.Version) {
		switch {
		case sub.member == s.local.self:
			s.local.receiveLocal(sub.id, a) // It subscribes again, which replaces sub.
		case s.driver.SpareCapacity(sub.member) > len(a.Items):
			s.remove(key, sub.subscriberID)
			s.send(sub.member, sub.id, a)
		default:
			s.publishLater(key)
		}
	}
}

func (s *Server) publishLater(key string) {
	if s.deferred = append(s.deferred, key); len(s.deferred) == 1 {
		s.driver.Timers().Start(retryTime(s.driver), func() {
			slices.Sort(s.deferred)
			for _, key := range slices.Compact(s.deferred) {
				if l := s.subscribers[key]; l != nil {
					l.version, s.dirty = 0, append(s.dirty, key)
				}
			}
			s.deferred = nil
		})
	}
}

func (s *Server) send(to int, id uint64, a Answer) {
	for _, item := range a.Items {
		s.driver.Send(to, Part{ID: id, Item: item})
	}
	s.driver.Send(to, End{ID: id, Truncated: a.Truncated, Version: a.Version, Parties: a.Parties})
}
