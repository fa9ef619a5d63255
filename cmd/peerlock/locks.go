package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/mutex"
)

const statesHelp = `A caller is in one of four states:
  held      it has the lock
  waiting   it waits for the lock
  reserved  it keeps the name taken, just before or after a hold
  lost      it has lost the lock, and blocks its own node's callers until it unlocks

The exit code is 69 if a member did not answer, so that the list may be incomplete.`

func locksVerb() *cobra.Command {
	var prefix string
	verb := listingVerb(&prefix, &cobra.Command{
		Use:   "locks",
		Short: "List every lock that is held or waited for",
		Long:  "Locks asks every member who holds and who waits. It takes no lock.\n\n" + statesHelp,
		Example: `  peerlock locks --addr billing-0:7946
  peerlock locks --prefix invoice/
  peerlock locks --json | jq -r '.claims[] | select(.state == "waiting") | .name'`,
		Args: cobra.NoArgs,
	})
	verb.Flags().StringVar(&prefix, "prefix", "", "list only the names that begin with this `text`")
	return verb
}

func whoVerb() *cobra.Command {
	return listingVerb(new(""), &cobra.Command{
		Use:   "who NAME",
		Short: "Say who holds a lock, and who waits",
		Long:  "Who asks every member who holds NAME and who waits for it. It takes no lock.\n\n" + statesHelp,
		Example: `  peerlock who backup
  peerlock who invoice/42 --json`,
		Args: exactlyOneArg("lock name"),
	})
}

func listingVerb(prefix *string, verb *cobra.Command) *cobra.Command {
	c := client{preferReady: true}
	asJSON := jsonFlag(verb)
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if err := c.dial(verb.Context()); err != nil {
			return err
		}
		defer c.close()
		name := strings.Join(args, "")
		l, err := c.list(verb.Context(), &admin.LocksRequest{Name: []byte(name), Prefix: []byte(*prefix)})
		if err != nil {
			return err
		}
		if err := report(verb, *asJSON, l, func(w io.Writer) { printClaims(w, l, name, *prefix) }); err != nil {
			return err
		}
		if len(l.Silent) > 0 {
			return exitWith(exitUnavailable)
		}
		return nil
	}
	return verb
}

func (c *client) list(ctx context.Context, request *admin.LocksRequest) (mutex.Inspection, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, err := c.Locks(ctx, request)
	if err != nil {
		return mutex.Inspection{}, c.explain(err)
	}
	found := mutex.Inspection{Claims: []mutex.Claim{}, Silent: texts(response.GetSilent()), Truncated: response.GetTruncated()}
	now := time.Now()
	for _, c := range response.GetClaims() {
		found.Claims = append(found.Claims, mutex.Claim{
			Name: string(c.GetName()), Node: string(c.GetNode()), State: c.GetState(), Shared: c.GetShared(),
			Semaphore: c.GetSemaphore(), Fence: c.GetFence(), Since: now.Add(-time.Duration(c.GetAge())),
			Host: string(c.GetHost()), Note: string(c.GetNote()),
		})
	}
	return found, nil
}

// claimant names a member, or a guest and its host.
func claimant(c mutex.Claim) string {
	if c.Host == "" {
		return shown(c.Node)
	}
	return shown(c.Node) + " via " + shown(c.Host)
}

func printClaims(w io.Writer, found mutex.Inspection, name, prefix string) {
	switch {
	case len(found.Claims) > 0:
		table, now := newTable(w), time.Now()
		fmt.Fprintln(table, "LOCK\tKIND\tNODE\tSTATE\tFOR\tFENCE\tNOTE")
		for _, c := range found.Claims {
			kind, fence := "exclusive", "-"
			if c.Semaphore {
				kind = "semaphore"
			} else if c.Shared {
				kind = "shared"
			}
			if c.Fence != 0 {
				fence = fmt.Sprint(c.Fence)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
				shown(c.Name), kind, claimant(c), shown(c.State), roundDuration(now.Sub(c.Since)), fence, cmp.Or(printable(c.Note), "-"))
		}
		table.Flush()
	case len(found.Silent) > 0 || found.Truncated:
		fmt.Fprintln(w, "No holder or waiter is known.")
	case name != "":
		fmt.Fprintf(w, "Nobody holds or waits for %s.\n", shown(name))
	case prefix != "":
		fmt.Fprintf(w, "Nobody holds or waits for a lock that begins with %s.\n", shown(prefix))
	default:
		fmt.Fprintln(w, "Nobody holds or waits for any lock.")
	}
	if found.Truncated && prefix != "" {
		fmt.Fprintln(w, "There may be more: give a longer --prefix, or use 'peerlock who'.")
	} else if found.Truncated {
		fmt.Fprintln(w, "There are more than can be listed.")
	}
	if len(found.Silent) > 0 {
		fmt.Fprintf(w, "No answer from %s, where there may be more; 'peerlock status' says why.\n", shownAll(found.Silent))
	}
}
