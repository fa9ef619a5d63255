package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCheck(t *testing.T) {
	write := func(from, until time.Duration, fence int64) Hold {
		return Hold{Name: "x", Fence: fence, From: from, Until: until}
	}
	read := func(from, until time.Duration, fence int64) Hold {
		return Hold{Name: "x", Shared: true, Fence: fence, From: from, Until: until}
	}
	for name, c := range map[string]struct {
		history []Hold
		want    string
	}{
		"writers in turn":         {[]Hold{write(1, 2, 1), write(3, 4, 2)}, ""},
		"readers together":        {[]Hold{write(1, 2, 1), read(3, 6, 3), read(4, 5, 2), write(7, 8, 4)}, ""},
		"different names":         {[]Hold{write(1, 4, 2), {Name: "y", Fence: 1, From: 2, Until: 3}}, ""},
		"writers overlap":         {[]Hold{write(1, 3, 1), write(2, 4, 2)}, "overlap"},
		"an instant within":       {[]Hold{write(1, 3, 1), write(2, 2, 2)}, "overlap"},
		"reader within a writer":  {[]Hold{write(1, 4, 1), read(2, 3, 2)}, "overlap"},
		"writer in a long reader": {[]Hold{read(1, 9, 1), read(2, 3, 2), write(4, 5, 3)}, "overlap"},
		"a fence falls":           {[]Hold{write(1, 2, 2), write(3, 4, 1)}, "did not rise"},
		"a fence repeats":         {[]Hold{write(1, 2, 1), write(3, 4, 1)}, "did not rise"},
		"reader below a writer":   {[]Hold{write(1, 2, 5), read(3, 4, 6), read(5, 6, 4)}, "did not rise"},
		"writer below a reader":   {[]Hold{read(1, 2, 5), read(3, 4, 2), write(5, 6, 4)}, "did not rise"},
		"no fence":                {[]Hold{write(1, 2, 0)}, "not positive"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				if err := Check(c.history); c.want == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, c.want)
				}
				slices.Reverse(c.history)
			}
		})
	}
}
