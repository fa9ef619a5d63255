package explore

import (
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
)

const (
	memberNames = "abcd"
	lockNames   = "xy"
	maxMembers  = len(memberNames)
	maxClaims   = 4 // In one script.
)

// An Algorithm is a lock algorithm and the promises that are its own.
type Algorithm struct {
	New  func(algo.Config) algo.Algorithm
	Ring bool // It serves in laps, and a home may remember a name that another member caches.

	Home func(members []string, self int, name string) bool // If set, a name may always wait for its home.
}

// A Case says what the members a, b, c and d do. Sets of members are strings of those letters.
type Case struct {
	// Scripts holds each member's claims, in order: "lock", "read", "try" or "tryread". A claim is on
	// the name x unless ":y" follows, and may be cancelled if it ends in "?". So: "read lock:y?".
	Scripts  []string
	Cache    int
	Textbook string // The members in textbook mode.
	Ahead    string // The members whose clocks start far ahead.
	Swept    string // The only members that sweep, since each makes a case many times larger.
	Patient  string // The members whose timers run out only while no message is in flight, which makes a case smaller.
	Early    int    // How often in one history the timer of a patient member may run out at any moment even so.
	Dies     string // The members that may fall silent at any moment. The others must be a quorum.

	// The members of two views, in the order of the ring. By default there is one view, of everybody. A
	// member that is dropped stops when the first of the others installs the second view.
	First, Second string
}

// A claim is one word of a script.
type claim struct {
	name        int // In lockNames.
	mode        algo.Mode
	try, cancel bool
}

func (c claim) conflicts(d claim) bool { return c.name == d.name && c.mode.Conflicts(d.mode) }

func (c claim) lockName() string { return lockNames[c.name : c.name+1] }

var verbs = map[string]claim{
	"lock":    {mode: algo.Exclusive},
	"read":    {mode: algo.Shared},
	"try":     {mode: algo.Exclusive, try: true},
	"tryread": {mode: algo.Shared, try: true},
}

func parse(scripts []string) (claims [maxMembers][]claim, err error) {
	if len(scripts) > maxMembers {
		return claims, fmt.Errorf("%d scripts: the limit is %d", len(scripts), maxMembers)
	}
	for i, script := range scripts {
		for word := range strings.FieldsSeq(script) {
			verb, cancel := strings.CutSuffix(word, "?")
			verb, other := strings.CutSuffix(verb, ":y")
			c, ok := verbs[verb]
			if !ok || len(claims[i]) == maxClaims {
				return claims, fmt.Errorf("script %q: want at most %d of lock, read, try and tryread", script, maxClaims)
			}
			if c.cancel = cancel; other {
				c.name = 1
			}
			claims[i] = append(claims[i], c)
		}
	}
	return claims, nil
}

func has(members string, i int) bool { return strings.IndexByte(members, memberNames[i]) >= 0 }
