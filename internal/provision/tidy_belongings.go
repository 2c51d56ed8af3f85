package provision

import (
	"context"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file lets go of belongings. deleteVolume is the only caller of Driver.DeleteVolume.

// claimVolumes puts the group's marks on the volumes that have lost them, or bear those of a former name.
func (r *run) claimVolumes(ctx context.Context) {
	markings := cloud.Keep(r.state.ToMark(r.desired), func(m group.Marking) bool { return m.Owner != cloud.Owner{} })
	for i, err := range r.callMark(ctx, markings) {
		r.reportUntended("marking "+markings[i].Volume.Describe(), err)
	}
}

func (r *run) callMark(ctx context.Context, markings []group.Marking) []error {
	return r.callEach(ctx, len(markings), func(ctx context.Context, i int) error {
		m := markings[i]
		tflog.Info(ctx, "marking a volume", map[string]any{"volume": m.Volume.Describe(), "group": m.Owner.Group})
		return r.driver.MarkVolume(ctx, m.Volume.Volume, m.Owner)
	})
}

// tidyBelongings comes when the removals are over, or are no longer waited for.
func (r *run) tidyBelongings(ctx context.Context, op operation, prior group.State) {
	if r.state.BelongingsQuery(r.desired, cloud.NotAsked).AsksNothing() {
		return
	}
	// A call may have made some without saying so.
	err := ctx.Err()
	if err == nil {
		err = r.rereadBelongings(ctx, r.state.Keys())
	}
	r.giveUpVolumes(ctx, prior)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		r.report.Unreleased = append(r.report.Unreleased, Problem{Text: err.Error()})
		return
	}
	s := r.stateWithRemovals()
	surplus := s.SurplusAddresses(r.desired)
	// Nobody has been told of these, and a group that has built nothing leaves no state.
	if op == creating && len(s.Machines()) == 0 && s.Unsettled.IsZero() {
		surplus = s.AllAddresses()
	}
	isDue := func(v group.Volume) bool { return !r.state.Has(v.Key) && len(r.removalsOf(v.Key)) == 0 }
	r.report.Unreleased = append(r.report.Unreleased, r.letGo(ctx, surplus, cloud.Keep(r.condemned(), isDue))...)
}

// giveUpVolumes unmarks those that taint_ids lists. One whose machine was to be replaced, and was not, stays its key's.
func (r *run) giveUpVolumes(ctx context.Context, prior group.State) {
	var markings []group.Marking
	for _, m := range r.state.ToMark(r.desired) {
		v := m.Volume
		machine := r.state.Members[v.Key].Machine
		keepsMachine := machine.ID != "" && machine.ID == prior.Members[v.Key].Machine.ID
		isStillUsed := keepsMachine && v.Standing != group.GivenUp && prior.AbandonsVolume(r.desired, v.Key)
		switch {
		case m.Owner != cloud.Owner{} || isStillUsed:
		case v.State == cloud.BelongingGone || v.Owner.Group != r.state.Name:
			r.state.DropVolume(v)
		default:
			v.Standing = group.GivenUp
			r.state.PutVolume(v)
			markings = append(markings, m)
		}
	}
	for i, err := range r.callMark(ctx, markings) {
		if err == nil {
			r.state.DropVolume(markings[i].Volume)
		} else {
			text := markings[i].Volume.Describe() + " still bears the group's marks: " + err.Error()
			r.report.Unreleased = append(r.report.Unreleased, Problem{Text: text})
		}
	}
}

func (r *run) condemned() []group.Volume {
	return cloud.Keep(r.state.AllVolumes(), func(v group.Volume) bool { return v.Standing == group.Condemned })
}

var errNamesake = cloud.Errorf(cloud.Invalid, "another group now has the name, and may be using it")

// letGo releases the addresses and deletes the volumes, each once it is free. It returns what is left, and why.
func (r *run) letGo(ctx context.Context, addresses []group.KeptAddress, volumes []group.Volume) []Problem {
	r.watch.ask(r.state.BelongingsQuery(r.desired, cloud.NotAsked))
	hasNamesakes := len(r.listing.Namesakes(r.state.Name, r.state.ID)) > 0
	release := func(ctx context.Context, i int) error { return r.releaseAddress(ctx, addresses[i]) }
	remove := func(ctx context.Context, i int) error { return r.deleteVolume(ctx, volumes[i]) }
	if hasNamesakes {
		release = func(context.Context, int) error { return errNamesake }
		remove = release
	}
	var problems []Problem
	for i, err := range r.callEach(ctx, len(addresses), release) {
		if err != nil {
			problems = append(problems, problemOfLeft("the address "+addresses[i].Describe(), err))
		} else {
			r.state.DropAddress(addresses[i])
		}
	}
	for i, err := range r.callEach(ctx, len(volumes), remove) {
		if err != nil {
			problems = append(problems, problemOfLeft("the volume "+volumes[i].Describe(), err))
		} else {
			r.state.DropVolume(volumes[i])
		}
	}
	return problems
}

// awaitUnheld runs beside the loop. It returns the belonging once it is free, broken or gone.
func (r *run) awaitUnheld(ctx context.Context, b cloud.Belonging) (cloud.Belonging, error) {
	if b.State == cloud.BelongingGone {
		return b, nil
	}
	need := want{ids: []string{b.ID}, isForRemoval: true}
	if seen := r.watch.justSeen(); seen.whyUnmet(need) == nil {
		return seen[b.ID], nil
	}
	unmet := r.watch.await(ctx, []want{need}, func(_ []int, seen sightings) { b = seen[b.ID] })
	return b, unmet[0]
}

func (r *run) releaseAddress(ctx context.Context, a group.KeptAddress) (err error) {
	a.Belonging, err = r.awaitUnheld(ctx, a.Belonging)
	if err != nil || a.State == cloud.BelongingGone {
		return err
	}
	tflog.Info(ctx, "releasing an address", map[string]any{"address": a.Describe()})
	return r.driver.ReleaseAddress(ctx, a.Address)
}

var errRemarked = cloud.Errorf(cloud.Invalid, "it no longer bears its key's marks")

// deleteVolume is for one that a plan has named, and deletes it only just after a read has shown it with its marks.
func (r *run) deleteVolume(ctx context.Context, v group.Volume) (err error) {
	owner := cloud.Owner{Group: r.watch.query.Load().Group, Key: v.Key, Name: v.Name}
	v.Belonging, err = r.awaitUnheld(ctx, v.Belonging)
	switch {
	case err != nil || v.State == cloud.BelongingGone:
		return err
	case v.Owner != owner:
		return errRemarked
	}
	tflog.Info(ctx, "deleting a volume with its key", map[string]any{"volume": v.Describe()})
	return r.driver.DeleteVolume(ctx, v.Volume)
}

func problemOfLeft(what string, err error) Problem {
	return Problem{Cause: failover.CauseOf(err), Text: what + ": " + err.Error()}
}
