package faulttest

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// mostFailures ends a cloud's run, since one fault usually fails many sequences.
const mostFailures = 10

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
			counts, queue := newTally(), seeds(*sequenceCount)
			t.Cleanup(func() { t.Logf("%s%v", kind, counts) })
			var taken, failures atomic.Int64
			for worker := range min(runtime.GOMAXPROCS(0), len(queue)) {
				t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
					t.Parallel()
					for n := taken.Add(1); n <= int64(len(queue)) && failures.Load() < mostFailures; n = taken.Add(1) {
						if err := simulate(t, generate(kind, queue[n-1], false), counts, nil); err != nil {
							failures.Add(1)
							t.Errorf("%s -seed=%d: %v", kind, queue[n-1], err)
						}
					}
				})
			}
		})
	}
}
