package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// This file words what happens to volumes, kept addresses and kept hosts.

// untieAdvice is the way out of a tie.
const untieAdvice = "A tied key is built nowhere else. If its zone is lost for good, list the zone in evacuate " +
	"and the IDs that tie the key in taint_ids; it then starts afresh, and its old volumes are kept."

func volumeLines(volumes []group.Volume) []string {
	lines := make([]string, len(volumes))
	for i, v := range volumes {
		lines[i] = v.Describe()
	}
	return lines
}

func volumeList(volumes []group.Volume) string {
	stakes := make([]stake, len(volumes))
	for i, v := range volumes {
		stakes[i] = stake{line: v.Describe(), name: v.Key, remark: "the volume " + v.Name + " of each"}
	}
	return stakeList(stakes)
}

// volumeListWithIDs is for a message that asks for the IDs, which a long volumeList leaves out.
func volumeListWithIDs(volumes []group.Volume) string {
	stakes := make([]stake, len(volumes))
	for i, v := range volumes {
		stakes[i] = stake{line: v.Describe(), name: v.ID + " (" + v.Key + ")", remark: "the volume " + v.Name + " of each"}
	}
	return stakeList(stakes)
}

func hindranceLines(hindrances []group.Hindrance) string {
	lines := make([]string, len(hindrances))
	for i, hindrance := range hindrances {
		lines[i] = hindrance.Key + ": " + hindrance.Text
	}
	return bullets(wrapped(lines))
}

func cannotShrinkVolumes(wanted group.DataVolume, larger []group.Volume) diag.Diagnostic {
	return errorAt(dataVolumePath, "A volume cannot shrink", fmt.Sprintf(
		"The size of %q would be %d GiB, and these are larger:\n\n%s\n\n"+
			"Put the size back, or add a smaller volume under another name and copy the data.",
		wanted.Name, wanted.SizeGiB, volumeList(larger)))
}

const emptyDisksSummary = "The new group would start on empty disks"

func createLeavesVolumes(name string, keys []string, left []group.Volume) diag.Diagnostic {
	return errorAt(dataVolumePath, emptyDisksSummary, fmt.Sprintf(
		"The new group %q has the keys %s, and would do without these volumes of the earlier one:\n\n%s\n\n"+
			"Give each to a key in existing, or give the group their keys in members. "+
			"To leave one behind, or if it has gone, list its ID in taint_ids.",
		name, keyList(keys), volumeListWithIDs(left)))
}

func renameLeavesVolumes(name string, unnamed []group.Volume) diag.Diagnostic {
	return diag.NewAttributeErrorDiagnostic(path.Root("name"), emptyDisksSummary, fmt.Sprintf(
		"Volumes are found by the group's name, so these of %q would be left behind:\n\n%s\n\n"+
			"Give each to a key of the new group in existing, or list its ID in taint_ids to leave it. "+
			"To rename only the Terraform resource, keep name and use a moved block.",
		name, volumeListWithIDs(unnamed)))
}

const volumesUnchangedSummary = "Existing volumes stay as they were made"

func existingNotGrownWarning(volumes []group.Volume) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(dataVolumePath, volumesUnchangedSummary, fmt.Sprintf(
		"These are not grown while existing names them:\n\n%s\n\nGrow them in the cloud, or take them out of "+
			"existing; their keys keep them, and they are still never deleted.", volumeList(volumes)))
}

func volumesUnchangedWarning(volumeName string, made []group.Volume) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(dataVolumePath, volumesUnchangedSummary, fmt.Sprintf(
		"Only the size of %q changes in place. The rest applies to new volumes, and not to these:\n\n%s\n\n"+
			"Change them in the cloud, where it allows that.", volumeName, volumeList(made)))
}

func returningVolumesWarning(name string, volumes []group.Volume) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Keys get their earlier volumes back", fmt.Sprintf(
		"These bear the marks of %q, so their keys use them, data and all, and are built in their zones:\n\n%s\n\n"+
			"For an empty disk, list a volume's ID in taint_ids.", name, volumeListWithIDs(volumes)))
}

func emptyVolumesWarning(name string, slots []string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(dataVolumePath, "Keys get new, empty volumes", fmt.Sprintf(
		"These volumes of %q are new, and hold no data:\n\n%s\n\nTo use volumes that you have, name them in existing.",
		name, bullets(slots)))
}

