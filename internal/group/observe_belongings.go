package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// BelongingsQuery asks for what the group has, or may have under d. A kind that it has no
// reason to expect is asked for as otherwise says.
func (s State) BelongingsQuery(d Desired, otherwise cloud.Asking) cloud.BelongingsQuery {
	query := cloud.BelongingsQuery{Group: s.Name, Volumes: otherwise, Addresses: otherwise}
	if len(d.Volumes) > 0 || len(s.Volumes) > 0 {
		query.Volumes = cloud.Asked
	}
	if d.KeepAddress || len(s.Addresses) > 0 {
		query.Addresses = cloud.Asked
	}
	ids := d.existingIDs()
	for _, v := range s.AllVolumes() {
		ids[v.ID] = true
	}
	query.VolumeIDs = placement.SortedKeys(ids)
	for _, a := range s.AllAddresses() {
		query.AddressIDs = append(query.AddressIDs, a.ID)
	}
	return query
}

func (d Desired) existingIDs() map[string]bool {
	ids := map[string]bool{}
	for _, wanted := range d.Volumes {
		for _, id := range wanted.Existing {
			ids[id] = true
		}
	}
	return ids
}

// ObserveBelongings records what a listing shows of volumes and addresses, for a group that is
// to have the keys. Whatever it does not show stays as it was.
func (s *State) ObserveBelongings(d Desired, keys []string, list cloud.BelongingsList) {
	if len(list.Volumes) == 0 && len(list.Addresses) == 0 {
		return
	}
	listed := map[string]cloud.Volume{}
	for _, v := range list.Volumes {
		listed[v.ID] = v
	}
	isKey := cloud.SetOf(keys)
	for _, v := range s.AllVolumes() {
		if seen, isListed := listed[v.ID]; isListed {
			s.observeVolume(d, v, seen, isKey[v.Key])
		}
	}
	s.takeInExisting(d, keys, listed)
	s.takeInMarked(list.Volumes)
	s.observeAddresses(list.Addresses)
}

// observeVolume remembers a volume that has gone for as long as its key would miss it.
func (s *State) observeVolume(d Desired, v Volume, seen cloud.Volume, hasKey bool) {
	isAnothers := !v.Existing && seen.Owner.Group != "" && seen.Owner.Group != s.Name
	if seen.State == cloud.BelongingGone || isAnothers {
		v.State = cloud.BelongingGone
		v.Holder = ""
	} else {
		// Without its marks, it may not tell where its machines must be.
		if seen.Owner.Group == "" && seen.Zone == "" {
			seen.Zone = v.Zone
		}
		v.Volume = seen
	}
	if v.Standing == Rival && v.isHeldBy(s.Members[v.Key].Machine) {
		s.promote(&v)
	}

	wanted, isWanted := d.wantedVolume(v.Name)
	isReplaced := d.existingID(wanted, v.Key) != "" && d.existingID(wanted, v.Key) != v.ID
	isKeys := v.Standing == Own || v.Standing == Condemned
	isMissed := hasKey && (isWanted || s.Imported) && isKeys && !isReplaced
	isLetGo := v.Standing == GivenUp && v.Owner.Group != s.Name
	if isLetGo || (v.State == cloud.BelongingGone && !isMissed) {
		s.DropVolume(v)
	} else {
		s.PutVolume(v)
	}
}

// promote makes the volume its key's own, in place of any other of its name.
func (s *State) promote(v *Volume) {
	for _, other := range s.Volumes[v.Key] {
		if other.Name == v.Name && other.Standing == Own {
			other.Standing = Rival
			s.PutVolume(other)
		}
	}
	v.Standing = Own
}

// takeInExisting files each volume that the user has named under its key, wherever it was before.
func (s *State) takeInExisting(d Desired, keys []string, listed map[string]cloud.Volume) {
	recorded := s.volumesByID()
	for _, wanted := range d.Volumes {
		for _, key := range keys {
			seen, isListed := listed[d.existingID(wanted, key)]
			if !isListed {
				continue
			}
			v := Volume{Volume: seen, Key: key, Name: wanted.Name, Existing: true}
			if earlier, found := recorded[v.ID]; found {
				v.Zone = earlier.Zone
				s.DropVolume(earlier)
			}
			s.promote(&v)
			s.PutVolume(v)
		}
	}
}

