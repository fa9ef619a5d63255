package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/mutex"
)

type recovery struct {
	GivenUp []string `json:"given_up"`
	Members []string `json:"members"`
}

func recoverVerb() *cobra.Command {
	var (
		c       client
		yes     bool
		timeout time.Duration
	)
	verb := &cobra.Command{
		Use:   "recover",
		Short: "Form the cluster again without nodes that are permanently gone",
		Long: `Recover forms a cluster again after it has permanently lost its quorum. It lists the
missing nodes, and asks you to confirm that they are dead. If one of them is only cut
off, two clusters may grant the same lock. Recover refuses if a reachable node can grant.`,
		Example: `  peerlock recover --addr survivor:7946`,
		Args:    cobra.NoArgs,
	}
	verb.Flags().BoolVar(&yes, "yes", false, "do not ask")
	verb.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the new cluster, which takes more than a lease")
	asJSON := jsonFlag(verb)
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, _ []string) error {
		if timeout <= 0 {
			return failf(exitUsage, "--timeout must be above zero")
		}
		s, err := c.dialForStatus(verb.Context())
		if err != nil {
			return err
		}
		defer c.close()
		if s.Ready {
			return fmt.Errorf("node %s can grant, so the cluster needs no recovery", shown(s.Name))
		}
		warn(verb.ErrOrStderr(), s)
		if !yes && !confirm(verb) {
			return errors.New("nothing was changed; answer yes, or give --yes")
		}

		request := &admin.RecoverRequest{}
		for _, name := range s.Missing {
			request.Missing = append(request.Missing, []byte(name))
		}
		ctx, cancel := context.WithTimeout(verb.Context(), timeout)
		defer cancel()
		response, err := c.Recover(ctx, request)
		if err != nil && ctx.Err() != nil {
			return failf(exitUnavailable, "no cluster has formed after %s; see 'peerlock status', or give a longer --timeout", timeout)
		} else if err != nil {
			return c.explain(err)
		}
		r := recovery{append([]string{}, s.Missing...), texts(response.GetMembers())}
		return report(verb, *asJSON, r, func(w io.Writer) { fmt.Fprintf(w, "Recovered. The members are: %s\n", shownAll(r.Members)) })
	}
	return verb
}

func warn(w io.Writer, s mutex.Status) {
	reached, unheard := []string{s.Name}, []string(nil)
	for _, p := range s.Peers {
		if p.Heard {
			reached = append(reached, p.Name)
		} else {
			unheard = append(unheard, p.Addr)
		}
	}
	table := newTable(w)
	fmt.Fprintf(table, "Within reach:\t%s\n", shownAll(reached))
	if len(s.Missing) > 0 {
		fmt.Fprintf(table, "To be given up for dead:\t%s\n", shownAll(s.Missing))
	}
	if len(unheard) > 0 {
		fmt.Fprintf(table, "Silent addresses:\t%s\n", shownAll(unheard))
	}
	table.Flush()
	fmt.Fprintln(w, "Every node out of reach, named here or not, must be dead and stay so.\nIf one is only cut off, two clusters may grant the same lock.")
}

func confirm(verb *cobra.Command) bool {
	fmt.Fprint(verb.ErrOrStderr(), "Are they all dead? Type yes to recover: ")
	answer := bufio.NewScanner(verb.InOrStdin())
	answer.Scan()
	lines := input.Lines(answer.Text())
	return len(lines) > 0 && strings.EqualFold(input.Value(lines[0]), "yes")
}
