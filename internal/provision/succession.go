package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// A key's belongings never have two holders. This file says when its next machine may be launched.

// prepareBelongings does what must be done before any machine is launched or removed.
func (r *run) prepareBelongings(ctx context.Context) {
	if !r.desired.KeepsBelongings() {
		return
	}
	r.claimVolumes(ctx)
	r.announcePeers(ctx)
	// If this fails, the older listing is the best that is known.
	_ = r.relistIfStale(ctx)
}

// withoutHeldBack returns those of the launches that may look for a place. Each of the others waits for
// its key's earlier machine to go, or is given up.
func (r *run) withoutHeldBack(ctx context.Context, launches []*launch) []*launch {
	if !r.desired.KeepsBelongings() {
		return launches
	}
	var free []*launch
	for _, l := range launches {
		obstacles := r.obstaclesOf(l.key())
		mustWait := false
		if len(obstacles) == 0 {
			mustWait, obstacles = r.predecessorsOf(l.key())
		}
		switch {
		case len(obstacles) > 0:
			r.advanceLaunch(ctx, l, givenUp{obstacles: obstacles})
		case mustWait:
			tflog.Info(ctx, "waiting for a key's earlier machine to go", map[string]any{"key": l.key()})
			r.advanceLaunch(ctx, l, predecessorAwaited{zone: r.state.TieOf(r.desired, l.key()).Zone})
		default:
			r.advanceLaunch(ctx, l, noPlaceFound{})
			free = append(free, l)
		}
	}
	return free
}

// obstaclesOf says why the key can get no new machine in this run, whatever is removed for it.
func (r *run) obstaclesOf(key string) []Problem {
	if text := cmp.Or(r.volumeObstacle(key), r.addressObstacle(key)); text != "" {
		return []Problem{{Text: text}}
	}
	return nil
}

func (r *run) volumeObstacle(key string) string {
	if obstacle := r.state.Obstacle(r.desired, key); obstacle != "" {
		return obstacle
	}
	slots := r.state.Slots(r.desired, key)
	mayHaveUnseenVolume := slices.ContainsFunc(slots, group.Slot.IsEmpty) && len(r.state.GivenUpIDs(r.desired, key)) == 0
	switch {
	case r.desired.NamesUnseenVolume(r.state, key):
		return "the volume that existing names for it cannot be read"
	case mayHaveUnseenVolume && r.belongings.incomplete != nil:
		return "it may have a volume in a part of the cloud that cannot be read: " + r.belongings.incomplete.Error()
	default:
		return ""
	}
}

func (r *run) addressObstacle(key string) string {
	address := r.state.AddressOf(r.desired, key)
	switch {
	case address.State == cloud.BelongingGone:
		return "its address " + address.Describe() + " has gone since the plan; plan again to give it another"
	case r.peersErr != nil:
		return "{zoned.peers} needs an address for every key: " + r.peersErr.Error()
	default:
		return ""
	}
}

// whyNotReplaceable is for a key whose machine is about to be taken down. It says what would keep
// its successor from being launched afterwards.
func (r *run) whyNotReplaceable(key string, seen sightings, guard group.VolumeGuard) []Problem {
	if !r.desired.KeepsBelongings() {
		return nil
	}
	if obstacles := r.obstaclesOf(key); len(obstacles) > 0 {
		return obstacles
	}
	if text := cmp.Or(r.state.HeldElsewhere(r.desired, key), r.whyUnfitToHandOver(key, seen)); text != "" {
		return []Problem{{Text: text}}
	}
	machine := r.state.Members[key].Machine
	m, _ := r.listing.Lookup(r.state, machine)
	if err := guard.CheckDelete(m); err != nil {
		return []Problem{{Text: machine.Describe() + ": " + err.Error()}}
	}
	_, obstacles := r.predecessorsOf(key)
	return obstacles
}