// keptVolumeList names every volume, since after a destroy nothing else may tell of one.
// Each line is from group.Volume.Describe, and so begins with the ID.
func keptVolumeList(lines []string) string {
	if len(lines) <= mostAtStake {
		return indented(lines)
	}
	var ids []string
	for _, line := range lines[mostAtStake:] {
		id, _, _ := strings.Cut(line, " ")
		ids = append(ids, id)
	}
	rest := fmt.Sprintf("and %d more: %s", len(ids), strings.Join(ids, ", "))
	return indented(slices.Concat(lines[:mostAtStake], wrapped([]string{rest})))
}

// keptVolumesWarning has no tense, since both a plan and a destroy give it.
func keptVolumesWarning(name string, lines []string) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Volumes are kept", fmt.Sprintf(
		"These volumes of %q stay in the cloud with their data, and are still billed:\n\n%s\n\n"+
			"The same key of a group of this name gets each back, unless taint_ids listed it or only existing "+
			"named it. Delete any that you no longer need in the cloud.", name, keptVolumeList(lines)))
}

func deletedVolumesWarning(name string, volumes []group.Volume, isProvisional bool) diag.Diagnostic {
	cause := "delete_with_key is set, so"
	if isProvisional {
		cause = "Depending on values known only at apply,"
	}
	return diag.NewAttributeWarningDiagnostic(dataVolumePath, "This change deletes volumes", fmt.Sprintf(
		"%s these volumes of %q go with their keys, and their data with them:\n\n%s",
		cause, name, volumeList(volumes)))
}

func hinderedWarning(name string, hindrances []group.Hindrance) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Some keys lack their volumes", fmt.Sprintf(
		"These keys of %q are left as they are, so that none starts on an empty disk:\n\n%s",
		name, hindranceLines(hindrances)))
}

func unbuildableWarning(name string, hindrances []group.Hindrance) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Some keys cannot have their volumes", fmt.Sprintf(
		"As the cloud is now, these keys of %q get no new machine:\n\n%s", name, hindranceLines(hindrances)))
}

func addressChangeWarning(name string, keys []string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("keep_address"), "Addresses will change once more", fmt.Sprintf(
		"These keys of %q may get other addresses with their next machines, and keep them from then on: %s. "+
			"That happens if a machine was built without keep_address, the networks or the need for a public "+
			"address have changed, or a key leaves its zone.", name, keyList(keys)))
}

func leftDisksWarning(name string, keys []string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("taint_ids"), "Disks stay behind", fmt.Sprintf(
		"taint_ids sends these keys of %q to other hosts, which they keep from then on: %s. "+
			"The data on their old hosts' disks does not go with them.", name, keyList(keys)))
}

func noSurgeWarning(name string) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Keys with belongings are not surged", fmt.Sprintf(
		"Only one machine at a time can have a volume, a kept address or a kept host. So %q is rolled in place, and "+
			"never rebalanced. Remove surge = true and rebalance = true to end this warning.", name))
}

func refreshedBelongingsWarnings(fresh provision.Refreshed) (diags diag.Diagnostics) {
	if fresh.BelongingsErr != nil {
		diags.AddWarning("Cannot read some volumes or addresses",
			sentence(fresh.BelongingsErr)+" The plan uses what an earlier run saw of them.")
	}
	var lines []string
	for _, address := range fresh.LostAddresses {
		lines = append(lines, address.Describe())
	}
	if len(lines) > 0 {
		diags.AddWarning("Some kept addresses have gone", fmt.Sprintf(
			"These addresses of %q were deleted outside Terraform, so their keys get others:\n\n%s",
			fresh.State.Name, bullets(lines)))
	}
	return diags
}

func (o outcome) belongingsFailures() (diags diag.Diagnostics) {
	if len(o.report.Untended) > 0 {
		diags.AddError("Some volumes were not attached or changed",
			bullets(wrapped(provision.Texts(o.report.Untended)))+"\n\nThe next apply tries again.")
	}
	return diags
}

func (o outcome) belongingsWarnings() (diags diag.Diagnostics) {
	if len(o.report.Unreleased) > 0 {
		diags.AddWarning("Some volumes or addresses were not let go",
			bullets(wrapped(provision.Texts(o.report.Unreleased)))+"\n\nThey stay in state, and a later apply tries again.")
	}
	return diags
}

// anyIsTied reports whether some of the shortfalls are of keys that can go to no other zone.
func (o outcome) anyIsTied(shortfalls []provision.Shortfall) bool {
	for _, shortfall := range shortfalls {
		if tie := o.state.TieOf(o.desired, shortfall.Key); tie.Holds() && tie.Host == "" {
			return true
		}
	}
	return false
}
