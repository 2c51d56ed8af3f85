package group

import "github.com/zoned/terraform-provider-zoned/internal/cloud"

// VolumeGuard says what deleting a machine could do to the group's data volumes, as they were when it was made.
type VolumeGuard struct {
	byID map[string]*Volume
	// keys and holders are those of the volumes that some machine is still to get.
	keys, holders map[string]bool
}

// GuardVolumes indexes the volumes, for a caller that is about to delete any number of machines.
func (s State) GuardVolumes(d Desired) VolumeGuard {
	g := VolumeGuard{byID: map[string]*Volume{}, keys: map[string]bool{}, holders: map[string]bool{}}
	for key, volumes := range s.Volumes {
		for _, v := range volumes {
			g.byID[v.ID] = &v
			if v.IsLost() || d.givesUpVolume(v) {
				continue
			}
			g.keys[key] = true
			if v.Holder != "" {
				g.holders[v.Holder] = true
			}
		}
	}
	return g
}

// MayWrite reports whether the machine may have a volume that another is to get.
func (g VolumeGuard) MayWrite(retiree Retiree) bool {
	// A volume that existing has moved is no longer filed under the key of its holder.
	return g.keys[retiree.Key] || g.holders[retiree.Machine.ID]
}

// CheckDelete says why deleting the machine would delete a data volume too, or returns nil.
func (g VolumeGuard) CheckDelete(m cloud.Machine) error {
	for _, id := range m.DoomedVolumes {
		if v := g.byID[id]; v != nil {
			return cloud.Errorf(cloud.Denied, "the cloud would delete the volume %s with it; turn off "+
				"delete on termination for that attachment", v.Describe())
		}
	}
	return nil
}
