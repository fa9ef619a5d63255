package history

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
	enter := func(limit int, from, until time.Duration, fence int64) Hold {
		return Hold{Name: "x", Limit: limit, Fence: fence, From: from, Until: until}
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

		"a full semaphore":        {[]Hold{enter(2, 1, 9, 2), enter(2, 2, 3, 1), enter(2, 4, 5, 3)}, ""},
		"a semaphore and a lock":  {[]Hold{write(1, 4, 2), enter(1, 2, 3, 1)}, ""},
		"a raised limit":          {[]Hold{enter(3, 1, 9, 1), enter(3, 2, 9, 2), enter(1, 3, 9, 3)}, ""},
		"one too many":            {[]Hold{enter(2, 1, 9, 1), enter(2, 2, 9, 2), enter(2, 3, 3, 3)}, "3 holders in 2 places"},
		"above the largest limit": {[]Hold{enter(1, 1, 9, 1), enter(2, 2, 9, 2), enter(2, 3, 9, 3)}, "3 holders in 2 places"},
		"above a smaller limit":   {[]Hold{enter(9, 1, 9, 1), enter(2, 2, 9, 2), enter(2, 3, 9, 3), enter(2, 4, 9, 4)}, "3 holders in 2 places"},
		"two in the only place":   {[]Hold{enter(1, 1, 3, 1), enter(1, 2, 4, 2)}, "overlap"},
		"the only place's fence":  {[]Hold{enter(1, 1, 2, 2), enter(1, 3, 4, 1)}, "did not rise"},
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

func TestARecorderAsksEarlierHoldsAtEachGrant(t *testing.T) {
	var r Recorder
	var fence int64
	grant := func(h Hold, valid bool) (extend func()) {
		fence++
		h.Fence = fence
		return r.Grant(h, func() bool { return valid })
	}
	writer, reader, place := Hold{Name: "x"}, Hold{Name: "x", Shared: true}, Hold{Name: "x", Limit: 2}

	grant(writer, false)
	grant(reader, true)
	grant(reader, true)
	grant(place, true)
	grant(place, true)
	good := r.Take()
	assert.Len(t, good, 5)
	assert.NoError(t, Check(good))

	grant(reader, true)
	grant(reader, false)
	grant(writer, false)
	assert.ErrorContains(t, Check(r.Take()), "overlap")

	for range 3 {
		grant(place, true)
	}
	assert.ErrorContains(t, Check(r.Take()), "3 holders")

	extend := grant(writer, false)
	grant(writer, false)
	extend()
	assert.ErrorContains(t, Check(r.Take()), "overlap")
}
