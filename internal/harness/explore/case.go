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
	maxClaims   = 4 // maxClaims limits the claims of one script.
)

// An Algorithm is a lock algorithm, with the properties that are specific to it.
type Algorithm struct {
	New  func(algo.Config) algo.Algorithm
	Ring bool // Ring means that it serves in laps, and that a home may remember a name that another member caches.

	Home func(members []string, self int, name string) bool // If set, a name may always wait for its home.
}

// A Case says what the members a, b, c and d do. Sets of members are strings of those letters.
type Case struct {
	// Scripts holds each member's claims, in order: "lock", "read", "try" or "tryread". A claim is on
	// the name x unless ":y" follows, and may be cancelled if it ends in "?". So: "read lock:y?".
	Scripts  []string
	Cache    int
	Textbook string // Textbook lists the members in textbook mode.
	Ahead    string // Ahead lists the members whose clocks start far ahead.
	Swept    string // Swept lists the members that sweep. Each one makes a case many times larger.
	Patient  string // Patient lists the members whose timers fire only while no message is in flight. That makes a case smaller.
	Early    int    // Early is how many times in one run a patient member's timer may fire while messages are in flight.
	Dies     string // Dies lists the members that may stop at any moment. The others must be a quorum.

	// First and Second list the members of two views, in the order of the ring. By default there is one view, of all
	// members. A member that is dropped stops when any other member installs the second view.
	First, Second string
}

// A claim is one word of a script.
type claim struct {
	name        int // name is an index into lockNames.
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
