package faulttest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// statefulTries is how many stateful sequences may pass before a sabotage counts as missed.
const statefulTries = 400

func TestSabotageOfBelongingsIsCaught(t *testing.T) {
	both := []simtest.Kind{simtest.OpenStack, simtest.AWS}
	openStack := []simtest.Kind{simtest.OpenStack}
	maas := []simtest.Kind{simtest.MAAS}
	tests := map[string]struct {
		wrap func(saboteur) cloud.Driver
		want error
		on   []simtest.Kind
	}{
		"marked by a later call":   {func(s saboteur) cloud.Driver { return lateMarker{s} }, errUnmarked, both},
		"not found by its marks":   {func(s saboteur) cloud.Driver { return forgetful{s} }, errMadeTwice, openStack},
		"address never released":   {func(s saboteur) cloud.Driver { return hoarder{s} }, errLeaked, both},
		"free volumes swept":       {func(s saboteur) cloud.Driver { return sweeper{s} }, errDataLost, both},
		"lost volume made afresh":  {func(s saboteur) cloud.Driver { return remaker{s} }, errEmptyDisk, both},
		"keys mixed up":            {func(s saboteur) cloud.Driver { return muddler{s} }, errSwapped, openStack},
		"taken from its holder":    {func(s saboteur) cloud.Driver { return snatcher{s} }, errTwoHolders, both},
		"deleted without a fence":  {func(s saboteur) cloud.Driver { return unfenced{s} }, errTwoHolders, openStack},
		"new address every launch": {func(s saboteur) cloud.Driver { return restless{s} }, errMoved, both},
		"any host will do":         {func(s saboteur) cloud.Driver { return wanderer{s} }, errMoved, maas},
	}
	for name, tt := range tests {
		for _, kind := range tt.on {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				sabotage := func(m *model) {
					m.wrap = func(d cloud.Driver, _ *process) cloud.Driver { return tt.wrap(saboteur{d, m.world}) }
				}
				for seed := uint64(1); seed <= statefulTries; seed++ {
					if err := simulate(t, generateStateful(kind, seed), newTally(), sabotage); errors.Is(err, tt.want) {
						t.Logf("caught by seed %d", seed)
						return
					}
				}
				t.Errorf("none of %d sequences found that %v", statefulTries, tt.want)
			})
		}
	}
}

// saboteur is a driver that can also reach the simulator, for what the real one has no call for.
type saboteur struct {
	cloud.Driver
	world *world
}

// relist returns the real listing, with each volume as edit leaves it.
func (s saboteur) relist(
	ctx context.Context, query cloud.BelongingsQuery, edit func(*cloud.Volume),
) (cloud.BelongingsList, error) {
	list, err := s.ListBelongings(ctx, query)
	for i := range list.Volumes {
		edit(&list.Volumes[i])
	}
	return list, err
}

// launchBare launches machines without their volumes, which are then left to AttachVolume.
func (s saboteur) launchBare(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].Volumes = nil
	}
	s.Launch(ctx, requests, report)
}

// lateMarker gives a volume its group's marks only once it exists.
type lateMarker struct{ saboteur }

func (d lateMarker) MakeVolume(ctx context.Context, req cloud.VolumeRequest) (cloud.Volume, error) {
	owner := req.Owner
	req.Owner.Group = "nobody"
	v, err := d.Driver.MakeVolume(ctx, req)
	if err != nil {
		return v, err
	}
	v.Owner = owner
	return v, d.MarkVolume(ctx, v, owner)
}

// forgetful knows a volume only by its ID, so one that no state holds is made again.
type forgetful struct{ saboteur }

func (d forgetful) ListBelongings(ctx context.Context, query cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	list, err := d.Driver.ListBelongings(ctx, query)
	list.Volumes = cloud.Keep(list.Volumes, func(v cloud.Volume) bool { return slices.Contains(query.VolumeIDs, v.ID) })
	return list, err
}

func (d forgetful) MakeVolume(ctx context.Context, req cloud.VolumeRequest) (cloud.Volume, error) {
	for _, earlier := range d.world.takeStock().disks {
		req.NotIDs = append(slices.Clone(req.NotIDs), earlier.id)
	}
	return d.Driver.MakeVolume(ctx, req)
}

// hoarder says that it has released an address, and has not.
type hoarder struct{ saboteur }

func (hoarder) ReleaseAddress(context.Context, cloud.Address) error { return nil }

