package wire

// A Hearing says whom one node hears.
type Hearing struct {
	Member
	Hears []uint64 // Hears has the incarnations that answer the node's pings.
}

// Size implements NodeMessage.
func (h Hearing) Size() int { return len(h.Name) + len(h.Addr) + 8*len(h.Hears) }
