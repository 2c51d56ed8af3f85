package group

import (
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Hindrance says why a key's machine is not replaced, or lacks a volume.
type Hindrance struct {
	Key string
	// Text is a clause, such as "its volume vol-1 is gone; ...".
	Text string
}

// ExistingError says that a data volume's existing names a volume which its key cannot be given.
type ExistingError struct{ Text string }

func (e *ExistingError) Error() string { return e.Text }

// checkExisting looks at the entries that are new, since the others have been accepted.
func (p *planner) checkExisting(keys []string) error {
	d := p.desired
	if d.TaintIDsUnknown || len(d.Volumes) == 0 {
		return nil
	}
	recorded := p.state.volumesByID()
	for _, wanted := range d.Volumes {
		for _, key := range keys {
			id := d.existingID(wanted, key)
			v, isRecorded := recorded[id]
			if id == "" || (v.Key == key && v.Name == wanted.Name) {
				continue
			}
			if isRecorded && p.Has(v.Key) && p.state.isUsing(d, v) {
				return &ExistingError{fmt.Sprintf("%s is in use, and cannot also be %s of %s", v.Describe(), wanted.Name, key)}
			}
			unnamed := wanted
			unnamed.Existing = nil
			if own := p.state.slot(d, key, unnamed).Volume; own.ID != "" && !own.IsLost() {
				return &ExistingError{fmt.Sprintf("%s has the volume %s already; to rebuild it with %s, "+
					"list %s in taint_ids, which keeps that volume", key, own.Describe(), id, own.ID)}
			}
		}
	}
	return nil
}

func (s State) isUsing(d Desired, v Volume) bool {
	return slices.ContainsFunc(s.VolumesOf(d, v.Key), func(own Volume) bool { return own.ID == v.ID })
}

// Obstacle says why the key can be given no new machine, whatever the room. It is empty if it can.
func (s State) Obstacle(d Desired, key string) string {
	for _, slot := range s.Slots(d, key) {
		if slot.Obstacle != "" {
			return slot.Obstacle
		}
	}
	zonal := s.zonalVolumes(d, key)
	for _, v := range zonal {
		if v.Zone != zonal[0].Zone {
			return fmt.Sprintf("its volumes %s and %s are in different zones; list %s in taint_ids, and for its data "+
				"name a copy in %s in existing", zonal[0].Describe(), v.Describe(), v.ID, zonal[0].Zone)
		}
	}
	return ""
}

// HeldElsewhere says which of the key's volumes some other machine than the group's has. It is empty if none.
func (s State) HeldElsewhere(d Desired, key string) string {
	for _, v := range s.VolumesOf(d, key) {
		holdsIt := func(r Retiree) bool { return v.isHeldBy(r.Machine) }
		isOurs := v.isHeldBy(s.Members[key].Machine) || slices.ContainsFunc(s.Retiring, holdsIt)
		if v.State == cloud.BelongingHeld && v.Holder != "" && !isOurs {
			return fmt.Sprintf("its volume %s is attached to %s, and is never taken; detach it there", v.Describe(), v.Holder)
		}
	}
	return ""
}

// outOfReach says why the key's machine cannot be given one of its volumes. It is empty if it can.
func (s State) outOfReach(d Desired, key string) string {
	machine := s.Members[key].Machine
	for _, v := range s.VolumesOf(d, key) {
		if v.Zone != "" && machine.Zone != "" && v.Zone != machine.Zone && !v.isHeldBy(machine) {
			return fmt.Sprintf("its volume %s is not in the zone of its machine; list %s in taint_ids to rebuild it there",
				v.Describe(), machine.ID)
		}
	}
	return s.HeldElsewhere(d, key)
}

// isBlocked reports whether the member must stay as it is, since a volume of its own is lost.
func (p *planner) isBlocked(key string) bool {
	knowsVolumes := len(p.desired.Volumes) > 0 && !p.desired.mayChangeBelongings()
	return knowsVolumes && p.state.Has(key) && p.state.Obstacle(p.desired, key) != ""
}

// hindranceOf says why the key cannot have its volumes. Its machine is then not rolled.
func (p *planner) hindranceOf(key string) string {
	if len(p.desired.Volumes) == 0 || p.desired.mayChangeBelongings() {
		return ""
	}
	if obstacle := p.state.Obstacle(p.desired, key); obstacle != "" || p.state.Members[key].Status == Tainted {
		return obstacle
	}
	return p.state.outOfReach(p.desired, key)
}

// isTiedToExcludedZone reports whether the key's machine could be built nowhere.
func (s State) isTiedToExcludedZone(d Desired, key string) bool {
	if d.mayChangeBelongings() {
		return false
	}
	tie := s.TieOf(d, key)
	spec := d.SpecOf(key)
	return tie.Holds() && !spec.SpecUnknown && !s.Snapshot.Zones.Permits(spec.Zones, tie.Zone)
}

// decideBelongings completes a plan whose actions have all been chosen.
func (p *planner) decideBelongings() {
	d := p.desired
	for _, key := range p.Keys() {
		step := p.Steps[key]
		if step.Action == Keep {
			step.Shown = p.state.show(d, key)
			step.Equip = p.equips(key)
		} else {
			step.Shown = p.state.promise(d, key)
			step.Equip = step.Action == Adopt && len(d.Volumes) > 0
		}
		staysAsItIs := step.Action == Keep && !step.Equip && !d.mayChangeBelongings()
		step.VolumesUnknown = !staysAsItIs && !p.state.areVolumesSettled(d, key)
		if text := p.hindranceOf(key); text != "" && (step.Action == Keep || step.Action == Resume) {
			p.Hindered = append(p.Hindered, Hindrance{Key: key, Text: text})
		}
		if d.NamesUnseenVolume(p.state, key) {
			step.Zone = ""
		}
		p.Steps[key] = step
	}
	p.DeleteVolumes = p.state.deletable(d, p.Remove, p.Has)

	surplus := p.state.SurplusAddresses(d)
	isFree := func(a KeptAddress) bool { return a.State == cloud.BelongingFree }
	// A volume is given up only with the machine that uses it.
	markings := cloud.Keep(p.state.ToMark(d), func(m Marking) bool {
		key := m.Volume.Key
		return !p.state.Members[key].HasMachine() || !p.state.AbandonsVolume(d, key)
	})
	owesVolumes := len(p.DeleteVolumes) > 0 || len(p.state.ToGrow(d)) > 0 || len(markings) > 0
	p.TendsBelongings = owesVolumes || p.state.RetainOwed || slices.ContainsFunc(surplus, isFree)
}

// equips reports whether a machine that is kept lacks a volume, and can be given it.
func (p *planner) equips(key string) bool {
	member := p.state.Members[key]
	lacksVolume := slices.ContainsFunc(p.state.Slots(p.desired, key), func(slot Slot) bool {
		return !slot.Volume.isHeldBy(member.Machine)
	})
	return lacksVolume && member.HasRun() && p.hindranceOf(key) == "" && !p.isUnevacuated[key]
}

// NamesUnseenVolume reports whether existing gives the key a volume whose zone is not known yet.
func (d Desired) NamesUnseenVolume(s State, key string) bool {
	return slices.ContainsFunc(s.Slots(d, key), func(slot Slot) bool {
		return slot.IsEmpty() && d.existingID(slot.DataVolume, key) != ""
	})
}

// DeletedOnDestroy lists the volumes that go when the group is destroyed.
func (s State) DeletedOnDestroy(d Desired) []Volume {
	return s.deletable(d, s.Keys(), func(string) bool { return false })
}

// deletable lists the volumes that go with the leaving keys, and those that should have gone with earlier ones.
func (s State) deletable(d Desired, leaving []string, stays func(key string) bool) []Volume {
	isLeaving := cloud.SetOf(leaving)
	isExisting := d.existingIDs()
	return cloud.Keep(s.AllVolumes(), func(v Volume) bool {
		wanted, _ := d.wantedVolume(v.Name)
		isOurs := !v.Existing && !isExisting[v.ID] && v.Owner == s.ownerOf(v)
		isDue := (v.Standing == Own && isLeaving[v.Key]) || (v.Standing == Condemned && !stays(v.Key))
		mayGo := wanted.DeleteWithKey || d.BelongingsUnknown
		return mayGo && isOurs && isDue && !d.givesUpVolume(v) && v.State != cloud.BelongingGone
	})
}

// ToGrow lists the members' volumes that are smaller than they should be.
func (s State) ToGrow(d Desired) []Slot {
	var small []Slot
	for _, key := range s.keysWithVolumes() {
		small = append(small, cloud.Keep(s.Slots(d, key), func(slot Slot) bool {
			isOursToGrow := !slot.IsEmpty() && slot.Obstacle == "" && slot.Existing[key] != slot.Volume.ID
			isInReach := !d.Evacuates(slot.Volume.Zone, s.Snapshot.Zones) && s.HeldElsewhere(d, key) == ""
			return isOursToGrow && isInReach && slot.Volume.SizeGiB < slot.SizeGiB
		})...)
	}
	return small
}

func (s State) keysWithVolumes() []string {
	return cloud.Keep(placement.SortedKeys(s.Volumes), s.Has)
}

// Marking is a volume whose marks must change. The zero Owner removes them.
type Marking struct {
	Volume Volume
	Owner  cloud.Owner
}

// ToMark lists the volumes that are given up, and the members' that lack their marks. One that existing
// names is marked only if it bears other marks, which would lead some other key to it. Its tags are the user's.
func (s State) ToMark(d Desired) []Marking {
	var markings []Marking
	isNamed := d.existingIDs()
	for _, v := range s.AllVolumes() {
		isLeftUnmarked := isNamed[v.ID] && v.Owner == cloud.Owner{}
		isMismarked := v.Owner != s.ownerOf(v) && !isLeftUnmarked && !v.IsLost()
		switch {
		case d.givesUpVolume(v):
			markings = append(markings, Marking{Volume: v})
		case isMismarked && s.Has(v.Key) && s.isUsing(d, v) && s.HeldElsewhere(d, v.Key) == "":
			markings = append(markings, Marking{Volume: v, Owner: s.ownerOf(v)})
		}
	}
	return markings
}

// Condemn records which volumes a plan has named for deletion. Any other is reprieved.
func (s *State) Condemn(ids []string) {
	isNamed := cloud.SetOf(ids)
	for _, v := range s.AllVolumes() {
		if isNamed[v.ID] {
			v.Standing = Condemned
		} else if v.Standing == Condemned {
			v.Standing = Own
		}
		s.PutVolume(v)
	}
}

// VolumeIDs lists the IDs of the volumes.
func VolumeIDs(volumes []Volume) []string {
	var ids []string
	for _, v := range volumes {
		ids = append(ids, v.ID)
	}
	return ids
}
