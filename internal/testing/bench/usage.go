package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// usage is what a CLI command and its providers took of the machine.
type usage struct {
	// providerCPU is that of every process that the CLI started.
	cliCPU, providerCPU time.Duration
	// providerMiB is the largest peak of resident memory among the providers.
	providerMiB int
}

// runWatched runs a command to its end, and returns all that it printed.
func runWatched(cmd *exec.Cmd) (usage, []byte, error) {
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return usage{}, nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return usage{}, nil, err
	}
	stopWatching := watchMemory(cmd.Process.Pid)

	// The pipe closes as the command exits, and its accounts stay in /proc until Wait.
	output, readErr := io.ReadAll(pipe)
	used := usage{providerMiB: stopWatching()}
	used.cliCPU, used.providerCPU = cpuOf(cmd.Process.Pid)
	if err := cmd.Wait(); err != nil {
		return used, output, err
	}
	return used, output, readErr
}

// cpuOf returns the CPU time of a process, and that of the children whose end it has waited for.
func cpuOf(pid int) (own, children time.Duration) {
	// These are places among the fields that follow the name in /proc/PID/stat, and their unit.
	const (
		userTime, systemTime                 = 11, 12
		childrenUserTime, childrenSystemTime = 13, 14
		tick                                 = 10 * time.Millisecond
	)
	_, afterName, _ := strings.Cut(procFile(fmt.Sprintf("/proc/%d/stat", pid)), ") ")
	fields := strings.Fields(afterName)
	if len(fields) <= childrenSystemTime {
		return 0, 0
	}
	at := func(field int) time.Duration {
		ticks, _ := strconv.Atoi(fields[field])
		return time.Duration(ticks) * tick
	}
	return at(userTime) + at(systemTime), at(childrenUserTime) + at(childrenSystemTime)
}

// watchMemory samples the providers of a CLI until stop is called, which returns their largest peak.
// The kernel keeps each one's peak, so only what it gains after the last sample is missed.
func watchMemory(pid int) (stop func() (mib int)) {
	const interval = 20 * time.Millisecond
	peak := 0
	stopped := make(chan struct{})
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				peak = max(peak, providersPeakMiB(pid))
			}
		}
	})
	return func() int {
		close(stopped)
		sampling.Wait()
		return peak
	}
}

func providersPeakMiB(pid int) (mib int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		for child := range strings.FieldsSeq(procFile(list)) {
			status := procFile("/proc/" + child + "/status")
			// Between fork and exec, a child shows the CLI's name and memory as its own.
			if strings.Contains(status, "terraform-prov") {
				mib = max(mib, peakMiB(status))
			}
		}
	}
	return mib
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB reads the text of /proc/PID/status.
func peakMiB(status string) int {
	match := peakResident.FindStringSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(match[1])
	return kib >> 10
}

// procFile is empty for a process that has just ended.
func procFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// cpuUsed returns the CPU time of this process.
func cpuUsed() time.Duration {
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own) // It fails only for a bad argument.
	return time.Duration(own.Utime.Nano() + own.Stime.Nano())
}
