package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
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

// The steps of a cycle.
const (
	apply = iota
	plan
	destroy
)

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

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchChildren samples the children of a process until stop is called. That
// returns their CPU time, summed, and the largest peak of resident memory.
func watchChildren(pid int) (stop func() (time.Duration, int)) {
	const tick = 10 * time.Millisecond // also the unit of CPU time in /proc
	cpu, peakKiB := map[string]time.Duration{}, 0
	sample := func() {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			for child := range strings.FieldsSeq(procFile(list)) {
				_, afterName, _ := strings.Cut(procFile("/proc/"+child+"/stat"), ") ")
				status := procFile("/proc/" + child + "/status")
				// Between fork and exec, a child shows the CLI's memory as its own.
				if stat := strings.Fields(afterName); len(stat) > 12 && strings.Contains(status, "terraform-prov") {
					cpu[child] = time.Duration(atoi(stat[11])+atoi(stat[12])) * tick
					if match := peakResident.FindStringSubmatch(status); match != nil {
						peakKiB = max(peakKiB, atoi(match[1]))
					}
				}
			}
		}
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case done <- struct{}{}:
				return
			case <-time.After(2 * tick):
				sample()
			}
		}
	}()
	return func() (total time.Duration, mib int) {
		<-done
		for _, used := range cpu {
			total += used
		}
		return total, peakKiB >> 10
	}
}

// procFile is empty for a process that has just ended.
func procFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// cpuUsed returns the CPU time of this process.
func cpuUsed() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
