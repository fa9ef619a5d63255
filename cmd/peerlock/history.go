package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// maxHistorySize bounds a member's answer. A full history takes about a quarter of it.
const maxHistorySize = 16 << 20

// A historyReport is what the verb history prints.
type historyReport struct {
	Events []mutex.Event `json:"events"`
	Silent []string      `json:"silent,omitempty"` // Silent names the members that did not answer.
	Alone  bool          `json:"alone,omitempty"`  // Alone says that the node is in no cluster, and could ask nobody.
}

func historyVerb() *cobra.Command {
	c := client{preferReady: true}
	verb := &cobra.Command{
		Use:   "history [PREFIX]",
		Short: "List who led, what ran, and what was lost",
		Long: `History lists the cluster's recent notable events, oldest first: the holds of leaders,
of Once and of run, holds and waits of a second or more, losses and evictions. With no
PREFIX, it also lists the members that joined and left.

The members keep the history in memory, so it is no audit log. It says how far back it
reaches. The exit code is 69 if a member did not answer, so that it may be incomplete.`,
		Example: `  peerlock history --since 12h
  peerlock history nightly/
  peerlock history --json | jq '.events[] | select(.kind == "lost")'`,
		Args: cobra.MaximumNArgs(1),
	}
	within := verb.Flags().Duration("since", 0, "go back only this far, as in 90m or 12h (default: as far as possible)")
	asJSON := jsonFlag(verb)
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, args []string) error {
		prefix, since := strings.Join(args, ""), time.Time{}
		switch {
		case *within < 0:
			return failf(exitUsage, "--since is %v: give the time to go back, as in 12h", *within)
		case len(prefix) > wire.MaxLockName:
			return failf(exitUsage, "the prefix has %d bytes, and no name has more than %d", len(prefix), wire.MaxLockName)
		case *within > 0:
			since = time.Now().Add(-*within)
		}
		if err := c.dial(verb.Context()); err != nil {
			return err
		}
		defer c.close()
		h, err := c.history(verb.Context(), prefix, since)
		if err != nil {
			return err
		}
		if err := report(verb, *asJSON, h, func(w io.Writer) { printHistory(w, h) }); err != nil || len(h.Silent) == 0 && !h.Alone {
			return err
		}
		return exitWith(exitUnavailable)
	}
	return verb
}

func (c *client) history(ctx context.Context, prefix string, since time.Time) (historyReport, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request := &admin.HistoryRequest{Prefix: []byte(prefix), Within: int64(time.Since(since))}
	response, err := c.History(ctx, request, grpc.MaxCallRecvMsgSize(maxHistorySize))
	if err != nil {
		return historyReport{}, c.explain(err)
	}
	h, now := historyReport{Events: []mutex.Event{}, Silent: texts(response.GetSilent()), Alone: response.GetAlone()}, time.Now()
	for _, in := range response.GetEvents() {
		e := mutex.Event{
			Kind: mutex.EventKind(in.GetKind()), Name: string(in.GetName()), Note: string(in.GetNote()), Node: string(in.GetNode()),
			Host: string(in.GetHost()), Call: in.GetCall(), Behind: string(in.GetBehind()), Fence: in.GetFence(), Ongoing: in.GetOngoing(),
			At: now.Add(-time.Duration(in.GetAge())), Waited: time.Duration(in.GetWaited()), Held: time.Duration(in.GetHeld()),
		}
		if in.GetReason() != "" {
			e.Err = &mutex.LostError{Name: e.Name, Reason: mutex.LossReason(in.GetReason())}
		} else if in.GetError() != "" {
			e.Err = errors.New(in.GetError())
		}
		h.Events = append(h.Events, e)
	}
	return h, nil
}

func printHistory(w io.Writer, h historyReport) {
	const layout = time.DateTime + ".000"
	table, rows, reach := newTable(w), 0, ""
	for _, e := range h.Events {
		if e.Kind == mutex.Horizon {
			reach = fmt.Sprintf("The history is complete since %s: %s.\n", e.At.Format(time.DateTime+" MST"), printable(e.Note))
			continue
		}
		if rows++; rows == 1 {
			fmt.Fprintf(table, "TIME (%s)\tEVENT\tLOCK\tNODE\tCALL\tFENCE\tDETAIL\tNOTE\n", e.At.Format("MST"))
		}
		name, fence := "-", "-"
		if e.Name != "" {
			name = shown(e.Name)
		}
		if e.Fence != 0 {
			fence = fmt.Sprint(e.Fence)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", e.At.Format(layout), shown(e.Kind.String()), name,
			claimant(mutex.Claim{Node: e.Node, Host: e.Host}), cmp.Or(printable(e.Call), "-"), fence, cmp.Or(eventDetail(e), "-"), cmp.Or(printable(e.Note), "-"))
	}
	if table.Flush(); rows == 0 {
		fmt.Fprintln(w, "No notable event is known.")
	}
	fmt.Fprint(w, reach)
	if len(h.Silent) > 0 {
		fmt.Fprintf(w, "No answer from %s, whose latest events may be missing; 'peerlock status' says why.\n", shownAll(h.Silent))
	}
	if h.Alone {
		fmt.Fprintln(w, "This node is in no cluster, so this is only what it remembers; 'peerlock status' says why.")
	}
}

func eventDetail(e mutex.Event) string {
	var parts []string
	if lost, ok := errors.AsType[*mutex.LostError](e.Err); ok {
		parts = append(parts, shown(lost.Reason.String()))
	} else if e.Err != nil {
		parts = append(parts, printable(e.Err.Error()))
	}
	if began := e.Kind == mutex.Granted || e.Kind == mutex.Failed; began && e.Behind != "" {
		parts = append(parts, fmt.Sprintf("waited %s behind %s", roundDuration(e.Waited), shown(e.Behind)))
	} else if began && e.Waited > 0 {
		parts = append(parts, "waited "+roundDuration(e.Waited))
	}
	if e.Ongoing {
		parts = append(parts, "still held after "+roundDuration(e.Held))
	} else if e.Kind == mutex.Released || e.Kind == mutex.Lost {
		parts = append(parts, "held "+roundDuration(e.Held))
	}
	return strings.Join(parts, ", ")
}
