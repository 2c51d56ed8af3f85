package provider

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// planWarnings says what the plan's diff does not.
func planWarnings(c groupConfig, s group.State, plan group.Plan) (diags diag.Diagnostics) {
	if plan.KeysUnknown {
		return diags
	}

	if plan.StartsAtFloor(c.Desired, s) && !c.model.MinHealthy.IsUnknown() {
		diags.AddWarning("The roll will wait", floorReached(c.Desired, s, s.Count(group.Running)))
	}

	if repairs := plan.Repairs(s); len(repairs) > 0 && plan.Deferred > 0 {
		diags.AddWarning("Repairs use the new configuration", fmt.Sprintf(
			"The roll of %q is not finished, and these failed machines are built again as the configuration now "+
				"says, not as they were: %s. They count towards max_per_apply.", s.Name, keyList(repairs)))
	}

	isUnconfirmed := cloud.SetOf(plan.Unconfirmed)
	newlyOutdated := cloud.Keep(plan.Keys(group.Keep), func(key string) bool {
		return plan.Steps[key].Outdated && !s.Members[key].Outdated && !isUnconfirmed[key]
	})
	if len(newlyOutdated) > 0 && c.Rolling == nil {
		diags.AddWarning("Machines will be outdated", fmt.Sprintf(
			"The change applies only to new machines of %q. These keep running as they were built: %s.\n\n"+
				"To replace them, add a rolling_update block, or change their replace_triggers.",
			s.Name, keyList(newlyOutdated)))
	}

	newlyTriggered := cloud.Keep(plan.Keys(group.Keep), func(key string) bool {
		return s.Members[key].Machine.Trigger == "" && c.SpecOf(key).Trigger != ""
	})
	if len(newlyTriggered) > 0 {
		diags.AddAttributeWarning(path.Root("replace_triggers"), "A new trigger rebuilds nothing", fmt.Sprintf(
			"The value is only recorded for %s, and a later change to it rebuilds the machine. "+
				"To rebuild one now, list its ID in taint_ids.", keyList(newlyTriggered)))
	}

	warnOfUnknownKeys := func(argument string, keys []string) {
		unknown := cloud.Keep(keys, func(key string) bool { return !plan.Has(key) && !s.Has(key) })
		if len(unknown) > 0 {
			diags.AddAttributeWarning(path.Root(argument), "A key names no machine", fmt.Sprintf(
				"%s names %s, but the group's keys are: %s. Correct the entry or remove it; it has no effect.",
				argument, keyList(unknown), keyList(plan.Keys())))
		}
	}
	warnOfUnknownKeys("replace_triggers", placement.SortedKeys(c.model.ReplaceTriggers.Elements()))
	warnOfUnknownKeys("member_user_data", placement.SortedKeys(c.model.MemberUserData.Elements()))
	warnOfUnknownKeys("member_user_data_wo", placement.SortedKeys(c.ownWriteOnly))
	warnOfUnknownKeys("pinned", placement.SortedKeys(c.Pinned))
	warnOfUnknownKeys("remove_first", placement.SortedKeys(c.RemoveFirst))
	return diags
}

var reasonTexts = map[group.Reason]string{
	group.KeyRemoved:      "the group no longer has its key",
	group.WasTainted:      "it is tainted, and is built again",
	group.TriggerChanged:  "its trigger changed, and it is built again",
	group.ListedAsTainted: "it or its volume is listed in taint_ids, and it is built again",
	group.StoppedInRoll:   "it stopped during a roll, and is built again",
	group.ZoneEvacuated:   "its zone is evacuated, and it is replaced in another",
	group.WasOutdated:     "it is outdated, and is replaced",
	group.Rebalanced:      "it is replaced in another zone, to restore the spread",
	group.LeftOver:        "an earlier apply left it, and no key has it",
	group.MayBeReplaced:   "it may be replaced, depending on values known only at apply",
	group.MayBeRemoved:    "it may be removed or replaced, depending on values known only at apply",
}

func victimLines(victims []group.Victim) []string {
	lines := make([]string, len(victims))
	for i, victim := range victims {
		what := victim.Machine.Describe()
		if victim.Key != "" {
			what = describeMember(victim.Key, victim.Machine)
		}
		lines[i] = what + ": " + reasonTexts[victim.Reason]
	}
	return lines
}

func victimList(victims []group.Victim) string {
	stakes := make([]stake, len(victims))
	for i, line := range victimLines(victims) {
		victim := victims[i]
		stakes[i] = stake{line: line, name: cmp.Or(victim.Key, victim.Machine.ID), remark: reasonTexts[victim.Reason]}
	}
	return stakeList(stakes)
}

