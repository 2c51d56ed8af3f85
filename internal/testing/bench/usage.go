package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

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
