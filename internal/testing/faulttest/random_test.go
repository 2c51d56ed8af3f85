package faulttest

import (
	"fmt"
	"runtime"
	"strings"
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
		err = newTrial(m.world, m).play(s.steps)
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, m.story())
		}
	})
	return err
}

func TestRandomSequences(t *testing.T) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			counts := newTally()
			t.Cleanup(func() { checkCoverage(t, kind, counts) })
			playAll(t, seeds(*sequenceCount), counts, func(t *testing.T, seed uint64, counts *tally) error {
				if *onlyServing && !isServing(seed) {
					return nil
				}
				return simulate(t, generate(kind, seed, false), counts, nil)
			})
		})
	}
	t.Run("several-groups", func(t *testing.T) {
		playAll(t, seeds(max(1, *sequenceCount/2)), newTally(), func(t *testing.T, seed uint64, counts *tally) error {
			return simulateContest(t, generateContest(seed), counts)
		})
	})
}

// foundIt says that a sequence has failed as -until asks.
var foundIt atomic.Bool

// playAll plays the sequence of each seed, on every core.
func playAll(t *testing.T, queue []uint64, counts *tally, play func(*testing.T, uint64, *tally) error) {
	t.Cleanup(func() { t.Log(counts) })
	var taken, failures atomic.Int64
	for worker := range min(runtime.GOMAXPROCS(0), len(queue)) {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			goesOn := func() bool { return failures.Load() < *mostFailures && !foundIt.Load() }
			for n := taken.Add(1); n <= int64(len(queue)) && goesOn(); n = taken.Add(1) {
				err := play(t, queue[n-1], counts)
				if err == nil {
					continue
				}
				failures.Add(1)
				t.Errorf("-seed=%d: %v", queue[n-1], err)
				if *until != "" && strings.Contains(err.Error(), *until) {
					foundIt.Store(true)
				}
			}
		})
	}
}
