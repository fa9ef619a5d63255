package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/mutex"
)

// What run tells its command through the environment.
const (
	lockVariable  = "PEERLOCK_LOCK"
	fenceVariable = "PEERLOCK_FENCE"
	outerVariable = "PEERLOCK_OUTER" // The marks of the holds further out.
)

// A nest has a mark for each hold within which this process was started. A mark counts only while
// the cluster lists its hold: it may be from another cluster, or have outlived the hold.
type nest []string

func inheritedNest() nest {
	n := nest(strings.Fields(os.Getenv(outerVariable)))
	if name := os.Getenv(lockVariable); name != "" {
		n = append(n, markOf(name)+os.Getenv(fenceVariable))
	}
	return n
}

// markOf begins the mark of any hold of a name. The fence completes it.
func markOf(name string) string {
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x:", digest[:8])
}

func (n nest) mentions(name string) bool {
	return slices.ContainsFunc(n, func(mark string) bool { return strings.HasPrefix(mark, markOf(name)) })
}

// count returns how many of the holders are round this process.
func (n nest) count(holders []mutex.Claim) (count int) {
	marks := slices.Clone(n)
	for _, c := range holders {
		if i := slices.Index(marks, fmt.Sprint(markOf(c.Name), c.Fence)); i >= 0 && c.State == "held" {
			marks = slices.Delete(marks, i, i+1)
			count++
		}
	}
	return count
}

// environment returns that of a command that runs within one more hold.
func (n nest) environment(name string, fence int64) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return key == lockVariable || key == fenceVariable || key == outerVariable
	})
	if len(n) > 0 {
		env = append(env, outerVariable+"="+strings.Join(n, " "))
	}
	return append(env, lockVariable+"="+name, fmt.Sprint(fenceVariable, "=", fence))
}
