package provision

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// A new volume is made only for a machine that has booted. So a try that fails leaves none behind,
// and nothing ever has to judge whether a volume has held data.

// equipment is the work of giving one machine its key's volumes. It runs beside the loop.
type equipment struct {
	machine group.Record
	slots   []group.Slot
	// request is for any slot that is empty, once it has that slot's name and spec.
	request cloud.VolumeRequest
	// refusal, unless it is nil, says why no volume may be made or attached.
	refusal error
}

func (r *run) equipmentOf(key string, machine group.Record) equipment {
	e := equipment{
		machine: machine,
		slots:   r.state.Slots(r.desired, key),
		request: cloud.VolumeRequest{
			Owner:   cloud.Owner{Group: r.state.Name, Key: key},
			GroupID: r.state.ID,
			Labels:  r.labelsOfBelongings(key, machine.Zone),
			Zone:    machine.Zone,
			NotIDs:  r.state.GivenUpIDs(r.desired, key),
		},
	}
	if obstacle := r.volumeObstacle(key); obstacle != "" {
		e.refusal = unequipped{obstacle}
	}
	return e
}

// equip runs beside the loop, and posts each volume that it makes. Its error is NoCapacity only if the
// key has no volume at all, and so may still go to another zone.
func (r *run) equip(ctx context.Context, e equipment) error {
	if e.refusal != nil || len(e.slots) == 0 {
		return e.refusal
	}
	// Its data comes first, whatever becomes of a new volume.
	filled := cloud.Keep(e.slots, func(slot group.Slot) bool { return !slot.IsEmpty() })
	if err := r.attachOnceFree(ctx, e.machine, filled); err != nil {
		return err
	}
	var made []group.Slot
	for _, slot := range cloud.Keep(e.slots, group.Slot.IsEmpty) {
		var err error
		slot.Volume, err = r.makeVolume(ctx, e.request, slot.VolumeSpec)
		hasNone := len(filled)+len(made) == 0 && slot.IsEmpty()
		if cloud.KindOf(err) == cloud.NoCapacity && hasNone {
			return err
		}
		if err != nil {
			return cannot("make", slot.Name, err)
		}
		made = append(made, slot)
	}
	// A listing shows all the group's volumes, so none is spent on those that the driver has just seen free.
	if slices.ContainsFunc(made, func(slot group.Slot) bool { return slot.Volume.State != cloud.BelongingFree }) {
		return r.attachOnceFree(ctx, e.machine, made)
	}
	return r.attachVolumes(ctx, e.machine, made)
}

// unequipped says why a machine lacks a volume. The machine stays, for a later apply to try again.
type unequipped struct{ text string }

func (e unequipped) Error() string { return e.text }

func cannot(verb, name string, err error) error {
	return unequipped{fmt.Sprintf("cannot %s its volume %q: %v", verb, name, err)}
}

func (r *run) makeVolume(
	ctx context.Context, request cloud.VolumeRequest, spec cloud.VolumeSpec,
) (group.Volume, error) {
	request.Owner.Name = spec.Name
	request.Spec = spec
	made, err := r.driver.MakeVolume(ctx, request)
	v := group.Volume{Volume: made, Key: request.Owner.Key, Name: spec.Name}
	if v.ID != "" {
		tflog.Info(ctx, "a key has a new volume", map[string]any{"volume": v.Describe()})
		r.inbox.post(func() { r.state.PutVolume(v) })
	}
	return v, err
}

// attachOnceFree waits for a listing to show each of the volumes free, or with the machine.
func (r *run) attachOnceFree(ctx context.Context, machine group.Record, slots []group.Slot) error {
	need := want{machineID: machine.ID}
	for _, slot := range slots {
		need.ids = append(need.ids, slot.Volume.ID)
	}
	var seen sightings
	unmet := r.watch.await(ctx, []want{need}, func(_ []int, shown sightings) { seen = shown })
	if err := unmet[0]; err != nil {
		return unequipped{"cannot attach its volumes: " + err.Error()}
	}
	for i, slot := range slots {
		slots[i].Volume.State = seen[slot.Volume.ID].State
	}
	return r.attachVolumes(ctx, machine, slots)
}

// attachVolumes takes it that the machine has those of the volumes that are not free.
func (r *run) attachVolumes(ctx context.Context, machine group.Record, slots []group.Slot) error {
	for _, slot := range slots {
		v := slot.Volume
		if v.State == cloud.BelongingFree {
			tflog.Info(ctx, "attaching a volume", map[string]any{"volume": v.Describe(), "machine": machine.ID})
			if err := r.driver.AttachVolume(ctx, v.Volume, slot.VolumeSpec, machine.ID); err != nil {
				return cannot("attach", slot.Name, err)
			}
		}
		r.inbox.post(func() { r.state.NoteAttached(v, machine.ID) })
	}
	return nil
}

// equipKeptMachines gives the machines that stay the volumes which they lack.
func (r *run) equipKeptMachines(ctx context.Context) {
	var jobs []equipment
	for _, key := range r.plan.Keys(group.Keep, group.Adopt) {
		if r.plan.Steps[key].Equip {
			jobs = append(jobs, r.equipmentOf(key, r.state.Members[key].Machine))
		}
	}
	errs := r.callEach(ctx, len(jobs), func(ctx context.Context, i int) error { return r.equip(ctx, jobs[i]) })
	for i, err := range errs {
		r.reportUntended(jobs[i].request.Owner.Key+", "+jobs[i].machine.Describe(), err)
	}
}

// growVolumes comes before a roll, so that a new machine finds its disk at the new size.
func (r *run) growVolumes(ctx context.Context) {
	slots := r.state.ToGrow(r.desired)
	errs := r.callEach(ctx, len(slots), func(ctx context.Context, i int) error {
		tflog.Info(ctx, "growing a volume", map[string]any{"volume": slots[i].Volume.Describe(), "size": slots[i].SizeGiB})
		return r.driver.GrowVolume(ctx, slots[i].Volume.Volume, slots[i].SizeGiB)
	})
	for i, err := range errs {
		r.reportUntended(fmt.Sprintf("growing %s to %d GiB", slots[i].Volume.Describe(), slots[i].SizeGiB), err)
	}
}

// callEach makes n calls beside the loop, and returns the error, or nil, of each.
func (r *run) callEach(ctx context.Context, n int, call func(ctx context.Context, i int) error) []error {
	if n == 0 {
		return nil
	}
	var errs []error
	r.callAndWait(ctx, callLimit(n), func(ctx context.Context) {
		errs = cloud.EachIndex(n, belongingsWidth, func(i int) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return call(ctx, i)
		})
	})
	return errs
}

func (r *run) reportUntended(what string, err error) {
	if err != nil {
		r.report.Untended = append(r.report.Untended, Problem{Text: what + ": " + err.Error()})
	}
}