// whyUnfitToHandOver names a belonging that the latest listing does not show to be sound.
func (r *run) whyUnfitToHandOver(key string, seen sightings) string {
	ids := group.VolumeIDs(r.state.VolumesOf(r.desired, key))
	address := r.state.AddressOf(r.desired, key)
	if address.Use == group.Used && address.PrivateIP == r.state.Members[key].Machine.PrivateIP {
		ids = append(ids, address.ID)
	}
	for _, id := range ids {
		if state := seen[id].State; state != cloud.BelongingFree && state != cloud.BelongingHeld {
			return id + ", which its successor needs, is " + cmp.Or(string(state), "not shown by the cloud")
		}
	}
	return ""
}

// predecessorsOf reports whether a machine that may have the key's belongings is on its way out. It
// returns obstacles if one is not. An address that ties nothing is not worth a long wait.
func (r *run) predecessorsOf(key string) (mustWait bool, obstacles []Problem) {
	for _, rm := range slices.Concat(r.removalsByKey[key], r.keylessRemovals) {
		switch {
		case rm.phase == gone || rm.isStruckOut:
		case !r.state.IsPredecessor(r.desired, key, rm.Retiree):
			mustWait = mustWait || r.isSoonToFreeAddress(key, rm) || r.mayBeLeftRunning(key, rm)
		case rm.in(onTime...) || rm.in(late...):
			mustWait = true
		default:
			obstacles = append(obstacles, rm.problem(""), r.awaitedPredecessor(key, rm.Retiree))
		}
	}
	for _, retiree := range r.state.Retiring {
		isSuccessor := retiree.Machine.ID == r.plan.Steps[key].Spare
		if !isSuccessor && r.state.IsPredecessor(r.desired, key, retiree) {
			text := retiree.Machine.Describe() + " was built for the key earlier, and the next plan will name it"
			obstacles = append(obstacles, Problem{Zone: retiree.Machine.Zone, Text: text}, r.awaitedPredecessor(key, retiree))
		}
	}
	return mustWait, obstacles
}

// awaitedPredecessor says what the key waits for, and the way out.
func (r *run) awaitedPredecessor(key string, earlier group.Retiree) Problem {
	needed := cloud.Choices(r.state.ToHandOver(r.desired, key, earlier))
	return Problem{Text: fmt.Sprintf("its successor needs %s, and is not built until it has gone; "+
		"if it never will, list %s in taint_ids, and the key starts afresh", needed, needed)}
}

func (r *run) isSoonToFreeAddress(key string, rm *removal) bool {
	zone := rm.Machine.Zone
	mayHaveIt := rm.Key == key && r.state.AddressOf(r.desired, key).Serves(zone)
	return mayHaveIt && rm.in(onTime...) && !r.desired.Evacuates(zone, r.zones())
}

// mayBeLeftRunning reports whether the key has a machine that is up, such as one that could get no volume, and
// whose delete is yet to be accepted. A kill would leave both it and the next one.
func (r *run) mayBeLeftRunning(key string, rm *removal) bool {
	isUp := rm.Key == key && group.IsUp(rm.sighting)
	return isUp && rm.phase == deleting && !r.desired.Evacuates(rm.Machine.Zone, r.zones())
}

// hasStuckAddress reports whether the key does better with a new address in the zone than by waiting for
// its own, which ties nothing and which another of its machines may have.
func (r *run) hasStuckAddress(key, zone string) bool {
	address := r.state.AddressOf(r.desired, key)
	if address.Use == group.Used || !address.Serves(zone) {
		return false
	}
	isEvacuees := r.plan.Steps[key].Action == group.Evacuate && address.PrivateIP == r.state.Members[key].Machine.PrivateIP
	mayHaveIt := func(rm *removal) bool { return address.Serves(rm.Machine.Zone) }
	return isEvacuees || slices.ContainsFunc(r.removalsOf(key), mayHaveIt)
}

// mustFence reports whether the machine must be seen powered off before it is deleted. Listing it in
// taint_ids is the user's word that it writes no more.
func (r *run) mustFence(rm *removal, guard group.VolumeGuard) bool {
	return guard.MayWrite(rm.Retiree) && !r.desired.Taints(rm.Machine)
}
