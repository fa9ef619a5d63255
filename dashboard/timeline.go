package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// These limits bound a timeline. It keeps the newest holds and changes.
const (
	maxRows    = 24
	maxBars    = 100 // maxBars limits the holds of one row.
	maxChanges = 100
)

// A history is the cluster's events for all names, so that every search can share it.
type history struct {
	from, to time.Time
	events   []mutex.Event
	problem  string // problem says why events may be missing.
}

// A timeline is what the page shows of the past. Its texts are escaped. page/types.d.ts declares its JSON.
type timeline struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Rows    []*row    `json:"rows"`
	Names   int       `json:"names"` // Names counts the rows, with those that are left out.
	Changes []change  `json:"changes"`
	Horizon *change   `json:"horizon"` // Horizon says from when the history is complete, and why not from earlier.
	Problem string    `json:"problem"`
}

// A row has the holds of one name.
type row struct {
	Name  string `json:"name"`
	Call  string `json:"call"`
	Bars  []bar  `json:"bars"`
	Holds int    `json:"holds"` // Holds counts the bars, with those that are left out.

	hasLoss bool
	latest  time.Time
}

// A bar is one hold.
type bar struct {
	Node    string    `json:"node"`
	Note    string    `json:"note"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Ongoing bool      `json:"ongoing"`
	Loss    string    `json:"loss"` // Loss says why the hold was lost, if it was.
}

// A change is an event that is about no name.
type change struct {
	At   time.Time `json:"at"`
	Kind string    `json:"kind"`
	Node string    `json:"node"`
	Note string    `json:"note"`
}

func readHistory(ctx context.Context, node *mutex.Node, span time.Duration) (*history, error) {
	from := time.Now().Add(-span)
	events, err := node.History(ctx, "", from)
	h := &history{from: from, to: time.Now(), events: events}
	if _, incomplete := errors.AsType[*mutex.IncompleteError](err); err != nil && !incomplete && len(events) == 0 {
		return nil, err
	} else if err != nil {
		h.problem = strings.TrimPrefix(err.Error(), "peerlock: ")
	}
	return h, nil
}

// timeline returns the holds of the names with a prefix, and all changes of membership.
func (h *history) timeline(prefix string) *timeline {
	t := &timeline{From: h.from, To: h.to, Problem: escape(h.problem)}
	rows := map[string]*row{}
	for _, e := range slices.Backward(h.events) {
		isHold := e.Kind == mutex.Released || e.Kind == mutex.Lost || e.Kind == mutex.Granted && e.Ongoing
		switch {
		case e.Kind == mutex.Horizon:
			t.Horizon = new(changeOf(e))
		case (e.Kind == mutex.Joined || e.Kind == mutex.Left) && len(t.Changes) < maxChanges:
			t.Changes = append(t.Changes, changeOf(e))
		case isHold && isShown(e, prefix):
			if rows[e.Name] == nil {
				rows[e.Name] = &row{Name: escape(e.Name), Call: e.Call}
				t.Rows = append(t.Rows, rows[e.Name])
			}
			rows[e.Name].add(e, h.to)
		}
	}
	slices.SortFunc(t.Rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), b.latest.Compare(a.latest), cmp.Compare(a.Name, b.Name))
	})
	t.Names, t.Rows = len(t.Rows), t.Rows[:min(len(t.Rows), maxRows)]
	return t
}

// isShown reports whether a search shows the holds of an event's name. The parts of a share are many, so only a search
// within the share shows them. The lock through which its callers find each other is never shown.
func isShown(e mutex.Event, prefix string) bool {
	isHiddenPart := e.Call == "Share" && len(prefix) <= strings.LastIndexByte(e.Name, '/')
	return strings.HasPrefix(e.Name, prefix) && !isHiddenPart && !strings.HasSuffix(e.Name, "/sharers")
}

func changeOf(e mutex.Event) change {
	return change{At: e.At, Kind: e.Kind.String(), Node: escape(e.Node), Note: escape(e.Note)}
}

// add adds the hold that an event ends, or that it begins if the hold goes on.
func (r *row) add(e mutex.Event, now time.Time) {
	b := bar{From: e.At.Add(-e.Held), To: e.At, Ongoing: e.Ongoing}
	if e.Ongoing {
		b.From, b.To = e.At, now
	}
	if lost, ok := errors.AsType[*mutex.LostError](e.Err); ok {
		b.Loss, r.hasLoss = lost.Reason.String(), true
	}
	if b.To.After(r.latest) {
		r.latest = b.To
	}
	if r.Holds++; len(r.Bars) < maxBars {
		b.Node, b.Note = escape(e.Node), escape(e.Note)
		r.Bars = append(r.Bars, b)
	}
}

// rank decides which rows are kept: leaders first, then jobs, then names whose holds were lost.
func (r *row) rank() int {
	switch {
	case r.Call == "Lead":
		return 0
	case r.Call == "Once" || r.Call == "run":
		return 1
	case r.hasLoss:
		return 2
	}
	return 3
}
