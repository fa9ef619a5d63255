package queries

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The test spoils the version that each checked subscriber knows, so a check that looked at one again would return it.
func TestACheckLooksOnlyAtNewSubscribersUntilTheVersionChanges(t *testing.T) {
	l := newSubscriberList()
	var all []*subscriber
	for id := range uint64(100) {
		sub := &subscriber{subscriberID: subscriberID{member: 1, id: id}, known: id % 2}
		l.add(sub)
		if due := l.check(1); sub.known == 1 {
			require.Empty(t, due)
		} else {
			require.Equal(t, []*subscriber{sub}, due)
		}
		sub.known, all = 0, append(all, sub)
	}
	l.remove(all[0].subscriberID)
	require.Equal(t, all[1:], l.check(2))
}
