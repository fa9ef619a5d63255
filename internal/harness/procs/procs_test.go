//go:build linux || darwin

package procs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMain(m *testing.M) { Main(m) }

func TestALeakOfAnyKindIsNotFlat(t *testing.T) {
	start := Usage{2000, 50, 20, 0}
	assert.True(t, Usage{2100, 52, 19, 0}.FlatSince(start))
	assert.False(t, Usage{4000, 50, 20, 0}.FlatSince(start))
	assert.True(t, Usage{4000, 50, 20, 8000}.FlatSince(start))
	assert.False(t, Usage{5000, 50, 20, 8000}.FlatSince(start))
	assert.False(t, Usage{2000, 70, 20, 0}.FlatSince(start))
	assert.False(t, Usage{2000, 50, 25, 0}.FlatSince(start))
}
