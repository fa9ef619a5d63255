//go:build unix

package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/gateway"
	"github.com/peerlock/peerlock/mutex"
)

// pythonTime is the target for a lock and its unlock from Python.
const pythonTime = 2 * time.Millisecond

//go:embed python.py
var pythonScript string

// python times a lock and its unlock from one Python thread, through a gateway and through Redis with redis-py.
func (b *bench) python(ctx context.Context) error {
	if _, err := exec.LookPath("python3"); err != nil {
		return err
	}
	t := table{{"system", "name", "p50", "p99", "target for p50"}}
	for _, sys := range b.systems {
		if sys.isRival() && sys.key != "redis" {
			continue
		}
		if err := missingForPython(ctx, sys); err != nil {
			fmt.Fprintf(b.out, "\n%s is missing: %v.\n", sys.title, err)
			continue
		}
		err := withCluster(ctx, sys, shape{size: founders, hosting: true}, func(c *cluster) error {
			if !sys.isRival() {
				return b.pythonThroughGateway(c, &t)
			}
			if _, err := connectRedis(c.setup); err != nil { // This waits for the server.
				return err
			}
			return b.timePython(c, &t, c.setup.Addrs[0], "")
		})
		if err != nil {
			return err
		}
	}
	t.print(b.out, "A lock and its unlock from Python, on loopback. The gateway is a guest of three members:")
	return nil
}

func missingForPython(ctx context.Context, sys contender) error {
	if !sys.isRival() {
		return nil
	}
	if err := exec.CommandContext(ctx, "python3", "-c", "import redis").Run(); err != nil {
		return fmt.Errorf("python3 cannot import redis (%w); install redis-py", err)
	}
	_, err := sys.find()
	return err
}

// pythonThroughGateway runs the gateway in this process, which does nothing else meanwhile.
func (b *bench) pythonThroughGateway(c *cluster, t *table) error {
	if _, err := c.form(); err != nil {
		return err
	}
	guest, err := mutex.Start(mutex.Config{Guest: true, Join: c.setup.Addrs, Secret: c.setup.Secret})
	if err != nil {
		return err
	}
	defer guest.Close()
	token := rand.Text()
	server := httptest.NewServer(gateway.Handler(guest, token))
	defer server.Close()
	return b.timePython(c, t, server.URL, token)
}

func (b *bench) timePython(c *cluster, t *table, addr, token string) error {
	for _, names := range []string{"same", "new"} {
		var medians, tails series
		for range b.rounds {
			var stderr strings.Builder
			cmd := exec.CommandContext(c.ctx, "python3", "-B", "-c", pythonScript, c.contender.key, addr, names, fmt.Sprint(b.duration.Seconds()))
			cmd.Env, cmd.Stderr = append(os.Environ(), "PYTHONPATH=../clients/python", "PEERLOCK_TOKEN="+token), &stderr
			output, err := cmd.Output()
			if err != nil {
				return fmt.Errorf("python3, which needs bench/ as the working directory: %w\n%s", err, &stderr)
			}
			var times []time.Duration
			if err := json.Unmarshal(output, &times); err != nil {
				return err
			}
			slices.Sort(times)
			medians, tails = append(medians, percentile(times, 50)), append(tails, percentile(times, 99))
		}
		target := ""
		if !c.contender.isRival() {
			target = seconds(pythonTime.Seconds()) + ", " + verdict(medians.median() < pythonTime.Seconds())
		}
		t.row(c.contender.title, names+" each time", medians.spread(seconds), tails.spread(seconds), target)
	}
	return nil
}
