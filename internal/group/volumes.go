package group

import (
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// A volume is made only for a machine that has booted, so every volume counts as holding data.

// DataVolume is one volume that every key should have.
type DataVolume struct {
	cloud.VolumeSpec
	// Existing maps keys to volumes that the user has.
	Existing      map[string]string
	DeleteWithKey bool
}

// Volume is what is remembered of one of a key's volumes. It is stored in private state.
type Volume struct {
	cloud.Volume
	// Key and Name say whose it is, whatever its marks.
	Key  string `json:"key"`
	Name string `json:"name"`
	// Existing says that the user has named it. It is then never deleted.
	Existing bool     `json:"existing,omitempty"`
	Standing Standing `json:"standing,omitempty"`
}

// Standing is what a volume is to its key. Its values are stored.
type Standing string

// The standings.
const (
	Own Standing = ""
	// Rival is for one that was found beside another of the same key and name.
	Rival Standing = "rival"
	// GivenUp is for one that taint_ids has listed, and that may still bear the marks.
	GivenUp Standing = "given up"
	// Condemned is for one that a plan has named for deletion, and that has not been deleted yet.
	Condemned Standing = "condemned"
)

// Describe names the volume for a message, as in "vol-1 (data of web-0) in z3".
func (v Volume) Describe() string {
	text := fmt.Sprintf("%s (%s of %s)", v.ID, v.Name, v.Key)
	if v.Zone != "" {
		text += " in " + v.Zone
	}
	return text
}

// IsLost reports whether no machine can have the volume any more.
func (v Volume) IsLost() bool {
	return v.State == cloud.BelongingGone || v.State == cloud.BelongingBroken
}

func (v Volume) isHeldBy(machine Record) bool { return machine.ID != "" && v.Holder == machine.ID }

// ownerOf returns the marks that the volume should bear.
func (s State) ownerOf(v Volume) cloud.Owner {
	return cloud.Owner{Group: s.Name, Key: v.Key, Name: v.Name}
}

// PutVolume adds the volume to its key's, or replaces the one of its ID.
func (s *State) PutVolume(v Volume) {
	if s.Volumes == nil {
		s.Volumes = map[string][]Volume{}
	}
	i := slices.IndexFunc(s.Volumes[v.Key], func(other Volume) bool { return other.ID == v.ID })
	if i < 0 {
		s.Volumes[v.Key] = append(s.Volumes[v.Key], v)
	} else {
		s.Volumes[v.Key][i] = v
	}
}

// NoteAttached records that the machine has the volume, which is then its key's own.
func (s *State) NoteAttached(v Volume, machineID string) {
	v.State = cloud.BelongingHeld
	v.Holder = machineID
	s.promote(&v)
	s.PutVolume(v)
}

// DropVolume forgets the volume.
func (s *State) DropVolume(v Volume) {
	s.Volumes[v.Key] = cloud.Keep(s.Volumes[v.Key], func(other Volume) bool { return other.ID != v.ID })
	if len(s.Volumes[v.Key]) == 0 {
		delete(s.Volumes, v.Key)
	}
}

// HasVolume reports whether the volume is recorded under its key.
func (s State) HasVolume(v Volume) bool {
	return slices.ContainsFunc(s.Volumes[v.Key], func(other Volume) bool { return other.ID == v.ID })
}

// AllVolumes lists the volumes in the order of their keys.
func (s State) AllVolumes() []Volume { return flatten(s.Volumes) }

// Slot is one wanted volume of one key.
type Slot struct {
	DataVolume
	// Volume is the one that fills it. Its ID is empty if there is none.
	Volume Volume
	// Obstacle, unless it is empty, says why no machine can be given it, and how to go on.
	Obstacle string
}

// IsEmpty reports whether the key has no such volume yet.
func (slot Slot) IsEmpty() bool { return slot.Volume.ID == "" }

// Slots lists the volumes that the key should have.
func (s State) Slots(d Desired, key string) []Slot {
	slots := make([]Slot, len(d.Volumes))
	for i, wanted := range d.Volumes {
		slots[i] = s.slot(d, key, wanted)
	}
	return slots
}

func (s State) slot(d Desired, key string, wanted DataVolume) Slot {
	slot := Slot{DataVolume: wanted}
	candidates := cloud.Keep(s.Volumes[key], func(v Volume) bool {
		isNamed := d.existingID(wanted, key) == "" || d.existingID(wanted, key) == v.ID
		return v.Name == wanted.Name && isNamed && !d.givesUpVolume(v)
	})
	candidates = preferring(candidates, func(v Volume) bool { return v.isHeldBy(s.Members[key].Machine) })
	candidates = preferring(candidates, func(v Volume) bool { return v.Standing != Rival })
	if len(candidates) == 0 {
		return slot
	}
	slot.Volume = candidates[0]
	displaced := slices.IndexFunc(s.Volumes[key], func(v Volume) bool {
		isAnother := v.Name == wanted.Name && v.ID != slot.Volume.ID && !d.givesUpVolume(v)
		return isAnother && v.isHeldBy(s.Members[key].Machine)
	})
	switch {
	case displaced >= 0:
		id := s.Volumes[key][displaced].ID
		slot.Obstacle = fmt.Sprintf("its machine has %s as its volume %q; to rebuild it with %s, list %s in taint_ids, "+
			"which keeps that volume", id, wanted.Name, slot.Volume.ID, id)
	case len(candidates) > 1:
		slot.Obstacle = fmt.Sprintf("%s and %s both bear the marks of its volume %q; list the one that it must not "+
			"use in taint_ids", candidates[0].ID, candidates[1].ID, wanted.Name)
	case slot.Volume.IsLost():
		slot.Obstacle = fmt.Sprintf("its volume %s is %s; restore it, name a copy in existing, or list %s in "+
			"taint_ids to start with an empty disk", slot.Volume.Describe(), slot.Volume.State, slot.Volume.ID)
	}
	return slot
}

// preferring returns the items that are preferred or, if none is, all.
func preferring[T any](items []T, isPreferred func(T) bool) []T {
	if len(items) <= 1 {
		return items
	}
	if preferred := cloud.Keep(items, isPreferred); len(preferred) > 0 {
		return preferred
	}
	return items
}

// existingID returns the volume that the user has named for the key, unless they have given it up since.
func (d Desired) existingID(wanted DataVolume, key string) string {
	if id := wanted.Existing[key]; !d.TaintIDs[id] {
		return id
	}
	return ""
}

func (d Desired) givesUpVolume(v Volume) bool {
	return v.Standing == GivenUp || d.TaintIDs[v.ID]
}

// wantedVolume returns the block of that name.
func (d Desired) wantedVolume(name string) (DataVolume, bool) {
	i := slices.IndexFunc(d.Volumes, func(wanted DataVolume) bool { return wanted.Name == name })
	if i < 0 {
		return DataVolume{}, false
	}
	return d.Volumes[i], true
}

// VolumesOf lists the wanted volumes that the keys have.
func (s State) VolumesOf(d Desired, keys ...string) []Volume {
	var volumes []Volume
	for _, key := range keys {
		for _, wanted := range d.Volumes {
			if slot := s.slot(d, key, wanted); !slot.IsEmpty() {
				volumes = append(volumes, slot.Volume)
			}
		}
	}
	return volumes
}

// GivenUpIDs lists the volumes that the key must not get back.
func (s State) GivenUpIDs(d Desired, key string) []string {
	var ids []string
	for _, v := range cloud.Keep(s.Volumes[key], d.givesUpVolume) {
		ids = append(ids, v.ID)
	}
	return ids
}

// AbandonsVolume reports whether taint_ids lists a volume that the key has been using.
func (s State) AbandonsVolume(d Desired, key string) bool {
	return slices.ContainsFunc(s.Volumes[key], func(v Volume) bool {
		wanted, isWanted := d.wantedVolume(v.Name)
		if !isWanted || v.Standing == GivenUp || !d.givesUpVolume(v) {
			return false
		}
		// An apply that was killed may have given the key another already.
		machine := s.Members[key].Machine
		other := s.slot(d, key, wanted).Volume
		hasMovedOn := other.isHeldBy(machine) || (v.Standing == Rival && other.ID != "")
		return v.isHeldBy(machine) || !hasMovedOn
	})
}

// RecallVolumes records the volumes that the member shows and the state lacks, as it does when private
// state has been lost. A read by their IDs tells the rest.
func (s *State) RecallVolumes(key string) {
	shown := s.Members[key].Shown.Volumes
	for _, name := range placement.SortedKeys(shown) {
		if !slices.ContainsFunc(s.Volumes[key], func(v Volume) bool { return v.Name == name }) {
			unread := cloud.Belonging{ID: shown[name], State: cloud.BelongingBusy}
			s.PutVolume(Volume{Volume: cloud.Volume{Belonging: unread}, Key: key, Name: name})
		}
	}
}
