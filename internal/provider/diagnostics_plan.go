package provider

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// planWarnings says what the plan's diff does not.
func planWarnings(c groupConfig, s group.State, plan group.Plan) (diags diag.Diagnostics) {
	if lines := victims(s, plan); len(lines) > 0 {
		detail := fmt.Sprintf("Terraform counts this as an update of %q, but it puts these machines at stake:\n\n%s", s.Name, indented(lines))
		if plan.Deferred > 0 {
			detail += fmt.Sprintf("\n\nmax_per_apply leaves %d more for later applies.", plan.Deferred)
		}
		diags.AddWarning("Machines will be destroyed", detail)
	}
	if plan.KeysUnknown {
		return diags
	}

	newlyOutdated := slices.DeleteFunc(plan.Keys(group.Keep), func(key string) bool { return !plan.Steps[key].Outdated || s.Members[key].Outdated })
	if len(newlyOutdated) > 0 && c.Rolling == nil {
		diags.AddWarning("Machines will be outdated", fmt.Sprintf(
			"The change applies only to new machines of %q. These keep running as they were built: %s.\n\n"+
				"To replace them, add a rolling_update block, or change their replace_triggers.", s.Name, keyList(newlyOutdated)))
	}

	for _, arg := range []struct {
		name string
		keys []string
	}{
		{"replace_triggers", group.SortedKeys(c.model.ReplaceTriggers.Elements())},
		{"member_user_data", group.SortedKeys(c.model.MemberUserData.Elements())},
		{"pinned", c.Pinned}, {"remove_first", c.RemoveFirst},
	} {
		stray := slices.DeleteFunc(slices.Clone(arg.keys), func(key string) bool { return plan.Steps[key].Action != "" || s.Members[key].Status != "" })
		if len(stray) > 0 {
			diags.AddAttributeWarning(path.Root(arg.name), "A key names no machine", fmt.Sprintf(
				"%s names %s, but the group's keys are: %s. Correct the entry or remove it; it has no effect.", arg.name, keyList(stray), keyList(plan.Keys())))
		}
	}
	return diags
}

// victims has a line for every machine that the plan destroys, or may.
func victims(s group.State, plan group.Plan) []string {
	why := map[group.Action]string{
		group.Build:     "it is tainted, and is built again",
		group.Rebuild:   "its trigger changed, and it is built again",
		group.Roll:      "it is outdated, and is replaced",
		group.Move:      "it is replaced in another zone, to restore the spread",
		group.Undecided: "it may be replaced, depending on values known only at apply",
	}
	var lines []string
	for _, key := range s.Keys() {
		reason := why[plan.Steps[key].Action]
		if plan.KeysUnknown {
			reason = "it may be removed or replaced, depending on values known only at apply"
		} else if plan.Steps[key].Action == "" {
			reason = "the group no longer has its key"
		}
		if m := s.Members[key]; m.ID != "" && reason != "" {
			lines = append(lines, fmt.Sprintf("%s, %s: %s", key, machineBeside(key, m.Record), reason))
		}
	}
	leftovers := plan.Retire
	if plan.KeysUnknown {
		leftovers = s.Retiring
	}
	for _, left := range leftovers {
		lines = append(lines, left.Describe()+": an earlier apply left it, and no key has it")
	}
	return lines
}

// machineBeside describes a machine without repeating a key that is its hostname too.
func machineBeside(key string, r group.Record) string {
	if r.Hostname == key {
		r.Hostname = ""
	}
	return r.Describe()
}

func renameWarning(s group.State) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("name"), "Machines will be destroyed", fmt.Sprintf(
		"A new name replaces the whole group %q, and so destroys its %s. To rename only the Terraform resource, keep name and use a moved block.",
		s.Name, machines(len(s.MachineIDs()))))
}

// taintWarning covers two cases that a provider cannot tell apart, since Terraform
// plans a tainted resource as a plain create.
func taintWarning(name string, found []cloud.Machine) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("name"), "A group of this name already has machines", fmt.Sprintf(
		"These machines bear the name:\n\n%s\n\nIf %q is tainted, this apply destroys all of them. To retry less, run terraform untaint on it: "+
			"a plain apply rebuilds only the failed machines, and replace_triggers rebuilds any one.\n\n"+
			"If it is not in state, the apply will be refused. Choose another name or, if the machines are yours, take them in:\n\n%s\n\n%s",
		describe(found), name, importCommand(name), addressNote))
}

// shortageWarning has a case for a new group of which no machine can be placed.
func shortageWarning(name string, unplaced map[string]string, nothing bool) diag.Diagnostic {
	outcome := "The apply builds the others and leaves these tainted."
	if nothing {
		outcome = "The apply will fail, and build nothing."
	}
	return diag.NewWarningDiagnostic("Some machines will find no place", fmt.Sprintf(
		"As the cloud is now, %s of %q cannot be placed:\n\n%s\n\n%s Make room or ease the constraints, and any later apply builds them.",
		machines(len(unplaced)), name, byReason(unplaced), outcome))
}

func surgeWarning(name string, short map[string]string) diag.Diagnostic {
	return diag.NewWarningDiagnostic("The roll will find no spare host", fmt.Sprintf(
		"%s\n\nThe roll of %q builds each new machine before removing the old one, so it will stop at the first of these, and keep it. "+
			"Add hosts, or set surge = false in rolling_update.", byReason(short), name))
}

func stuckWarning(s group.State, plan group.Plan) diag.Diagnostic {
	reasons := map[string]string{}
	for _, key := range plan.Stuck {
		reasons[key] = s.Members[key].Error
	}
	return diag.NewAttributeWarningDiagnostic(path.Root("pinned"), "Pinned machines are tainted", byReason(reasons)+
		"\n\nA pinned machine is not rebuilt while it exists, and nothing is rolled or moved meanwhile. Mend it, unpin it, or change its replace_triggers.")
}

// stoppedWarning explains a postcondition that fails although the plan has nothing to repair.
func stoppedWarning(s group.State) diag.Diagnostic {
	var lines []string
	for _, key := range s.Keys() {
		if m := s.Members[key]; m.Status == group.Stopped {
			lines = append(lines, key+", "+m.Describe())
		}
	}
	return diag.NewWarningDiagnostic("Some machines are stopped", fmt.Sprintf(
		"%q is not healthy, and an apply leaves stopped machines alone:\n\n%s\n\n"+
			"Start them in the cloud, or lower min_healthy. To have them built again, delete them in the cloud or change their replace_triggers.", s.Name, bullets(lines)))
}
