package provision

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// Destroy removes every machine that bears the group's ID, known to the state or
// not, and waits until they are gone. With an error it returns what remains.
func (p *Provisioner) Destroy(ctx context.Context, prior group.State, settings cloud.Settings) (group.State, error) {
	r, ctx := p.newRun(ctx, group.Desired{Settings: settings}, prior)
	defer r.stop(nil)
	var err error
	if r.listing, err = p.open(ctx, &r.state); err != nil {
		return prior, err
	}

	const why = "the group is being destroyed"
	known := r.state.Clone()
	r.state.Members, r.state.Retiring = nil, nil
	for _, key := range known.Keys() {
		if m := known.Members[key]; m.ID != "" {
			r.removeListed(ctx, key, m.Record, why)
		}
	}
	for _, left := range known.Retiring {
		r.removeListed(ctx, left.Key, left.Record, why).Spare = left.Spare
	}
	// A launch whose reply was lost can land at any time, so look again after every round.
	for first := true; err == nil; first = false {
		strays := r.strays()
		for _, m := range strays {
			left := group.NewLeftover(m, r.listing.At)
			r.removeListed(ctx, left.Key, left.Record, why).Spare = left.Spare
		}
		if len(strays) == 0 && !first {
			break
		}
		r.drive(ctx, time.Time{}, never)
		err = r.relist(ctx)
	}

	problems := r.unremoved(ctx)
	if len(problems) == 0 && err != nil {
		problems = []string{"could not confirm that no machine is left: " + err.Error()}
	}
	if len(problems) == 0 {
		problems = r.sweep(ctx)
	}
	if len(problems) == 0 {
		return group.State{}, nil
	}
	return r.survivors(known), errors.New(strings.Join(problems, "\n"))
}

// survivors returns the state after a destroy that fell short. Members that were
// not removed stay members, so that a user who thinks again keeps them.
func (r *run) survivors(known group.State) group.State {
	s := r.state.Clone()
	for _, rm := range slices.DeleteFunc(r.removals, func(rm *removal) bool { return rm.done }) {
		if m := known.Members[rm.Key]; m.Record == rm.Record {
			s.Members[rm.Key] = m
		} else {
			s.Retiring = append(s.Retiring, rm.Leftover)
		}
	}
	return s
}
