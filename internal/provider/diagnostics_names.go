package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file words what is about a whole group: its name, its address and its import.

const (
	nameInUseSummary = "The group's name is in use"
	addressNote      = "(Use this resource's own address, if it differs.)"
)

// likelyAddress guesses a resource's address, which Terraform does not tell.
func likelyAddress(name string) string {
	return "zoned_machine_group." + strings.ReplaceAll(name, ".", "_")
}

func importCommand(name string) string {
	return fmt.Sprintf("  terraform import %s %s", likelyAddress(name), name)
}

// adviceOnNamesakes is for a resource that is not in state, and whose name machines bear.
// Importing a group that the state has under another address would have it destroyed.
func adviceOnNamesakes(name string) string {
	return fmt.Sprintf("If the resource had another address, do not import it. Say that it has moved:\n\n"+
		"  moved {\n    from = OLD_ADDRESS\n    to   = %s\n  }\n\n"+
		"If the machines are yours and in no state, as after a first apply that was killed, take them in:\n\n%s\n\n"+
		"%s If they belong to another workspace, choose another name.",
		likelyAddress(name), importCommand(name), addressNote)
}

func nameInUse(name string, others []cloud.Machine) diag.Diagnostic {
	advice := adviceOnNamesakes(name)
	if slices.ContainsFunc(others, func(m cloud.Machine) bool { return m.Adopted }) {
		advice += "\n\nIf an apply that was killed adopted one by mistake, delete its marks in the cloud first."
	}
	return diag.NewAttributeErrorDiagnostic(path.Root("name"), nameInUseSummary, fmt.Sprintf(
		"The cloud already has %s in a group named %q, and nothing was built:\n\n%s\n\n"+
			"If this is a replacement under create_before_destroy, the old group is intact: run terraform untaint "+
			"on it, or leave out -replace.\n\n%s",
		machines(len(others)), name, describe(others), advice))
}

// newNameInUse refuses to rename the present group. The other may be its own predecessor,
// which Terraform keeps as a deposed object, and has no command to restore.
func newNameInUse(present group.State, name string, others []cloud.Machine) diag.Diagnostic {
	address := likelyAddress(name)
	commands := []string{"terraform state rm " + address}
	if len(present.Machines()) > 0 {
		commands = append(commands,
			fmt.Sprintf("terraform import %s %s/%s", address, present.Name, present.ID),
			fmt.Sprintf("terraform state mv %s %s_abandoned", address, address))
	}
	commands = append(commands, fmt.Sprintf("terraform import %s %s", address, name))
	return diag.NewAttributeErrorDiagnostic(path.Root("name"), nameInUseSummary, fmt.Sprintf(
		"The cloud already has %s in a group named %q, so %q cannot take that name, and nothing was changed:"+
			"\n\n%s\n\nIf they are another resource's or another workspace's, choose another name.\n\n"+
			"They may be this resource's old group, kept because a rename under create_before_destroy came up short. "+
			"To finish that rename, restore the name %[3]q, clear the cause and apply. To go back instead, run these, "+
			"and the next apply keeps the old machines and destroys those of %[3]q:\n\n%[5]s\n\n%[6]s",
		machines(len(others)), name, present.Name, describe(others), indented(commands), addressNote))
}

// taintWarning covers cases that a provider cannot tell apart, since Terraform plans a
// tainted resource as a plain create.
func taintWarning(name string, found []cloud.Machine) diag.Diagnostic {
	const summary = "A group of this name already has machines"
	return diag.NewAttributeWarningDiagnostic(path.Root("name"), summary, fmt.Sprintf(
		"These machines bear the name:\n\n%s\n\n"+
			"If %q is tainted, this apply destroys all of them. To retry less, run terraform untaint on it: "+
			"a plain apply then rebuilds only the failed machines. To rebuild any other, list its ID in taint_ids, "+
			"or taint a resource that feeds its replace_triggers.\n\n%s",
		describe(found), name, adviceOnNamesakes(name)))
}

