package provider

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// This file has what a plan checks, and says, of volumes, kept addresses and kept hosts.

// checkVolumeEdits compares the blocks with those of the last apply.
func (c planCheck) checkVolumeEdits() {
	for _, wanted := range c.config.Volumes {
		c.checkExistingKeys(wanted)
		i := slices.IndexFunc(c.oldVolumes, func(old group.DataVolume) bool { return old.Name == wanted.Name })
		if i < 0 {
			continue
		}
		old := c.oldVolumes[i]
		inUse := cloud.Keep(c.state.VolumesOf(c.config.Desired, c.plan.Keys()...), func(v group.Volume) bool {
			return v.Name == wanted.Name
		})
		named := cloud.Keep(inUse, func(v group.Volume) bool { return wanted.Existing[v.Key] == v.ID })
		made := cloud.Keep(inUse, func(v group.Volume) bool { return wanted.Existing[v.Key] != v.ID })
		smaller := cloud.Keep(named, func(v group.Volume) bool { return v.SizeGiB < wanted.SizeGiB })
		if wanted.SizeGiB > old.SizeGiB && len(smaller) > 0 {
			c.diags.Append(existingNotGrownWarning(smaller))
		}
		larger := cloud.Keep(made, func(v group.Volume) bool { return v.SizeGiB > wanted.SizeGiB && !v.IsLost() })
		isLowered := wanted.SizeGiB != 0 && wanted.SizeGiB < old.SizeGiB
		if isLowered && len(larger) > 0 {
			c.diags.Append(cannotShrinkVolumes(wanted, larger))
		}
		if len(made) > 0 && len(c.config.volumeSpecs) > 0 && !makeAlike(old.VolumeSpec, wanted.VolumeSpec) {
			c.diags.Append(volumesUnchangedWarning(wanted.Name, made))
		}
	}
}

// makeAlike reports whether the specs agree on all that is fixed when a volume is made.
func makeAlike(a, b cloud.VolumeSpec) bool {
	isEncrypted := func(spec cloud.VolumeSpec) bool { return spec.Encrypted != nil && *spec.Encrypted }
	isAsFast := a.Type == b.Type && a.IOPS == b.IOPS && a.Throughput == b.Throughput
	return isAsFast && a.KMSKeyID == b.KMSKeyID && isEncrypted(a) == isEncrypted(b)
}

// checkExistingKeys refuses a misspelt key, which would leave the real one to start on an empty disk.
func (c planCheck) checkExistingKeys(wanted group.DataVolume) {
	unknown := cloud.Keep(placement.SortedKeys(wanted.Existing), func(key string) bool {
		return !c.plan.Has(key) && !c.state.Has(key) && len(c.state.Volumes[key]) == 0
	})
	if len(unknown) > 0 && !c.plan.KeysUnknown {
		c.refuseUnlessUnedited(errorAt(dataVolumePath, invalidVolumeSummary, fmt.Sprintf(
			"existing of %q names %s, but the group's keys are: %s. Correct the entry or remove it.",
			wanted.Name, keyList(unknown), keyList(c.plan.Keys()))))
	}
}

// checkLiveVolumes says what each key's disks will be, given the state with the volumes that the cloud has now.
func (c planCheck) checkLiveVolumes(answers cloudAnswers) {
	if c.plan.KeysUnknown || c.config.BelongingsUnknown {
		return
	}
	live := answers.withBelongings
	isRebuiltGroup := c.change == created && len(live.Volumes) > 0
	if left := c.leftBehindByCreate(live, answers.namesakes); len(left) > 0 {
		c.diags.Append(createLeavesVolumes(c.config.Name, c.plan.Keys(), left))
		return
	}
	var returning []group.Volume
	var empty []string
	var hindered []group.Hindrance
	for _, key := range c.plan.Keys() {
		known := group.VolumeIDs(c.state.VolumesOf(c.config.Desired, key))
		for _, slot := range live.Slots(c.config.Desired, key) {
			v := slot.Volume
			isNewToKey := !c.state.Has(key) || !slices.Contains(known, v.ID)
			mayExpectData := c.state.Members[key].HasRun() || len(live.Volumes[key]) > 0 || isRebuiltGroup
			switch {
			case slot.IsEmpty() && mayExpectData:
				empty = append(empty, slot.Name+" of "+key)
			case slot.IsEmpty() || !isNewToKey:
			case v.Existing && v.IsLost():
				c.refuseUnlessUnedited(errorAt(dataVolumePath, invalidVolumeSummary, fmt.Sprintf(
					"existing names %s as %s of %s, and that is %s or not this account's.", v.ID, v.Name, key, v.State)))
			case !v.Existing:
				returning = append(returning, v)
			}
		}
		// The machines of a tainted group have its volumes until they are destroyed.
		if text := c.whyUnbuildable(live, key); text != "" && len(answers.namesakes) == 0 {
			hindered = append(hindered, group.Hindrance{Key: key, Text: text})
		}
	}
	if len(returning) > 0 {
		c.diags.Append(returningVolumesWarning(c.config.Name, returning))
	}
	if len(empty) > 0 {
		c.diags.Append(emptyVolumesWarning(c.config.Name, empty))
	}
	if len(hindered) > 0 {
		c.diags.Append(unbuildableWarning(c.config.Name, hindered))
	}
	if kept := c.newlyUnused(live); len(kept) > 0 {
		c.diags.Append(keptVolumesWarning(c.config.Name, volumeLines(kept)))
	}
}

