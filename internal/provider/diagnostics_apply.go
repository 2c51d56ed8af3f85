package provider

import (
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// outcome is how an apply ended.
type outcome struct {
	desired group.Desired
	state   group.State
	report  provision.Report
}

// diagnostics words what fell short. The failures among it get the given severity.
func (o outcome) diagnostics(severity diag.Severity) (diags diag.Diagnostics) {
	for _, failure := range o.failures() {
		if severity == diag.SeverityWarning {
			failure = asWarning(failure)
		}
		diags.Append(failure)
	}
	diags.Append(o.warnings()...)
	return diags
}

func (o outcome) failures() (diags diag.Diagnostics) {
	r := o.report
	name := o.state.Name
	if len(r.Roll) > 0 {
		shortfalls := shortfallsOf(r.Roll)
		diags.AddError("The roll stopped", fmt.Sprintf(
			"%s\n\nNo further machine of %q was replaced. %sApply again to go on from here.%s",
			setbacks(r.Roll), name, o.advice(shortfalls), o.surgeAdvice(shortfalls)))
	}
	// A key that the roll left without a machine has just been explained.
	isExplained := map[string]bool{}
	for _, failure := range r.Roll {
		isExplained[failure.Key] = true
	}
	unfinished := cloud.Keep(r.Unfinished, func(s provision.Shortfall) bool { return !isExplained[s.Key] })
	if len(unfinished) > 0 {
		diags.AddError("Some machines are not running", fmt.Sprintf(
			"%q has %d of %s running.\n\n%s\n\n%sThe next apply retries only these, and leaves the others alone.",
			name, o.state.Count(group.Running), machines(len(o.state.Members)),
			byFailedLaunches(unfinished), o.advice(unfinished)))
	}
	if len(r.Evacuation) > 0 {
		diags.AddError("The evacuation is not finished", fmt.Sprintf(
			"%s\n\nA machine of %q is removed only once its successor runs, unless that needs its volumes "+
				"or its address. %sApply again to go on from here.",
			setbacks(r.Evacuation), name, o.advice(shortfallsOf(r.Evacuation))))
	}
	if len(r.Rebuild) > 0 {
		diags.AddError("Some machines were not rebuilt", fmt.Sprintf(
			"%s\n\n%sThe next apply of %q tries again.",
			setbacks(r.Rebuild), o.advice(shortfallsOf(r.Rebuild)), name))
	}
	if len(r.Unremoved) > 0 {
		diags.AddError("Some machines were not removed",
			bullets(provision.Texts(r.Unremoved))+"\n\nThey stay in state, and the next apply tries again.")
	}
	if len(r.Unlabelled) > 0 {
		diags.AddError("Some labels were not changed",
			bullets(provision.Texts(r.Unlabelled))+"\n\nThe next apply tries again.")
	}
	diags.Append(o.serviceFailures()...)
	diags.Append(o.belongingsFailures()...)
	return diags
}

func (o outcome) warnings() (diags diag.Diagnostics) {
	r := o.report
	name := o.state.Name
	if len(r.Down) > 0 {
		diags.AddWarning("Some machines went down after the plan", fmt.Sprintf(
			"These machines of %q are shown as the plan had them, but are no longer running: %s. "+
				"They do not count towards healthy. Apply again to have them refreshed and repaired.",
			name, keyList(r.Down)))
	}
	if len(r.Overcome) > 0 {
		diags.AddWarning("Some machines needed another try", fmt.Sprintf(
			"These machines of %q came up in the end, after these failures:\n\n%s\n\n"+
				"Check the hosts and zones named, since other launches may meet the same fault.%s%s",
			name, byFailedLaunches(r.Overcome), outageAdvice(r.Overcome), patienceAdvice(r.Overcome)))
	}
	if len(r.Caveats) > 0 {
		diags.AddWarning("Some machines may depend on another zone", fmt.Sprintf(
			"%s\n\nThese machines of %q run, but the loss of another zone can stop them. "+
				"Once the cause is mended, rebuild them with replace_triggers.",
			bullets(provision.Texts(r.Caveats)), name))
	}
	if len(r.Lingering) > 0 {
		diags.AddWarning("Some machines are still being removed", fmt.Sprintf(
			"%s\n\nThe apply did not wait for them. They are in the retiring attribute of %q, "+
				"and every apply tries again until they are gone.", bullets(provision.Texts(r.Lingering)), name))
	}
	if r.LeftBehind != nil {
		diags.Append(leftBehind(name, r.LeftBehind)...)
	}
	diags.Append(o.belongingsWarnings()...)
	diags.Append(o.serviceWarnings()...)
	if r.RollHeld != nil {
		diags.AddWarning("Rolls and moves were put off", o.whyHeld(*r.RollHeld))
	}
	if len(r.Unmoved) > 0 {
		diags.AddWarning("Some machines were not moved", byProblems(r.Unmoved)+
			"\n\nThey keep running where they are, and a later apply tries again. "+
			"To stop trying, set rebalance = false.")
	}
	if len(r.Uneven) > 0 {
		diags.AddWarning("The group is spread unevenly", fmt.Sprintf(
			"%s\n\nWith rebalance = true, an apply evens out %q once those zones can take machines. "+
				"max_skew limits how far a group spills.", indented(wrapped(r.Uneven.Lines())), name))
	}
	return diags
}

func leftBehind(name string, left *cloud.LeftBehind) (diags diag.Diagnostics) {
	if len(left.Items) > 0 {
		diags.AddWarning("Some resources have outlived their machines", fmt.Sprintf(
			"These were made for machines of %q, and may still be billed:\n\n%s", name, bullets(left.Items)))
	}
	if len(left.Kept) > 0 {
		diags.Append(keptVolumesWarning(name, left.Kept))
	}
	return diags
}

func (o outcome) nothingBuilt() diag.Diagnostic {
	return diag.NewErrorDiagnostic("No machine could be built", fmt.Sprintf(
		"%s\n\n%sNo machine of %q exists, so nothing was saved in state.",
		byFailedLaunches(o.report.Unfinished), o.advice(o.report.Unfinished), o.state.Name))
}

func (o outcome) whyHeld(hold provision.Hold) string {
	if len(hold.Unsound) > 0 {
		return fmt.Sprintf("These machines are not sound: %s. Machines of %q are replaced only while no other is "+
			"tainted, pending, unreadable, or new and stopped. Apply again to repair those and go on. "+
			"If their zone is down, list it in evacuate.", keyList(hold.Unsound), o.state.Name)
	}
	if hold.Extra > 0 {
		return fmt.Sprintf("%q has %s that the cloud would not remove, and a roll keeps a group within one batch "+
			"of its size. Clear the cause, such as a lock, and apply again.", o.state.Name, machines(hold.Extra))
	}
	text := floorReached(o.desired, o.state, hold.Running)
	if len(hold.Failing) > 0 {
		text += " These do not count, since they fail their checks. Mend them, or list their IDs in taint_ids:\n\n" +
			byProblems(hold.Failing)
	}
	return text
}

// floorReached says why a roll without a surge can take no machine, when so many are running.
func floorReached(d group.Desired, s group.State, running int) string {
	rule := "never takes the last one"
	var remedies []string
	if d.MinHealthy != nil {
		rule = fmt.Sprintf("leaves %d running, for min_healthy", group.Floor(d.MinHealthy, len(s.Members)))
		remedies = []string{"lower min_healthy"}
	} else if d.HasChecks() || d.KeepsBelongings() {
		rule = "never has more than a batch down, or takes the last one"
		remedies = []string{"set min_healthy"}
	}
	if !d.KeepsBelongings() {
		remedies = append(remedies, "set surge = true in rolling_update")
	}
	remedy := capitalised(strings.Join(remedies, ", "))
	stopped := cloud.Keep(s.Keys(), func(key string) bool { return s.Members[key].Status == group.Stopped })
	toStart := "the machines that have stopped"
	if len(stopped) > 0 {
		toStart = keyList(stopped)
	}
	return fmt.Sprintf("%q has %s running, and a roll without a surge %s. %s, or start %s.",
		s.Name, machines(running), rule, remedy, toStart)
}

// logAdvice follows a list of failed launches that leaves something out. Other reasons are not logged.
const logAdvice = "\n\nWith TF_LOG_PROVIDER=WARN, an apply logs in full why each machine did not come up."

func byProblems(shortfalls []provision.Shortfall) string { return byReason(reasonsOf(shortfalls)) }

// byFailedLaunches is byProblems, and says where to find what it leaves out.
func byFailedLaunches(shortfalls []provision.Shortfall) string {
	entries, leftOut := wholeReasons(reasonsOf(shortfalls))
	if len(leftOut) == 0 {
		return indented(entries)
	}
	return indented(append(entries, inBrief(leftOut)...)) + logAdvice
}

func reasonsOf(shortfalls []provision.Shortfall) map[string][]string {
	reasons := map[string][]string{}
	for _, shortfall := range shortfalls {
		reasons[shortfall.Key] = provision.Texts(shortfall.Problems)
	}
	return reasons
}

// shortfallsOf leaves out the deletes that were refused, whose text says what to do.
func shortfallsOf(failures []provision.FailedReplacement) []provision.Shortfall {
	var shortfalls []provision.Shortfall
	for _, failure := range failures {
		wasRefused := failure.Setback == provision.NotRemoved && failure.Problems[0].Cause == failover.Denied
		if !wasRefused {
			shortfalls = append(shortfalls, failure.Shortfall)
		}
	}
	return shortfalls
}

// setbacks says how each replacement failed.
func setbacks(failures []provision.FailedReplacement) string {
	var entries []string
	leftOut := map[string][]string{}
	advice := ""
	length := 0
	for _, failure := range failures {
		isFull := len(entries) >= mostBullets || length > mostReasonBytes
		if isFull && failure.Setback != provision.NotBegun {
			leftOut[failure.Key] = append(leftOut[failure.Key], provision.Texts(failure.Problems)...)
			if failure.Setback == provision.NotUp {
				advice = logAdvice
			}
			continue
		}
		entry := setback(failure)
		entries = append(entries, entry)
		length += len(entry)
	}
	return indented(append(entries, inBrief(leftOut)...)) + advice
}

func setback(failure provision.FailedReplacement) string {
	lines := provision.Texts(failure.Problems)
	switch failure.Setback {
	case provision.NoPlace:
		return beneath(failure.Key+" was kept, since its replacement would find no place", lines)
	case provision.NotUp:
		return beneath("the replacement of "+failure.Key+" did not come up", lines)
	case provision.NotRemoved:
		return beneath("the old machine of "+failure.Key+" was not removed", lines)
	case provision.StoppedAgain:
		lines = append(lines, "correct or revert the configuration to have it built again, or else start it")
		return beneath("the new machine of "+failure.Key+" is not running", lines)
	case provision.NotDrained:
		return beneath("the old machine of "+failure.Key+" stays, since it was not drained", lines)
	case provision.FailingAgain:
		lines = append(lines, "correct or revert the configuration, mend the machine, or list its ID in taint_ids")
		return beneath("the new machine of "+failure.Key+" no longer passes its checks", lines)
	case provision.NotBegun: // It has no key to head its lines.
	}
	return strings.Join(wrapped(lines), "\n")
}
