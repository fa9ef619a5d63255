package wire

// A Purpose says for which call a lock is taken, where the kind of lock does not show that. The numbers are part of the
// wire format.
type Purpose uint8

// The purposes of a lock.
const (
	ForLock Purpose = iota
	ForShare
	ForLead
	ForRun
	ForOnce
)

// String returns the name of the call, or "" for a plain lock.
func (p Purpose) String() string {
	return [...]string{ForLock: "", ForShare: "Share", ForLead: "Lead", ForRun: "run", ForOnce: "Once"}[p]
}

// Notable reports whether the history keeps every hold with this purpose, however short.
func (p Purpose) Notable() bool { return p >= ForLead }

// Lasting reports whether a hold with this purpose is meant to last while others wait for it.
func (p Purpose) Lasting() bool { return p == ForShare || p == ForLead }