// takeInMarked files the volumes that bear the group's marks, and that the state lacks.
func (s *State) takeInMarked(volumes []cloud.Volume) {
	recorded := s.volumesByID()
	found := cloud.Keep(volumes, func(v cloud.Volume) bool {
		_, isRecorded := recorded[v.ID]
		return !isRecorded && v.Owner.Group == s.Name && v.State != cloud.BelongingGone
	})
	slices.SortFunc(found, func(a, b cloud.Volume) int { return placement.CompareKeys(a.ID, b.ID) })
	alike := map[cloud.Owner]int{}
	for _, v := range recorded {
		if v.Standing != GivenUp {
			alike[s.ownerOf(v)]++
		}
	}
	for _, v := range found {
		alike[v.Owner]++
	}
	for _, seen := range found {
		v := Volume{Volume: seen, Key: seen.Owner.Key, Name: seen.Owner.Name}
		if v.isHeldBy(s.Members[v.Key].Machine) {
			s.promote(&v)
		} else if alike[v.Owner] > 1 {
			v.Standing = Rival
		}
		s.PutVolume(v)
	}
}

func (s State) volumesByID() map[string]Volume {
	byID := map[string]Volume{}
	for _, v := range s.AllVolumes() {
		byID[v.ID] = v
	}
	return byID
}

// observeAddresses keeps a used address that has gone, since a plan may have promised it.
func (s *State) observeAddresses(addresses []cloud.Address) {
	recorded := map[string]KeptAddress{}
	for _, a := range s.AllAddresses() {
		recorded[a.ID] = a
	}
	// Of several that are new to a key, one with a public part is the latest.
	addresses = slices.Clone(addresses)
	slices.SortStableFunc(addresses, func(a, b cloud.Address) int {
		return cloud.TrueFirst(a.PublicIP != "", b.PublicIP != "")
	})
	for _, seen := range addresses {
		a, isRecorded := recorded[seen.ID]
		isOurs := seen.State != cloud.BelongingGone && seen.Owner.Group == s.Name
		switch {
		case isOurs:
			s.putAddress(KeptAddress{Address: seen, Key: seen.Owner.Key, Use: a.Use})
		case isRecorded && a.Use == Used && s.firstAddress(a.Key).ID == a.ID:
			a.State = cloud.BelongingGone
			s.putAddress(a)
		case isRecorded:
			s.DropAddress(a)
		}
	}
}

// ConcludeRefresh completes a state whose machines and belongings have just been observed. It
// returns the used addresses that have gone, and forgets them.
func (s *State) ConcludeRefresh(d Desired, prior State) (lost []KeptAddress) {
	for _, a := range s.AllAddresses() {
		if a.State == cloud.BelongingGone {
			s.DropAddress(a)
			lost = append(lost, a)
		}
	}
	s.noteRuns(prior)
	for key, member := range s.Members {
		member.Shown = s.show(d, key)
		s.Put(member)
	}
	return lost
}

// ImportAddresses takes every key's address for used. A key that has one and no machine is a
// member all the same, since addresses go with their keys. Volumes stay, and so tell nothing.
func (s *State) ImportAddresses() {
	for key := range s.Addresses {
		s.UseAddress(key, s.firstAddress(key).PrivateIP)
		if !s.Has(key) {
			s.Put(Member{Key: key}.Taint("it had no machine when the group was imported"))
		}
	}
}

func flatten[T any](byKey map[string][]T) []T {
	all := slices.Grow([]T(nil), len(byKey))
	for _, key := range placement.SortedKeys(byKey) {
		all = append(all, byKey[key]...)
	}
	return all
}

func cloneLists[T any](byKey map[string][]T) map[string][]T {
	if len(byKey) == 0 {
		return nil
	}
	clone := make(map[string][]T, len(byKey))
	for key, list := range byKey {
		clone[key] = slices.Clone(list)
	}
	return clone
}

// BelongingIDs lists the IDs of the volumes, the addresses, and the hosts that keys wait for.
func (s State) BelongingIDs() []string {
	ids := VolumeIDs(s.AllVolumes())
	for _, a := range s.AllAddresses() {
		ids = append(ids, a.ID)
	}
	for _, key := range placement.SortedKeys(s.Hosts) {
		ids = append(ids, s.Hosts[key].ID)
	}
	return ids
}