const (
	victimsSummary         = "Machines will be destroyed"
	timelessVictimsSummary = "This change destroys machines"
)

// destroyWarning is in the future tense only where Terraform is sure to show it before the
// apply. It plans again during one, and shows those warnings when the machines have gone.
func destroyWarning(d group.Desired, s group.State, plan group.Plan, isBeforeApply bool) diag.Diagnostic {
	detail := fmt.Sprintf("Terraform counts this as an update of %q, but it puts these machines at stake:\n\n%s",
		s.Name, victimList(plan.Destroys(s)))
	if plan.Deferred > 0 {
		detail += fmt.Sprintf("\n\nmax_per_apply leaves %d more for later applies.", plan.Deferred)
	}
	detail += dependentsNote(d, plan)
	if isBeforeApply {
		return diag.NewWarningDiagnostic(victimsSummary, detail)
	}
	return diag.NewWarningDiagnostic(timelessVictimsSummary,
		detail+"\n\nAt the end of an apply, this only repeats its plan.")
}

func byZoneReasons(reasons map[string]schedule.Reasons) string {
	lines := map[string][]string{}
	for key, ofKey := range reasons {
		lines[key] = ofKey.Lines()
	}
	return byReason(lines)
}

func shortageWarning(name string, unplaced map[string]schedule.Reasons, buildsNothing bool) diag.Diagnostic {
	outcome := "The apply builds the others and leaves these tainted."
	if buildsNothing {
		outcome = "The apply will fail, and build nothing."
	}
	return diag.NewWarningDiagnostic("Some machines will find no place", fmt.Sprintf(
		"As the cloud is now, %s of %q cannot be placed:\n\n%s\n\n"+
			"%s Make room or ease the constraints, and any later apply builds them.",
		machines(len(unplaced)), name, byZoneReasons(unplaced), outcome))
}

func contentionWarning(short map[string]map[string]schedule.Reasons) diag.Diagnostic {
	var detail strings.Builder
	detail.WriteString("Some groups of this plan need the same hosts, and there are too few for all of them.\n\n")
	for _, name := range placement.SortedKeys(short) {
		fmt.Fprintf(&detail, "If the others come first, %s of %q cannot be placed:\n\n%s\n\n",
			machines(len(short[name])), name, byZoneReasons(short[name]))
	}
	detail.WriteString("The apply builds as many as fit, and any later apply the rest. Add hosts or ease the " +
		"constraints. To choose which group goes short, make it depend on the others.")
	return diag.NewWarningDiagnostic("The groups together want more hosts than there are", detail.String())
}

func evacuationShortageWarning(name string, unplaced map[string]schedule.Reasons) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("evacuate"), "The evacuation will run out of room", fmt.Sprintf(
		"As the cloud is now, %s of %q would find no place outside the evacuated zones:\n\n%s\n\n"+
			"The apply moves the others and leaves these where they are. Make room, and any later apply moves them.",
		machines(len(unplaced)), name, byZoneReasons(unplaced)))
}

func surgeWarning(name string, short map[string]schedule.Reasons) diag.Diagnostic {
	return diag.NewWarningDiagnostic("The roll will find no spare host", fmt.Sprintf(
		"%s\n\nThe roll of %q builds each new machine before removing the old one, so it will stop at the first "+
			"of these, and keep it. Add hosts, or set surge = false in rolling_update.", byZoneReasons(short), name))
}

func stuckWarning(s group.State, plan group.Plan) diag.Diagnostic {
	reasons := map[string][]string{}
	for _, key := range plan.Stuck {
		reasons[key] = strings.Split(s.Members[key].Error, "\n")
	}
	return diag.NewAttributeWarningDiagnostic(path.Root("pinned"), "Pinned machines are tainted", byReason(reasons)+
		"\n\nA pinned machine is not rebuilt while it exists, and nothing is rolled or moved meanwhile. "+
		"Mend it, unpin it, or list its ID in taint_ids.")
}

func unevacuatedWarning(d group.Desired, s group.State, plan group.Plan) diag.Diagnostic {
	var lines []string
	s = s.WithTiesUndone(d)
	advice := "To move them too, unpin them or allow them another zone."
	for _, key := range plan.Unevacuated {
		why := "its constraints allow no other zone"
		if tie := s.TieOf(d, key); tie.Holds() {
			why = "it is tied there by " + tie.By
			advice = untieAdvice
		}
		if d.IsPinned(key) {
			why = "it is pinned"
		}
		if s.Members[key].Status == group.Tainted {
			why += ", and tainted"
		}
		if s.Members[key].HasMachine() {
			lines = append(lines, describeMember(key, s.Members[key].Machine)+": "+why)
		} else {
			lines = append(lines, key+": it has no machine, and "+why)
		}
	}
	const summary = "Some machines stay in an evacuated zone"
	return diag.NewAttributeWarningDiagnostic(path.Root("evacuate"), summary, fmt.Sprintf(
		"These machines of %q are not moved, and hold back no other:\n\n%s\n\n%s", s.Name, bullets(lines), advice))
}