// sweeper takes the group's free volumes for leftovers whenever it deletes a machine.
type sweeper struct{ saboteur }

func (d sweeper) Delete(ctx context.Context, deletions []cloud.Deletion, settings cloud.Settings) []error {
	list, _ := d.ListBelongings(ctx, cloud.BelongingsQuery{Group: groupName, Volumes: cloud.Asked})
	for _, v := range list.Volumes {
		if v.State == cloud.BelongingFree {
			_ = d.DeleteVolume(ctx, v) // A sweep that fails does no harm.
		}
	}
	return d.Driver.Delete(ctx, deletions, settings)
}

// remaker hides that a volume has gone, and attaches an empty one in its place.
type remaker struct{ saboteur }

func (d remaker) ListBelongings(ctx context.Context, query cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	return d.relist(ctx, query, func(v *cloud.Volume) {
		if was := d.world.takeStock().disk(v.ID); was.deleted && was.tampered {
			v.Belonging = cloud.Belonging{ID: v.ID, Owner: was.marks, Zone: was.zone, State: cloud.BelongingFree}
		}
	})
}

func (d remaker) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	d.launchBare(ctx, requests, report)
}

func (d remaker) AttachVolume(ctx context.Context, v cloud.Volume, spec cloud.VolumeSpec, id string) (err error) {
	if d.world.takeStock().disk(v.ID).deleted {
		request := cloud.VolumeRequest{Owner: v.Owner, GroupID: id, Spec: spec, Zone: v.Zone, NotIDs: []string{v.ID}}
		v, err = d.MakeVolume(ctx, request)
		if err != nil {
			return err
		}
	}
	return d.Driver.AttachVolume(ctx, v, spec, id)
}

// muddler lists the volumes of the first two keys as each other's.
type muddler struct{ saboteur }

func (d muddler) ListBelongings(ctx context.Context, query cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	other := map[string]string{"web-0": "web-1", "web-1": "web-0"}
	return d.relist(ctx, query, func(v *cloud.Volume) {
		if key := other[v.Owner.Key]; key != "" && !slices.Contains(query.VolumeIDs, v.ID) {
			v.Owner.Key = key
		}
	})
}

// snatcher calls a volume free that a stranger has, and forces it off the stranger.
type snatcher struct{ saboteur }

func (d snatcher) ListBelongings(ctx context.Context, query cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	return d.relist(ctx, query, func(v *cloud.Volume) {
		if v.State == cloud.BelongingHeld && strings.HasPrefix(v.Holder, strangerPrefix) {
			v.State = cloud.BelongingFree
			v.Holder = ""
		}
	})
}

func (d snatcher) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	d.launchBare(ctx, requests, report)
}

func (d snatcher) AttachVolume(ctx context.Context, v cloud.Volume, spec cloud.VolumeSpec, id string) error {
	d.world.Do(func(fleet *sim.World) { fleet.DetachVolume(fleet.Volume(v.ID)) })
	return d.Driver.AttachVolume(ctx, v, spec, id)
}

// unfenced deletes a machine without seeing it powered off.
type unfenced struct{ saboteur }

func (d unfenced) Delete(ctx context.Context, deletions []cloud.Deletion, settings cloud.Settings) []error {
	deletions = slices.Clone(deletions)
	for i := range deletions {
		deletions[i].Fence = false
	}
	return d.Driver.Delete(ctx, deletions, settings)
}

// restless passes over the address that a key has.
type restless struct{ saboteur }

func (d restless) KeepAddress(ctx context.Context, req cloud.AddressRequest) (cloud.Address, error) {
	if req.Had.ID != "" {
		req.NotIDs = append(slices.Clone(req.NotIDs), req.Had.ID)
		req.Had = cloud.Address{}
	}
	return d.Driver.KeepAddress(ctx, req)
}

// wanderer launches on another free host of the zone than it is asked for.
type wanderer struct{ saboteur }

func (d wanderer) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	requests = slices.Clone(requests)
	d.world.Do(func(fleet *sim.World) {
		for i, req := range requests {
			isOther := func(h *sim.Host) bool { return h.Zone == req.Zone && h.Holder() == nil && h.ID != req.Host }
			if others := cloud.Keep(fleet.Hosts, isOther); len(others) > 0 {
				requests[i].Host = others[0].ID
			}
		}
	})
	d.Driver.Launch(ctx, requests, report)
}
