package main

import (
	"cmp"
	"slices"
	"time"
)

// measure is the cost of one CLI command.
type measure struct {
	traffic
	usage
	wall        time.Duration
	ended       time.Time
	outputBytes int
}

// median takes the median of each figure by itself.
func median(runs []measure) measure {
	return measure{
		traffic: traffic{
			calls:      middle(runs, func(m measure) int { return m.calls }),
			replyBytes: middle(runs, func(m measure) int { return m.replyBytes }),
			waited:     middle(runs, func(m measure) time.Duration { return m.waited }),
		},
		usage: usage{
			cliCPU:      middle(runs, func(m measure) time.Duration { return m.cliCPU }),
			providerCPU: middle(runs, func(m measure) time.Duration { return m.providerCPU }),
			providerMiB: middle(runs, func(m measure) int { return m.providerMiB }),
		},
		wall: middle(runs, func(m measure) time.Duration { return m.wall }),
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

// medians takes runs of the same commands, and returns the median of each command.
func medians(runs [][]measure) []measure {
	var result []measure
	for step := range runs[0] {
		var ofStep []measure
		for _, run := range runs {
			ofStep = append(ofStep, run[step])
		}
		result = append(result, median(ofStep))
	}
	return result
}
