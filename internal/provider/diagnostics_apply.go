package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// reportDiagnostics words what fell short in an apply. failed makes the failures errors.
func reportDiagnostics(s group.State, r provision.Report, failed bool) (diags diag.Diagnostics) {
	failure := func(summary, detail string) {
		if failed {
			diags.AddError(summary, detail)
		} else {
			diags.AddWarning(summary, detail)
		}
	}
	if r.RollFailure != "" {
		failure("The roll stopped", fmt.Sprintf(
			"%s\n\nNo further machine of %q was replaced. %sApply again to go on from here.%s",
			clauses(r.RollFailure), s.Name, remedies(r), surgeHint(r)))
	} else if len(r.Unfinished) > 0 {
		failure("Some machines are not running", fmt.Sprintf(
			"%q has %d of %s running.\n\n%s\n\n%sThe next apply retries only these, and leaves the others alone.",
			s.Name, s.Count(group.Running), machines(len(s.Members)), unfinished(s, r), remedies(r)))
	}
	if len(r.Unremoved) > 0 {
		failure("Some machines were not removed", bullets(r.Unremoved)+"\n\nThey stay in state, and the next apply tries again.")
	}
	if len(r.Unlabelled) > 0 {
		failure("Some labels were not changed", bullets(r.Unlabelled)+"\n\nThe next apply tries again.")
	}
	if r.RollPostponed != "" {
		diags.AddWarning("Rolls and moves were put off", sentence(errors.New(r.RollPostponed))+
			" Machines are replaced only while no other is tainted or pending. Apply again to repair those and go on.")
	}
	if r.MovesBlocked != "" {
		diags.AddWarning("Some machines were not moved", bullets(strings.Split(r.MovesBlocked, "\n"))+
			"\n\nThey keep running where they are, and a later apply tries again. To stop trying, set rebalance = false.")
	}
	if r.Uneven != "" {
		diags.AddWarning("The group is spread unevenly", fmt.Sprintf(
			"%s\n\nWith rebalance = true, an apply evens out %q once there is room. max_skew limits how far a group spills.",
			clauses(r.Uneven), s.Name))
	}
	return diags
}

func nothingBuilt(s group.State, r provision.Report) diag.Diagnostic {
	return diag.NewErrorDiagnostic("No machine could be built", fmt.Sprintf(
		"%s\n\n%sNo machine of %q exists, so nothing was saved in state.", unfinished(s, r), remedies(r), s.Name))
}

func unfinished(s group.State, r provision.Report) string {
	reasons := map[string]string{}
	for _, key := range r.Unfinished {
		reasons[key] = s.Members[key].Error
	}
	return byReason(reasons)
}

// remedies says what to do about each kind of failure. It is empty or ends with a space.
func remedies(r provision.Report) string {
	var text string
	for _, remedy := range []struct {
		applies bool
		text    string
	}{
		{r.Causes[cloud.NoCapacity], "Add or free capacity that fits, or ease the constraints. "},
		{r.Causes[cloud.BootFailed], "Check the image, the user data and the hosts named. "},
		{r.Causes[cloud.Quota], "Raise the quota or free some of it; no other zone would help. "},
		{r.Causes[cloud.Invalid], "Correct the configuration. "},
		{r.Causes[cloud.Denied], "Check the credentials and their permissions. "},
		{r.Causes[cloud.Transient] || r.Causes[cloud.Throttled] || r.Causes[cloud.Unsettled], "Wait until the cloud answers again. "},
		{errors.Is(r.Stopped, context.DeadlineExceeded), "If the work needs longer, raise the timeouts. "},
	} {
		if remedy.applies {
			text += remedy.text
		}
	}
	return text
}

func surgeHint(r provision.Report) string {
	if r.Causes[cloud.NoCapacity] || r.Causes[cloud.Quota] {
		return " With no room to spare, set surge = false in rolling_update."
	}
	return ""
}