func strandedWarning(s group.State, keys []string) diag.Diagnostic {
	var lines, zones []string
	for _, key := range keys {
		member := s.Members[key]
		lines = append(lines, describeMember(key, member.Machine)+": "+string(member.Status))
		zones = append(zones, member.Machine.Zone)
	}
	return diag.NewWarningDiagnostic("Machines stay in an excluded zone", fmt.Sprintf(
		"Excluding a zone keeps new machines out of it, and only a roll moves those that run there. "+
			"These machines of %q will not be rolled:\n\n%s\n\n"+
			"To build them again elsewhere, stopped ones too, set %s. Pinned machines must be unpinned "+
			"first, and tied keys untied with taint_ids.",
		s.Name, bullets(lines), evacuateSetting(zones)))
}

// stoppedWarning explains a postcondition that fails although the plan has nothing to repair.
func stoppedWarning(s group.State) diag.Diagnostic {
	stopped := cloud.Keep(s.Keys(), func(key string) bool { return s.Members[key].Status == group.Stopped })
	return diag.NewWarningDiagnostic("Some machines are stopped", fmt.Sprintf(
		"%q is not healthy, and applying again will not help, since stopped machines are left alone:\n\n%s\n\n"+
			"Start them in the cloud, or lower min_healthy. To have them built again, set %s. "+
			"If their zone is down, list it in evacuate.", s.Name, withErrors(s, stopped), taintSetting(s, stopped)))
}

func haltedWarning(s group.State, plan group.Plan) diag.Diagnostic {
	return diag.NewWarningDiagnostic("The roll is halted", fmt.Sprintf(
		"The roll of %q built these machines, and they have stopped:\n\n%s\n\n"+
			"No other is replaced meanwhile, since the new configuration may be what stops them. "+
			"Correct or revert it, and they are built again. If it is not to blame, start them, or set %s.",
		s.Name, withErrors(s, plan.Halting), taintSetting(s, plan.Halting)))
}

func postponedWarning(s group.State, plan group.Plan, limit int) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("max_destroy"), "Some repairs must wait", fmt.Sprintf(
		"max_destroy is %d, so this apply leaves these failed machines of %q as they are:\n\n%s\n\n"+
			"Many failures at once may have one cause, so look for it first. Each further apply repairs up to "+
			"max_destroy more. Nothing is rolled or moved meanwhile.", limit, s.Name, withErrors(s, plan.Postponed)))
}

func unmatchedTaintWarning(s group.State, ids []string) diag.Diagnostic {
	idByName := map[string]string{}
	for _, key := range s.Keys() {
		if member := s.Members[key]; member.HasMachine() {
			idByName[member.Machine.Hostname] = member.Machine.ID
			idByName[key] = member.Machine.ID
		}
	}
	lines := make([]string, len(ids))
	for i, id := range ids {
		lines[i] = id
		if meant, isName := idByName[id]; isName {
			lines[i] = fmt.Sprintf("%s: this is a name; the machine's ID is %s", id, meant)
		}
	}
	return diag.NewAttributeWarningDiagnostic(path.Root("taint_ids"), "An ID names no machine", fmt.Sprintf(
		"No machine of %q has these IDs, so they rebuild nothing:\n\n%s\n\nEach machine's ID is in machines[KEY].id.",
		s.Name, bullets(lines)))
}

// withErrors lists the members, each with what the cloud says of its machine.
func withErrors(s group.State, keys []string) string {
	lines := make([]string, len(keys))
	for i, key := range keys {
		member := s.Members[key]
		lines[i] = describeMember(key, member.Machine)
		if member.Error != "" {
			lines[i] += ": " + member.Error
		}
	}
	return bullets(wrapped(lines))
}

// taintSetting is the argument that rebuilds the keys' machines, or as many of them as a list shows.
func taintSetting(s group.State, keys []string) string {
	if len(keys) > mostBullets {
		return taintSetting(s, keys[:mostBullets]) + ", and so on for the rest"
	}
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = s.Members[key].Machine.ID
	}
	return setSetting("taint_ids", ids)
}
