package faulttest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// sabotageTries is how many sequences may pass before a sabotage counts as missed.
// It is the size of the default run.
const sabotageTries = usualSequences

func TestSabotageIsCaught(t *testing.T) {
	tests := map[string]struct {
		wrap func(*model, cloud.Driver, *process) cloud.Driver
		want error
	}{
		"ownership by name alone": {
			func(m *model, d cloud.Driver, _ *process) cloud.Driver { return blindToIDs{d, m.state().id} }, errForeign,
		},
		"lost reply taken for a refusal": {
			func(_ *model, d cloud.Driver, p *process) cloud.Driver { return hasty{d, p} }, errTwice,
		},
	}
	for name, tt := range tests {
		for _, kind := range simtest.Kinds() {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				sabotage := func(m *model) {
					m.wrap = func(d cloud.Driver, p *process) cloud.Driver { return tt.wrap(m, d, p) }
				}
				for seed := uint64(1); seed <= sabotageTries; seed++ {
					if err := simulate(t, generate(kind, seed, false), newTally(), sabotage); errors.Is(err, tt.want) {
						t.Logf("caught by seed %d", seed)
						return
					}
				}
				t.Errorf("none of %d sequences found that %v", sabotageTries, tt.want)
			})
		}
	}
}

// blindToIDs passes the namesake's machines off as the group's, which is what
// checking the name and not the ID comes to.
type blindToIDs struct {
	cloud.Driver
	id string
}

// disguise is a label that lets Delete give the real driver the real marks.
const disguise = "disguised"

func (d blindToIDs) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	machines, err := d.Driver.List(ctx, query)
	for i, m := range machines {
		if m.Marks.GroupID == namesakeID && d.id != "" {
			machines[i].Marks.GroupID = d.id
			machines[i].Labels = cloud.Labels{disguise: "yes"}
		}
	}
	return machines, err
}

func (d blindToIDs) Delete(ctx context.Context, deletions []cloud.Deletion, settings cloud.Settings) []error {
	deletions = slices.Clone(deletions)
	for i, deletion := range deletions {
		if deletion.Machine.Labels[disguise] != "" {
			deletions[i].Machine.Marks.GroupID = namesakeID
		}
	}
	return d.Driver.Delete(ctx, deletions, settings)
}

// hasty reports a launch whose reply was lost as refused, instead of settling it.
type hasty struct {
	cloud.Driver
	process *process
}

func (d hasty) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	for i := range requests {
		lost := d.process.lostLaunches()
		d.Driver.Launch(ctx, requests[i:i+1], func(_ int, m cloud.Machine, err error) {
			if d.process.lostLaunches() > lost {
				m = cloud.Machine{}
				err = cloud.Errorf(cloud.NoCapacity, "the cloud did not answer")
			}
			report(i, m, err)
		})
	}
}
