//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// strainSettings are the flags of the parts busy and loss.
type strainSettings struct {
	perCore []int // How many busy goroutines to run on each core.
	losses  []int // What percentages of packets to drop.
}

// busy keeps every core of one member's process busy. That process also has a guest, and an etcd session if etcd is
// installed. Another process has a guest of the busy member.
func (b *bench) busy(ctx context.Context) error {
	t := table{{"algorithm", "goroutines a core", "they allocate", "its member", "its guest", "a guest of its member", "the rest", "its etcd session", "grants a second"}}
	err := b.withEtcd(ctx, func(etcdAddrs []string) error {
		for _, sys := range b.algorithms() {
			for _, perCore := range b.perCore {
				fmt.Fprintf(b.log, "busy: %s, %d goroutines a core\n", sys.title, perCore)
				// The two clusters run at the same time, so each busy process gets about half of the machine.
				results, err := each(2, func(i int) ([]Losses, error) {
					return b.endure(ctx, sys, Strain{PerCore: perCore, Allocate: i == 1, Etcd: etcdAddrs})
				})
				if err != nil {
					return err
				}
				for i, lost := range results {
					sessions := "not installed"
					if etcdAddrs != nil {
						sessions = strconv.Itoa(lost[0].Sessions)
					}
					rest := lost[1].Member + lost[1].Guest + lost[2].Member
					t.row(sys.title, strconv.Itoa(perCore), []string{"no", "yes"}[i], strconv.Itoa(lost[0].Member), strconv.Itoa(lost[0].Guest),
						strconv.Itoa(lost[2].Guest), strconv.Itoa(rest), sessions, b.grantRate(lost))
				}
			}
		}
		return nil
	})
	if err == nil {
		t.print(b.out, fmt.Sprintf("Holds lost in %v beside one busy process. The target is none at 32 goroutines a core.", b.crowdTime))
	}
	return err
}

// withEtcd calls f with the addresses of a running etcd cluster, or with nil if etcd is not chosen or not installed.
func (b *bench) withEtcd(ctx context.Context, f func(addrs []string) error) error {
	for _, sys := range b.systems {
		if _, err := sys.find(); sys.key == "etcd" && err == nil {
			return withCluster(ctx, sys, shape{}, func(c *cluster) error { return f(c.setup.Addrs) })
		}
	}
	return f(nil)
}

// endure has three processes keep their holds for the time of -hold, while the first is under a strain.
func (b *bench) endure(ctx context.Context, sys contender, strain Strain) (lost []Losses, err error) {
	err = withCluster(ctx, sys, shape{size: 3, hosting: true}, func(c *cluster) error {
		if _, err := c.form(); err != nil {
			return err
		}
		if _, err := broadcast[Nothing](c, "KeepHolds", Nothing{}); err != nil {
			return err
		}
		if err := tell(c.clients[0], "Strain", strain); err != nil {
			return err
		}
		select {
		case <-time.After(b.crowdTime):
		case <-ctx.Done():
		}
		lost, err = broadcast[Losses](c, "Losses", Nothing{})
		return err
	})
	return lost, err
}

func (b *bench) grantRate(lost []Losses) string {
	return number(float64(lost[0].Grants+lost[1].Grants+lost[2].Grants) / b.crowdTime.Seconds())
}

// lossVariable is set in a copy of this program that runs in a network namespace. It holds the percentage of packets that
// the namespace drops.
const lossVariable = "PEERLOCK_BENCH_LOSS"

// lossyNamespace is a script that drops packets at random on the loopback of a new namespace, and then runs its arguments.
const lossyNamespace = `set -e
ip link set lo up mtu 1500
nft "add table ip t; add chain ip t in { type filter hook input priority 0; }; add rule ip t in numgen random mod 100 < $` + lossVariable + ` drop"
exec "$@"`

// loss runs members and guests on a network that drops packets. Each rate has a namespace of its own, and all run at once.
func (b *bench) loss(ctx context.Context) error {
	if percent := os.Getenv(lossVariable); percent != "" {
		return b.lossInNamespace(ctx, percent)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var keys []string
	for _, sys := range b.algorithms() {
		keys = append(keys, sys.key)
	}
	outputs, err := each(len(b.losses), func(i int) ([]byte, error) {
		cmd := exec.CommandContext(ctx, "unshare", "--net", "sh", "-c", lossyNamespace, "sh", self, "-hold", b.crowdTime.String(), "-systems", strings.Join(keys, ","), "loss")
		cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint(lossVariable, "=", b.losses[i])), b.log
		return cmd.Output()
	})
	if err != nil {
		return fmt.Errorf("%w; this part needs root on Linux, with iproute2 and nftables", err)
	}
	for _, output := range outputs {
		_, table, _ := strings.Cut(string(output), "\n") // The first line describes the machine again.
		fmt.Fprint(b.out, table)
	}
	return nil
}

func (b *bench) lossInNamespace(ctx context.Context, percent string) error {
	algorithms := b.algorithms()
	results, err := each(len(algorithms), func(i int) ([]Losses, error) { return b.endure(ctx, algorithms[i], Strain{}) })
	if err != nil {
		return err
	}
	t := table{{"algorithm", "three members", "three guests", "grants a second"}}
	for i, lost := range results {
		members, guests := lost[0].Member+lost[1].Member+lost[2].Member, lost[0].Guest+lost[1].Guest+lost[2].Guest
		t.row(algorithms[i].title, strconv.Itoa(members), strconv.Itoa(guests), b.grantRate(lost))
	}
	t.print(b.out, fmt.Sprintf("Holds lost in %v while %s%% of packets are dropped. The target is none for members at 20%%, and for guests at 10%%.", b.crowdTime, percent))
	return nil
}

// parseCounts reads a list of numbers from 0 to most.
func parseCounts(list string, most int) (counts []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		count, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || count < 0 || count > most {
			return nil, errors.New("give numbers from 0 to " + strconv.Itoa(most) + ", with commas between them")
		}
		counts = append(counts, count)
	}
	return counts, nil
}
