package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/mutex"
)

// Run sets these environment variables for its command.
const (
	lockVariable  = "PEERLOCK_LOCK"
	fenceVariable = "PEERLOCK_FENCE"
	outerVariable = "PEERLOCK_OUTER" // outerVariable lists the ids of the holds that enclose this one.
)

// enclosingHolds has an id for each hold of run within which this process was started. An id counts only while the
// cluster lists its hold, because it may come from another cluster, or the hold may have ended.
type enclosingHolds []string

func inheritedHolds() enclosingHolds {
	n := enclosingHolds(strings.Fields(os.Getenv(outerVariable)))
	if name := os.Getenv(lockVariable); name != "" {
		n = append(n, holdIDPrefix(name)+os.Getenv(fenceVariable))
	}
	return n
}

// holdIDPrefix returns the start of the id of any hold of a name. The rest of the id is the hold's fence.
func holdIDPrefix(name string) string {
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x:", digest[:8])
}

func (n enclosingHolds) mentions(name string) bool {
	return slices.ContainsFunc(n, func(id string) bool { return strings.HasPrefix(id, holdIDPrefix(name)) })
}

// count returns how many of the holders enclose this process.
func (n enclosingHolds) count(holders []mutex.Claim) (count int) {
	ids := slices.Clone(n)
	for _, c := range holders {
		if i := slices.Index(ids, fmt.Sprint(holdIDPrefix(c.Name), c.Fence)); i >= 0 && c.State == "held" {
			ids = slices.Delete(ids, i, i+1)
			count++
		}
	}
	return count
}

// environment returns the environment for a command that runs within one more hold.
func (n enclosingHolds) environment(name string, fence int64) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return key == lockVariable || key == fenceVariable || key == outerVariable
	})
	if len(n) > 0 {
		env = append(env, outerVariable+"="+strings.Join(n, " "))
	}
	return append(env, lockVariable+"="+name, fmt.Sprint(fenceVariable, "=", fence))
}
