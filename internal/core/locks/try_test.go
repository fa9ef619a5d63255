package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var tryRead = Spec{Name: "a", Shared: true, Try: true}

func TestAReadersTryIsRefusedOnlyByAWriterOrAWindow(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		readers := []*call{x.start(Spec{Name: "a", Shared: true}), x.start(tryRead), x.start(tryRead), y.start(tryRead), y.start(tryRead)}
		c.deliver()
		are(t, Held, readers...)
		sent := c.messages
		readers = append(readers, x.request(tryRead))
		require.Equal(t, sent, c.messages, "a try that joins local readers sends a message")

		writer := z.lock("a")
		are(t, Refused, x.request(tryRead), y.request(tryRead), z.request(tryRead))
		for _, r := range readers {
			require.Equal(t, Held, r.release())
		}
		are(t, Held, writer)
		are(t, Refused, x.request(tryRead), z.request(tryRead))
		writer.release()

		x.request(Spec{Name: "a", Try: true, Window: time.Minute}).release()
		are(t, Refused, x.request(tryRead), y.request(tryRead))
		are(t, Waiting, y.read("a"))
		are(t, Refused, y.request(tryRead))
	})
}

func TestAReadersTryDoesNotWaitBehindAReaderThatWaits(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		writer, reader := y.lock("a"), x.read("a")
		are(t, Refused, x.request(tryRead))
		writer.release()
		are(t, Held, reader)
		require.Empty(t, x.readTries.probing)
	})
}

func TestAReadersTryAsksAgainForAWriter(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		y.lock("a")
		x.read("a")
		y.stalled = true
		try := x.request(tryRead)
		c.changeView(c.nodes...) // The probe is lost with its view.
		y.stalled = false
		c.run(lease / 100)
		are(t, Refused, try)
	})
}

func TestATryForSeveralNamesKeepsNoneIfOneIsTaken(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		holder, all := y.lock("b"), Spec{Names: []string{"c", "b", "a"}, Try: true}
		for _, n := range []*node{x, y} {
			try := n.request(all)
			are(t, Refused, try)
			require.Equal(t, "b", try.Awaited())
			require.Equal(t, Held, z.try("a").release())
		}
		require.False(t, holder.Wanted())
		holder.release()
		are(t, Held, x.request(all))
	})
}

func TestTriesFillASemaphoreAndAreThenRefused(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		var tries []*call
		try := Spec{Name: "s", Limit: 5, Try: true}
		for i := range 12 {
			tries = append(tries, c.nodes[i%3].start(try))
		}
		c.deliver()
		holders := having(Held, tries)
		require.Len(t, holders, 5)
		require.Len(t, having(Refused, tries), 7)
		for _, h := range holders {
			require.False(t, h.Wanted())
		}

		waiter := x.enter("s", 5)
		are(t, Refused, x.request(try), y.request(try))
		holders[0].end()
		late := holders[0].node.request(try)
		are(t, Held, waiter)
		are(t, Refused, late)
		holders[1].release()
		are(t, Held, y.request(try))
	})
}

func TestAReportOfObstaclesHasOneEntryHoweverManyHoldAndWait(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		reader, slot := y.read("a"), y.enter("a", 40)
		for i := range 39 {
			c.nodes[i%3].read("a")
			c.nodes[i%3].enter("a", 40)
		}
		for range 40 {
			z.lock("a")
			z.enter("a", 40)
		}
		for scope, oldest := range map[Scope]*call{LockObstacles: reader, SemaphoreObstacles: slot} {
			q, sent := &Query{Scope: scope}, c.messages
			x.do(func() { x.Inspect(q, "a", time.Second) })
			c.deliver()
			require.Equal(t, 6, c.messages-sent)
			require.Len(t, q.Report().Entries, 1)
			require.Equal(t, oldest.Fence(), q.Report().Entries[0].Fence)
			require.Equal(t, "y", q.Report().Entries[0].Node)
			require.Equal(t, 39, q.Report().Others)
		}
	})
}
