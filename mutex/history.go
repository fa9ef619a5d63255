package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// An IncompleteError comes with the events of [Node.History] when some members did not answer. Their latest events may be
// missing, and their holds may have ended.
type IncompleteError struct {
	Silent []string // Silent names those members.
}

func (e *IncompleteError) Error() string {
	return fmt.Sprintf("the history may be incomplete: no answer from %q", e.Silent)
}

// History returns the cluster's recent notable events for the names with a prefix, oldest first. It begins at since, but
// includes the grant of each hold that lasted into that time. These are notable:
//
//   - every hold of [Node.Lead], of [Node.Once] and of the command "peerlock run"
//   - every hold and every wait of a second or more
//   - every loss, eviction and deadlock
//   - every member that joins or leaves, if prefix is empty
//
// All members keep the same events in memory, so an event outlives its node, and a rolling restart. They keep up to 4,096
// holds, waits and changes. They first drop the oldest of whichever sort there is most of. An event of the kind [Horizon]
// says how far back the history is complete, unless it is complete back to since.
//
// History waits up to a second for the members. If some do not answer, it returns the events that it has, and an
// [IncompleteError]. On a node that is in no cluster, it returns the events that it has, and an error that matches
// [ErrNoQuorum].
//
// The history is no audit log. It is lost when all members stop at once, and a node that dies may take its last events
// with it.
func (n *Node) History(ctx context.Context, prefix string, since time.Time) ([]Event, error) {
	if len(prefix) > wire.MaxLockName {
		return nil, nodeError(fmt.Errorf("the prefix has %d bytes: shorten it to %d, which no name exceeds", len(prefix), wire.MaxLockName))
	}
	report, age, err := n.d.History(ctx, history.Filter{Prefix: prefix, Within: min(max(time.Since(since), 0), wire.Never/8)})
	if err == nil && len(report.Silent) > 0 {
		err = &IncompleteError{Silent: report.Silent}
	}
	if report.History == nil {
		return nil, nodeError(err)
	}
	return eventsOf(report.History, time.Now().Round(0).Add(-age), since), nodeError(err)
}

// eventsOf converts a result that was made at the time now.
func eventsOf(result *history.Result, now, since time.Time) []Event {
	events := []Event{}
	horizon := Event{Kind: Horizon, At: now.Add(-result.Began), Note: "the members remember nothing earlier"}
	if result.Thinned < result.Began {
		horizon.At, horizon.Note = now.Add(-result.Thinned), "some earlier events were left out, to bound the memory"
	}
	if horizon.At.After(since) {
		events = append(events, horizon)
	}
	// The sort below keeps this order among events of the same time: a hold's end precedes the next holder's grant.
	records := slices.SortedStableFunc(slices.Values(result.Records), func(a, b history.Record) int {
		return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(b.Type, a.Type), cmp.Compare(a.ID, b.ID))
	})
	for _, r := range records {
		if r.Stage == history.Open || !now.Add(r.Held-r.Age).Before(since) {
			events = appendRecord(events, r, now)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

var waitErrors = map[history.Failure]error{
	history.GaveUp: errors.New("the caller stopped waiting"), history.Refused: ErrLocked, history.NoQuorum: ErrNoQuorum,
	history.Deadlock: ErrDeadlock, history.Closed: ErrClosed, history.Denied: errors.New("the call was denied"),
}

func appendRecord(events []Event, r history.Record, now time.Time) []Event {
	e := Event{Name: r.Name, Note: r.Note, Node: r.Node, Host: r.Host, Call: r.Purpose.String(), Behind: r.Behind, At: now.Add(-r.Age), Waited: r.Waited}
	switch r.Type {
	case history.Join:
		e.Kind = Joined
	case history.Leave:
		e.Kind = Left
	case history.Wait:
		e.Kind, e.Err = Failed, waitErrors[r.Failure]
	case history.Hold:
		if e.Kind, e.Fence = Granted, int64(r.ID); r.Stage == history.Open {
			e.Ongoing, e.Held = true, r.Held
			break
		}
		events = append(events, e)
		if e.Kind, e.At, e.Held = Released, e.At.Add(r.Held), r.Held; r.Reason != wire.NotLost {
			e.Kind, e.Err = Lost, &LostError{Name: r.Name, Reason: LossReason(r.Reason.String())}
		}
	}
	return append(events, e)
}

// serveHistory answers the command. It is of most use when the cluster is down, so a lack of quorum is no error.
func (n *Node) serveHistory(ctx context.Context, request *admin.HistoryRequest) (*admin.HistoryResponse, error) {
	events, err := n.History(ctx, string(request.GetPrefix()), time.Now().Add(-time.Duration(request.GetWithin())))
	if events == nil {
		return nil, err
	}
	response, now := &admin.HistoryResponse{Alone: errors.Is(err, ErrNoQuorum)}, time.Now()
	if incomplete, ok := errors.AsType[*IncompleteError](err); ok {
		response.Silent = codec.AsBytes(incomplete.Silent)
	}
	for _, e := range events {
		out := &admin.Event{
			Kind: e.Kind.String(), Name: []byte(e.Name), Note: []byte(e.Note), Node: []byte(e.Node), Host: []byte(e.Host), Call: e.Call,
			Behind: []byte(e.Behind), Fence: e.Fence, Age: int64(now.Sub(e.At)), Waited: int64(e.Waited), Held: int64(e.Held), Ongoing: e.Ongoing,
		}
		if lost, ok := errors.AsType[*LostError](e.Err); ok {
			out.Reason = lost.Reason.String()
		} else if e.Err != nil {
			out.Error = e.Err.Error()
		}
		response.Events = append(response.Events, out)
	}
	return response, nil
}
