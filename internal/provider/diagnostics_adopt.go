package provider

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// This file words what is about adoption.

const (
	cannotAdoptSummary = "Some machines cannot be adopted"

	// letGoAdvice has no condition, since Terraform tells a provider nothing of other resources.
	letGoAdvice = "If a Terraform resource manages any of them, put this in its place. Without it, this same " +
		"apply destroys the machines, and the plan lists that resource as destroyed:\n\n" +
		"  removed {\n    from = OLD_ADDRESS\n    lifecycle { destroy = false }\n  }\n\n" +
		"Any other tool that built them can still destroy them, until it is told to forget them."
)

func cannotAdopt(name string, refused *group.AdoptionError) diag.Diagnostic {
	return diag.NewAttributeErrorDiagnostic(adoptPath, cannotAdoptSummary, fmt.Sprintf(
		"%s\n\nNo machine was marked for %q, or built. Correct these entries or remove them.",
		byReason(refused.Reasons), name))
}

func replacementDestroysCandidates(name string) diag.Diagnostic {
	return diag.NewErrorDiagnostic(cannotAdoptSummary, fmt.Sprintf(
		"The group %q is being replaced, which destroys its machines, so the new group could not adopt "+
			"them. To keep them, run terraform untaint on it, leave out -replace, or add a moved block. "+
			"To destroy them, remove adopt.", name))
}

func adoptionFailed(name string, failed *provision.AdoptionFailed) diag.Diagnostic {
	detail := fmt.Sprintf("%s\n\nNo machine joined %q, and none was built or destroyed. "+
		"Clear the cause and apply again.", bullets(wrapped(provision.Texts(failed.Problems))), name)
	if len(failed.StillMarked) > 0 {
		detail += "\n\nThese may still bear the group's marks, which do them no harm. The next apply of these " +
			"entries replaces the marks:\n\n" + bullets(wrapped(provision.Texts(failed.StillMarked)))
	}
	return diag.NewAttributeErrorDiagnostic(adoptPath, "The adoption failed", detail)
}

// adoptionWarnings is for candidates that may all be adopted. The state has the volumes that the cloud has now.
func adoptionWarnings(d group.Desired, s group.State, candidates []group.Candidate) (diags diag.Diagnostics) {
	var lines, roots, markedBefore []string
	caveats := map[string][]string{}
	disks := map[string][]string{}
	for _, c := range candidates {
		lines = append(lines, c.Key+", "+c.Describe())
		if s.ID == "" && c.WasMarkedBefore(d.Name) {
			markedBefore = append(markedBefore, c.Key)
		}
		if len(c.Caveats) > 0 {
			caveats[c.Key] = c.Caveats
		}
		for _, disk := range s.UnkeptDisks(d, c) {
			if disk.IsRoot {
				roots = append(roots, disk.ID)
			} else {
				disks[c.Key] = append(disks[c.Key], describeDisk(disk, c.Machine))
			}
		}
	}

	detail := fmt.Sprintf("These join %q as they are, and count as built from its present spec, although user data "+
		"cannot be checked. From then on the group rebuilds and destroys them like any other:\n\n%s\n\n%s",
		d.Name, bullets(wrapped(lines)), letGoAdvice)
	if len(roots) > 0 {
		detail += "\n\nA rebuild starts from the image, and loses what is on the root volume: " + keyList(roots) + "."
	}
	if d.KeepAddress {
		detail += "\n\nEach key's address changes once, at its first rebuild, and is kept from then on. " +
			"{zoned.peers} gives those later addresses, which nothing answers on until then."
	}
	if d.Rolling != nil || d.Rebalance {
		detail += "\n\nAny roll or move waits for the next apply."
	}
	diags.AddAttributeWarning(adoptPath, "Machines will be adopted", detail)
	if len(markedBefore) > 0 {
		diags.AddAttributeWarning(adoptPath, "Another group of this name loses its machines", fmt.Sprintf(
			"An earlier apply adopted the machines of %s into a group named %q. If that apply was killed, this one "+
				"finishes its work.\n\nOtherwise do not apply. If this plan destroys or replaces that group, the "+
				"machines are destroyed with it. If another workspace has it, that loses them.",
			keyList(markedBefore), d.Name))
	}
	if len(caveats) > 0 {
		diags.AddAttributeWarning(adoptPath, "Take note before adopting", byReason(caveats))
	}
	if len(disks) > 0 {
		diags.AddAttributeWarning(adoptPath, "A rebuild would lose these volumes", byReason(disks)+
			"\n\nAdoption leaves them as they are, but the key's next machine does not get them. To have a data "+
			"volume follow its key, name it in existing, in a data_volume block, before the machine is rebuilt.")
	}
	return diags
}

func describeDisk(disk cloud.Disk, m cloud.Machine) string {
	text := disk.ID
	if disk.Device != "" {
		text += ", at " + disk.Device + ","
	}
	if slices.Contains(m.DoomedVolumes, disk.ID) {
		return text + " would be deleted with it"
	}
	return text + " would be left detached"
}

func uncheckedAdoptionWarning(name string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(adoptPath, "The adoption cannot be checked yet", fmt.Sprintf(
		"Some IDs in adopt, or settings of %q, are not known or not found until apply. The machines are checked "+
			"then, before any is marked.\n\n%s", name, letGoAdvice))
}

func appliedEntriesWarning(keys []string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(adoptPath, "Entries of adopt can be removed", fmt.Sprintf(
		"These have been applied, and do nothing more: %s. Remove them, which changes no machine. If the group "+
			"were created afresh they would act again, and some clouds give an ID to another machine later.",
		keyList(keys)))
}

func halfAdoptedWarning(name string, found []cloud.Machine) diag.Diagnostic {
	return diag.NewWarningDiagnostic("An adoption did not finish", fmt.Sprintf(
		"An apply marked these for %q, and ended before it could save that:\n\n%s\n\n"+
			"They are not the group's, and it never destroys them. Its next change adopts those that adopt "+
			"names, and takes the marks off the others.", name, describe(found)))
}