const staleStateSummary = "The state may be out of date"

func staleState(name string, successors []cloud.Machine) string {
	return fmt.Sprintf("%q has no machine left, and these bear its name with another group's ID:\n\n%s\n\n"+
		"If they belong to another workspace, choose another name. "+
		"Otherwise the group has been replaced since this state was saved.", name, describe(successors))
}

func reimportCommands(name string) string {
	return fmt.Sprintf("  terraform state rm %s\n%s\n\n%s", likelyAddress(name), importCommand(name), addressNote)
}

func atTwoAddresses(s group.State) diag.Diagnostic {
	return diag.NewErrorDiagnostic("One group is at two addresses", fmt.Sprintf(
		"Two resources hold the group %q, with the ID %s, as happens when one is imported that the state has "+
			"already. Changing or destroying either would destroy the other's machines, so nothing was changed.\n\n"+
			"If an import block brings in the second, write a moved block in its place. Otherwise find the two with "+
			"terraform state list, and forget the one that you do not want with terraform state rm, which "+
			"leaves the machines running.", s.Name, s.ID))
}

// destroyGroupWarning has no tense, since an apply under create_before_destroy shows it again.
func destroyGroupWarning(s group.State, pinned map[string]bool) diag.Diagnostic {
	return diag.NewWarningDiagnostic(timelessVictimsSummary, fmt.Sprintf(
		"Destroying the group %q destroys all of its machines:\n\n%s\n\n"+
			"If only the resource's address is to change, add a moved block. To leave the machines running, "+
			"use a removed block with destroy = false.", s.Name, everyMachine(s, pinned)))
}

func renameWarning(s group.State, pinned map[string]bool) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("name"), victimsSummary, fmt.Sprintf(
		"A new name replaces the whole group %q, and so destroys its %s:\n\n%s\n\n"+
			"To rename only the Terraform resource, keep name and use a moved block.",
		s.Name, machines(len(s.MachineIDs())), everyMachine(s, pinned)))
}

func everyMachine(s group.State, pinned map[string]bool) string {
	var stakes []stake
	for _, key := range s.Keys() {
		member := s.Members[key]
		if !member.HasMachine() {
			continue
		}
		machine := stake{line: describeMember(key, member.Machine), name: key}
		if pinned[key] {
			machine.line += ", although it is pinned"
			machine.remark = "pinned"
		}
		stakes = append(stakes, machine)
	}
	for _, retiree := range s.Retiring {
		line := retiree.Machine.Describe() + ", which is retiring"
		stakes = append(stakes, stake{line: line, name: retiree.Machine.ID, remark: "retiring"})
	}
	return stakeList(stakes)
}

func unconfirmedWarning(s group.State, keys []string) diag.Diagnostic {
	return diag.NewWarningDiagnostic("The configuration matches no imported machine", fmt.Sprintf(
		"%q was imported, and no machine was built from what its configuration now gives for these keys: %s. "+
			"An argument may be missing, so they are not built, repaired, rolled, moved or evacuated. "+
			"While one of them is down, no other is rolled.\n\n"+
			"Apply once with the image, constraints, user data and cloud block that the machines were built with.\n\n"+
			"If the configuration is meant to differ, list one machine's ID in taint_ids. That one is built from it, "+
			"and the next apply goes on with the others like it. If none of them has a machine, take them out of "+
			"the group for one apply.", s.Name, keyList(keys)))
}

func ignoredSinceImportWarning(s group.State, arguments []string) diag.Diagnostic {
	return diag.NewWarningDiagnostic("Ignored arguments were not imported", fmt.Sprintf(
		"An import recovers no arguments, and ignore_changes hides %s, so %q does not have what you wrote there. "+
			"No machine is built, repaired, rolled, moved or evacuated without it.\n\n"+
			"Apply once without ignore_changes, and then put it back.", strings.Join(arguments, ", "), s.Name))
}
