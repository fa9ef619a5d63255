package queries

// A SlowQuestion is a question whose answer may take the Source several steps.
type SlowQuestion interface {
	Question
	Slow()
}

// askSlowly passes a question to the Source, and sends the answer when it comes. An answer that comes in a later view is
// dropped, because its question has been asked again.
func (s *Server) askSlowly(from int, id uint64, q SlowQuestion) {
	view := s.installs
	s.source.AnswerLater(q, func(a Answer) {
		if view != s.installs {
			return
		}
		if limit := min(s.driver.SpareCapacity(from)-1, MaxItems); limit > 0 { // The End takes one message.
			if len(a.Items) > limit {
				a.Items, a.Truncated = a.Items[:limit], true
			}
			s.send(from, id, a)
		}
	})
}
