package faulttest

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// simulate plays a sequence on the fake clock. prepare, if not nil, may alter the model.
func simulate(t *testing.T, s sequence, counts *tally, prepare func(*model)) (err error) {
	synctest.Test(t, func(t *testing.T) {
		m := &model{world: newWorld(t.Context(), s, counts)}
		if prepare != nil {
			prepare(m)
		}
		if err = newTrial(m.world, m).play(s.steps); err != nil {
			err = fmt.Errorf("%w\n%s", err, m.story())
		}
	})
	return err
}

func TestRandomSequences(t *testing.T) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			playAll(t, seeds(*sequenceCount), func(t *testing.T, seed uint64, counts *tally) error {
				return simulate(t, generate(kind, seed, false), counts, nil)
			})
		})
	}
	t.Run("several-groups", func(t *testing.T) {
		playAll(t, seeds(max(1, *sequenceCount/2)), func(t *testing.T, seed uint64, counts *tally) error {
			return simulateContest(t, generateContest(seed), counts)
		})
	})
}

// playAll plays the sequence of each seed, on every core.
func playAll(t *testing.T, queue []uint64, play func(*testing.T, uint64, *tally) error) {
	counts := newTally()
	t.Cleanup(func() { t.Log(counts) })
	var taken, failures atomic.Int64
	for worker := range min(runtime.GOMAXPROCS(0), len(queue)) {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			for n := taken.Add(1); n <= int64(len(queue)) && failures.Load() < *mostFailures; n = taken.Add(1) {
				if err := play(t, queue[n-1], counts); err != nil {
					failures.Add(1)
					t.Errorf("-seed=%d: %v", queue[n-1], err)
				}
			}
		})
	}
}