// leftBehindByCreate lists the volumes of an earlier group of the name that a new one would do without, by mistake
// for all that can be told. That must be an error, since Terraform drops the warnings of a replacement.
func (c planCheck) leftBehindByCreate(live group.State, namesakes []cloud.Machine) []group.Volume {
	if c.change != created || c.config.TaintIDsUnknown {
		return nil
	}
	d := c.config.Desired
	isInUse := cloud.SetOf(group.VolumeIDs(live.VolumesOf(d, c.plan.Keys()...)))
	maps.Copy(isInUse, d.TaintIDs)
	startsEmpty := map[cloud.Owner]bool{} // by key and name, and by name alone
	for _, key := range c.plan.Keys() {
		for _, slot := range cloud.Keep(live.Slots(d, key), group.Slot.IsEmpty) {
			startsEmpty[cloud.Owner{Key: key, Name: slot.Name}] = true
			startsEmpty[cloud.Owner{Name: slot.Name}] = true
		}
	}
	isNamesake := map[string]bool{} // by ID
	for _, m := range namesakes {
		isNamesake[m.ID] = true
	}
	// A sized group that has shrunk has gaps in its keys, and a new one has none.
	withoutKey := cloud.Keep(live.AllVolumes(), func(v group.Volume) bool {
		isServing := isNamesake[v.Holder]
		return !c.plan.Has(v.Key) && (isServing || startsEmpty[cloud.Owner{Name: v.Name}])
	})
	notFound := cloud.Keep(c.replacedVolumes, func(v group.Volume) bool {
		return v.Standing == group.Own && startsEmpty[cloud.Owner{Key: v.Key, Name: v.Name}]
	})
	return cloud.Keep(slices.Concat(withoutKey, notFound), func(v group.Volume) bool { return !isInUse[v.ID] })
}

// whyUnbuildable says what stands in the way of a machine that the plan builds.
func (c planCheck) whyUnbuildable(live group.State, key string) string {
	if c.plan.Steps[key].Action == group.Keep || c.config.TaintIDsUnknown {
		return ""
	}
	if obstacle := live.Obstacle(c.config.Desired, key); obstacle != "" {
		return obstacle
	}
	return live.HeldElsewhere(c.config.Desired, key)
}

// newlyUnused lists the volumes that the plan leaves to no key. Those that earlier plans have named are left out.
func (c planCheck) newlyUnused(live group.State) []group.Volume {
	inUse := live.VolumesOf(c.config.Desired, c.plan.Keys()...)
	isAccountedFor := cloud.SetOf(group.VolumeIDs(slices.Concat(inUse, c.plan.DeleteVolumes)))
	return cloud.Keep(live.AllVolumes(), func(v group.Volume) bool {
		wasInUse := c.state.Members[v.Key].Shown.Volumes[v.Name] == v.ID
		isNews := wasInUse || !c.state.HasVolume(v)
		return isNews && !isAccountedFor[v.ID] && v.State != cloud.BelongingGone
	})
}

// warnOfBelongings needs nothing of the cloud.
func (c planCheck) warnOfBelongings() {
	if len(c.plan.DeleteVolumes) > 0 {
		c.diags.Append(deletedVolumesWarning(c.state.Name, c.plan.DeleteVolumes, c.plan.Provisional))
	}
	if keys := c.keysChangingAddress(); len(keys) > 0 {
		c.diags.Append(addressChangeWarning(c.state.Name, keys))
	}
	leavingHosts := cloud.Keep(c.plan.Launches(), func(key string) bool {
		return c.state.LeavesHost(c.config.Desired, key)
	})
	if len(leavingHosts) > 0 {
		c.diags.Append(leftDisksWarning(c.state.Name, leavingHosts))
	}
	asksForSurge := c.config.model.Rebalance.ValueBool() || c.config.namesSurge
	if asksForSurge && c.config.KeepsBelongings() && c.change != unedited {
		c.diags.Append(noSurgeWarning(c.config.Name))
	}
}

// keysChangingAddress lists those whose next machine will not have the addresses that they show now.
func (c planCheck) keysChangingAddress() []string {
	if !c.config.KeepAddress || c.config.NetworkUnknown {
		return nil
	}
	untied := c.state.WithTiesUndone(c.config.Desired)
	return cloud.Keep(c.plan.Keys(), func(key string) bool {
		isMentioned := c.change != unedited || c.plan.Steps[key].Action != group.Keep
		return isMentioned && untied.MayChangeAddress(c.config.Desired, key)
	})
}

// checkRenamedVolumes refuses a new name under which the keys would start on empty disks.
func (c planCheck) checkRenamedVolumes() {
	isAccountedFor := map[string]bool{}
	maps.Copy(isAccountedFor, c.config.TaintIDs)
	for _, wanted := range c.config.Volumes {
		for _, id := range wanted.Existing {
			isAccountedFor[id] = true
		}
	}
	inUse := c.state.VolumesOf(group.Desired{Volumes: c.oldVolumes}, c.state.Keys()...)
	unnamed := cloud.Keep(inUse, func(v group.Volume) bool {
		return !isAccountedFor[v.ID] && v.State != cloud.BelongingGone
	})
	if len(unnamed) > 0 {
		c.diags.Append(renameLeavesVolumes(c.state.Name, unnamed))
	}
}
