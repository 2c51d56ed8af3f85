package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// measure is the cost of one CLI command.
type measure struct {
	wall, waited time.Duration
	ended        time.Time
	calls        int
	// cliCPU is the CLI's own. providerCPU and providerMiB are sampled.
	cliCPU, providerCPU time.Duration
	providerMiB         int
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// median takes each figure's median by itself.
func median(runs []measure) measure {
	return measure{
		wall:        middle(runs, func(m measure) time.Duration { return m.wall }),
		waited:      middle(runs, func(m measure) time.Duration { return m.waited }),
		calls:       middle(runs, func(m measure) int { return m.calls }),
		cliCPU:      middle(runs, func(m measure) time.Duration { return m.cliCPU }),
		providerCPU: middle(runs, func(m measure) time.Duration { return m.providerCPU }),
		providerMiB: middle(runs, func(m measure) int { return m.providerMiB }),
	}
}

func middle[T cmp.Ordered](runs []measure, of func(measure) T) T {
	figures := make([]T, len(runs))
	for i, m := range runs {
		figures[i] = of(m)
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

// workspace is an initialised configuration whose calls go through a counter.
type workspace struct {
	bench
	dir     string
	env     map[string]string
	counter *counter
}

func (b bench) workspace(ctx context.Context, c *counter, env map[string]string, config string) (workspace, error) {
	dir, err := os.MkdirTemp(b.mirror.Dir, "work-")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600)
	}
	w := workspace{b, dir, env, c}
	if err == nil {
		_, err = w.run(ctx, "init")
	}
	return w, err
}

// run fails unless the command exits with 0.
func (w workspace) run(ctx context.Context, args ...string) (measure, error) {
	var out bytes.Buffer
	cmd := w.mirror.Command(ctx, w.dir, w.env, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	w.counter.take()
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return measure{}, err
	}
	stop := watchChildren(cmd.Process.Pid)
	err := cmd.Wait()
	m := measure{wall: time.Since(began), ended: time.Now()}
	m.providerCPU, m.providerMiB = stop()
	m.cliCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() - m.providerCPU
	m.calls, m.waited = w.counter.take()
	if err != nil {
		return m, fmt.Errorf("%s: %w\n%s", args[0], err, &out)
	}
	return m, nil
}

// stepNames are the steps of a cycle.
var stepNames = [...]string{"apply", "no-change plan", "destroy"}

// cycle applies, plans and destroys, so many times, and returns the medians.
func (w workspace) cycle(ctx context.Context, runs int) (medians [3]measure, err error) {
	var all [3][]measure
	for range runs {
		for step, args := range [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}, {"destroy", "-auto-approve"}} {
			m, err := w.run(ctx, args...)
			if err != nil {
				return medians, err
			}
			all[step] = append(all[step], m)
		}
	}
	for step := range all {
		medians[step] = median(all[step])
	}
	return medians, nil
}
