//go:build unix

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWaitersMeasuresEveryKindOnMembersAndGuests(t *testing.T) {
	out := output(t, "-waiters=5", "-time=20ms", "waiters")
	for _, kind := range waitKinds {
		assert.Regexp(t, `\| `+kind.title+` +\| guest +\| 50\b`, out)
	}
	assert.Contains(t, out, "all know the next")
	assert.Regexp(t, `\| 1024 +\| 1023 +\| [1-9]`, out)
}
