//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// An entry is one system's rounds of one workload, with one setting.
type entry struct {
	contender contender
	workload  workload
	options   Options

	rate, p50, p99, leastShare, messages, cpu series
}

func (e *entry) title() string {
	if e.options.Retry > 0 {
		return fmt.Sprintf("%s, %s retry", e.contender.title, seconds(e.options.Retry.Seconds()))
	}
	return e.contender.title
}

func (e *entry) record(r result) {
	scored := r.Grants
	if e.workload.countsHandoffs() {
		scored = r.Handoffs
	}
	least := slices.MinFunc(r.processes, func(a, b Tally) int { return cmp.Compare(a.Grants, b.Grants) })
	e.rate = append(e.rate, float64(scored)/r.job.Duration.Seconds())
	e.p50 = append(e.p50, percentile(r.Waits, 50))
	e.p99 = append(e.p99, percentile(r.Waits, 99))
	e.leastShare = append(e.leastShare, float64(least.Grants)/float64(max(1, r.Grants)))
	e.messages = append(e.messages, float64(r.Sent)/float64(max(1, r.Grants)))
	e.cpu = append(e.cpu, r.CPU.Seconds()/float64(max(1, scored)))
}

// standings are all the entries of a race.
type standings []*entry

func (s standings) where(keep func(*entry) bool) standings {
	return slices.DeleteFunc(slices.Clone(s), func(e *entry) bool { return !keep(e) })
}

func (s standings) of(w workload) standings {
	return s.where(func(e *entry) bool { return e.workload.Name == w.Name })
}

func (s standings) by(sys contender) standings {
	return s.where(func(e *entry) bool { return e.contender.title == sys.title })
}

// best returns the entry with the highest median, or nil if there is none.
func (s standings) best() *entry {
	if len(s) == 0 {
		return nil
	}
	return slices.MaxFunc(s, func(a, b *entry) int { return cmp.Compare(a.rate.median(), b.rate.median()) })
}

// race gives every system a turn in each round, so that a slow period of the machine affects all alike. A turn has
// fresh servers and clients, runs every workload, and ends by killing a holder.
func (b *bench) race(ctx context.Context) error {
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o755); err != nil {
			return err
		}
	}
	field := b.installed(ctx)
	if b.observe {
		for _, sys := range b.algorithms() {
			field = append(field, sys.withObserver())
		}
	}
	var all standings
	for _, sys := range field {
		for _, w := range b.workloads {
			all = append(all, &entry{contender: sys, workload: w})
			if sys.polls && w.waits() {
				all = append(all, &entry{contender: sys, workload: w, options: Options{Retry: time.Millisecond}})
			}
		}
	}
	takeOvers := make(map[string]series)
	for round := range b.rounds {
		for _, sys := range field {
			fmt.Fprintf(b.log, "race: round %d of %d, %s\n", round+1, b.rounds, sys.title)
			err := withCluster(ctx, sys, shape{size: 3, hosting: b.guests}, func(c *cluster) error {
				if err := b.turn(c, all.by(sys), round); err != nil {
					return err
				}
				took, err := c.takeOver(c.killHolder)
				takeOvers[sys.title] = append(takeOvers[sys.title], took.Seconds())
				return err
			})
			if err != nil {
				return err
			}
		}
	}

	b.printRuns(all)
	b.printRatios(all)
	if b.observe {
		b.printObserved(all)
	}
	kills := table{{"system", "take-over"}}
	for _, sys := range field {
		kills.row(sys.title, takeOvers[sys.title].spread(seconds))
	}
	kills.print(b.out, fmt.Sprintf("After the holder is killed, with every expiry set to %v:", lease))
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, drawChart(all, b.workloads, field), 0o644)
}

// installed returns the chosen systems that can run here, and reports each rival's version or absence.
func (b *bench) installed(ctx context.Context) (field []contender) {
	version := regexp.MustCompile(`\d+(\.\d+)+`)
	for _, sys := range b.systems {
		if sys.isRival() {
			path, err := sys.find()
			var banner []byte
			if err == nil {
				banner, err = exec.CommandContext(ctx, path, "--version").Output()
			}
			if err != nil {
				fmt.Fprintf(b.out, "%s is missing: %v.\n", sys.title, err)
				continue
			}
			fmt.Fprintf(b.out, "%s: %s %s.\n", sys.title, sys.program, version.Find(banner))
		}
		field = append(field, sys)
	}
	return field
}

func (b *bench) turn(c *cluster, entries standings, round int) error {
	if b.guests && !c.contender.isRival() {
		if err := c.startHosts(); err != nil {
			return err
		}
	}
	if _, err := c.form(); err != nil {
		return err
	}
	for _, e := range entries {
		job := Job{Workload: e.workload, Duration: b.duration}
		if b.profiles != "" && !e.contender.isRival() {
			job.Profile = filepath.Join(b.profiles, fmt.Sprintf("%s-%s-%d", e.contender.key, e.workload.Name, round))
		}
		r, err := c.run(job, e.options)
		if err != nil {
			return fmt.Errorf("%s: %w", e.workload.Name, err)
		}
		e.record(r)
	}
	return nil
}

func (b *bench) printRuns(all standings) {
	t := table{{"workload", "system", "per second", "p50 wait", "p99 wait", "least share", "messages", "CPU"}}
	for _, w := range b.workloads {
		label := w.Name
		for _, e := range all.of(w) {
			var share, messages, cpu string
			if len(w.Goroutines) > 1 {
				share = percent(e.leastShare.median())
			}
			if !e.contender.isRival() && !b.guests { // Most of a client's cost is in its server, where it is not measured.
				messages, cpu = fmt.Sprintf("%.2f", e.messages.median()), seconds(e.cpu.median())
			}
			t.row(label, e.title(), e.rate.spread(number), seconds(e.p50.median()), seconds(e.p99.median()), share, messages, cpu)
			label = ""
		}
	}
	t.print(b.out, fmt.Sprintf("Grants, or hand-offs between processes when contended. Medians of %d x %v, with the range.\n"+
		"Messages are per grant; CPU is that of all three nodes, per grant or hand-off.", b.rounds, b.duration))
}

func (b *bench) printRatios(all standings) {
	t := table{{"workload", "best rival"}}
	for _, sys := range b.algorithms() {
		t[0] = append(t[0], sys.title, "target")
	}
	for _, w := range b.workloads {
		rival := all.of(w).where(func(e *entry) bool { return e.contender.isRival() }).best()
		if rival == nil {
			return
		}
		t.put(w.Name, rival.title())
		for _, sys := range b.algorithms() {
			var ratios series
			for round, rate := range all.of(w).by(sys).best().rate {
				ratios = append(ratios, rate/rival.rate[round])
			}
			ratio, target := ratios.median(), ""
			if least := w.targets[sys.key]; least > 0 {
				target = number(least) + "x, " + verdict(ratio >= least)
			}
			t.put(w.Name, ratios.spread(func(x float64) string { return number(x) + "x" }))
			t.put(w.Name, target)
		}
	}
	t.print(b.out, "Ratios to the best rival in the same round. Medians, with the range:")
}
