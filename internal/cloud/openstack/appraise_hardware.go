package openstack

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// checkFlavor goes by the server's own copy of its flavor, which outlives the flavor.
func (a *appraiser) checkFlavor() {
	v := a.candidate.Spec.Constraints
	has := a.server.Flavor
	wanted := a.blueprint.flavorName
	before := len(a.Refusals)
	if v.InstanceType != "" && has.Name != wanted {
		a.Refusef("it has the flavor %s, and instance-type asks for %s; change that, or resize the server", has.Name, wanted)
	}
	if has.VCPUs < v.Cores {
		a.Refusef("it has %d of the %d cores that the constraints ask for; lower them, or resize the server",
			has.VCPUs, v.Cores)
	}
	if has.MemMiB < v.MemMiB {
		size := constraints.UnitFor(v.MemMiB).Format
		a.Refusef("it has %s of the %s of memory that the constraints ask for; lower them, or resize the server",
			size(has.MemMiB), size(v.MemMiB))
	}
	if len(a.Refusals) == before && has.Name != wanted {
		a.Warnf("it has the flavor %s, and a rebuild will have %s; set instance-type to keep it", has.Name, wanted)
	}
}

func (a *appraiser) checkRootDisk() {
	source := a.candidate.Spec.Constraints.RootDiskSource
	isOnVolume := a.bootsFromVolume()
	willBeOnVolume := a.blueprint.volumeGiB > 0
	wantedType := a.blueprint.volumeType
	isOfWantedType := wantedType.ID == "" || a.root.Type == wantedType.Name || a.root.Type == wantedType.ID
	switch {
	case isOnVolume && source == localDisk:
		a.Refusef("it boots from a volume, which root-disk-source=local forbids; change that constraint")
	case !isOnVolume && source == volumeDisk:
		a.Refusef("it boots from a local disk, which root-disk-source=volume forbids; change that constraint")
	case isOnVolume && !willBeOnVolume:
		a.Warnf("it boots from a volume, and a rebuild will boot from a local disk; " +
			"set root-disk-source=volume to keep to volumes")
	case !isOnVolume && willBeOnVolume:
		a.Warnf("it boots from a local disk, and a rebuild will boot from a volume, as volume_type asks")
	case a.root.ID != "" && !isOfWantedType:
		a.Warnf("its root volume has the type %s, and that of a rebuild will have %s", a.root.Type, wantedType.Name)
	}
	a.checkRootSize()
	if slices.Contains(a.server.Volumes, attachedVolume{ID: a.root.ID, DeleteOnTermination: false}) {
		a.Warnf("its root volume does not go with it, so a rebuild or a destroy leaves that for you to delete")
	}
}

func (a *appraiser) checkRootSize() {
	wantedMiB := a.candidate.Spec.Constraints.RootDiskMiB
	hasGiB := a.server.Flavor.DiskGiB
	if a.bootsFromVolume() {
		hasGiB = a.root.SizeGiB
	}
	switch {
	case hasGiB == 0 && wantedMiB > 0:
		a.Warnf("the cloud does not show the size of its root disk, so root-disk was not checked")
	case hasGiB*mibPerGiB < wantedMiB:
		size := constraints.UnitFor(wantedMiB).Format
		a.Refusef("it has %s of the %s of root disk that the constraints ask for; lower them",
			size(hasGiB*mibPerGiB), size(wantedMiB))
	case a.blueprint.volumeGiB > 0 && a.root.SizeGiB > a.blueprint.volumeGiB:
		a.Warnf("its root volume has %dG, and that of a rebuild will have %dG; set root-disk to keep the size",
			a.root.SizeGiB, a.blueprint.volumeGiB)
	}
}
