package clients

// An idSet has the ids that have been issued and not used (C1). Forgetting one is always safe: its client is refused, and
// asks for another.
type idSet struct {
	unused map[string]bool
	issued []string // issued has the latest MaxUnusedIDs ids, used or not, oldest first.
}

func (s *idSet) add(id string) {
	if len(s.issued) == MaxUnusedIDs {
		delete(s.unused, s.issued[0])
		s.issued = s.issued[1:]
	}
	s.unused[id], s.issued = true, append(s.issued, id)
}
