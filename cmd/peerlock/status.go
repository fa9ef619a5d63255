package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/mutex"
)

func statusVerb() *cobra.Command {
	var c client
	verb := &cobra.Command{
		Use:   "status",
		Short: "Say whether a node is healthy, and if not, why",
		Long: `Status describes one node and its peers. It exits with 1 if that node cannot grant.
With --can-lose N, it also exits with 1 unless N more members may die with locking going on.`,
		Example: `  peerlock status
  peerlock status --can-lose 1 && sudo reboot
  peerlock status --addr billing-0:7946 --json | jq .members`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(verb)
	canLose := verb.Flags().Uint("can-lose", 0, "fail unless the cluster can lose `N` more members, whichever they are")
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, _ []string) error {
		s, err := c.dialForStatus(verb.Context())
		if err != nil {
			return err
		}
		defer c.close()
		if err := report(verb, *asJSON, s, func(w io.Writer) { printStatus(w, s) }); err != nil {
			return err
		}
		switch {
		case !s.Ready:
			return exitWith(exitFailure)
		case uint(s.CanLose) < *canLose:
			return failf(exitFailure, "the cluster can lose %s, and --can-lose asks for %d; restore or add members first", moreMembers(s.CanLose), *canLose)
		}
		return nil
	}
	return verb
}

func printStatus(w io.Writer, s mutex.Status) {
	health := "can grant"
	if !s.Ready {
		health = "cannot grant: " + printable(s.Why)
	}
	fmt.Fprintf(w, "Node %s at %s %s.\n", shown(s.Name), shown(s.Addr), health)
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "Warning: %s\n", printable(warning))
	}
	fmt.Fprintln(w)

	table := newTable(w)
	if len(s.Members) == 0 {
		fmt.Fprintln(table, "view\tnone")
	} else {
		fmt.Fprintf(table, "view\t%d: %s\n", s.Epoch, shownAll(s.Members))
		fmt.Fprintf(table, "can lose\t%s\n", moreMembers(s.CanLose))
		fmt.Fprintf(table, "tiebreaker\t%s\n", shown(s.Tiebreaker))
		fmt.Fprintf(table, "algorithm\t%s\n", s.Algorithm)
		fmt.Fprintf(table, "lease\t%s, with %s certain\n", s.Lease, roundDuration(s.Remaining))
	}
	if len(s.Missing) > 0 {
		fmt.Fprintf(table, "missing\t%s\n", shownAll(s.Missing))
	}
	fmt.Fprintf(table, "locks\t%d held, %d waiting; %d granted and %d lost so far\n", s.Stats.Held, s.Stats.Waiting, s.Stats.Waits.Count, s.Stats.Losses)
	if s.Stats.Guests > 0 {
		fmt.Fprintf(table, "guests\t%d\n", s.Stats.Guests)
	}
	if len(s.Peers) > 0 {
		fmt.Fprintln(table, "\nPEER\tADDRESS\tMEMBER\tROUND TRIP\tHEALTH")
	}
	for _, p := range s.Peers {
		name, member, trip := "-", "no", "-"
		if p.Name != "" {
			name = shown(p.Name)
		}
		if p.Member {
			member = "yes"
		}
		if p.Heard {
			trip = roundDuration(p.RoundTrip)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, shown(p.Addr), member, trip, peerHealth(p))
	}
	table.Flush()
}

func moreMembers(count int) string {
	if count == 1 {
		return "1 more member"
	}
	return fmt.Sprint(count, " more members")
}

func peerHealth(p mutex.Peer) string {
	health := "ok"
	if !p.Heard {
		health = "silent"
	} else if !p.Leased {
		health = "no lease"
	}
	if p.Problem != "" {
		health += ": " + printable(p.Problem)
	}
	return health
}
