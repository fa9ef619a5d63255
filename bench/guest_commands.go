//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A commandLine runs the peerlock command of this checkout.
type commandLine struct{ dir string }

// withCommandLine builds the command, and calls f with it.
func withCommandLine(ctx context.Context, f func(commandLine) error) error {
	dir, err := os.MkdirTemp("", "peerlock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", dir, "./cmd/peerlock").CombinedOutput(); err != nil {
		return fmt.Errorf("%w; run this from the directory bench: %s", err, output)
	}
	return f(commandLine{dir})
}

// run runs the command against the member at addr. Its error has what the command printed.
func (c commandLine) run(ctx context.Context, addr, secret string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(c.dir, "peerlock"), args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "PEERLOCK_ADDR="+addr, "PEERLOCK_SECRET="+secret)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	return nil
}

// simultaneousRuns starts many commands at once for one name. Each fails if it finds another inside the lock.
func (b *bench) simultaneousRuns(ctx context.Context, t *table) error {
	sys, err := b.defaultAlgorithm()
	if err != nil {
		return err
	}
	return withCommandLine(ctx, func(command commandLine) error {
		return withCrowd(ctx, sys, func(c *cluster, _ *crowd) error {
			for _, size := range []int{b.guestStrain.runs / 10, b.guestStrain.runs} {
				began := time.Now()
				errs, _ := each(size, func(int) (error, error) {
					return command.run(ctx, c.setup.Addrs[0], c.setup.Secret, "run", "job", "--", "sh", "-c", "mkdir inside && rmdir inside"), nil
				})
				failed := 0
				for _, err := range errs {
					if err != nil {
						failed++
						fmt.Fprintln(b.log, "runs:", err)
					}
				}
				t.row(fmt.Sprintf("%d commands start at once for one name", size),
					fmt.Sprintf("%d had their turn in %s", size-failed, seconds(time.Since(began).Seconds())), "all", verdict(failed == 0))
			}
			return nil
		})
	})
}
