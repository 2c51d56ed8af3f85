package provision

import (
	"cmp"
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// rebuild replaces the machines that the user named, that stopped during a roll, or that still fail
// their checks, all in one batch and in place. There is no gate, and the new machine may go wherever is best.
func (r *run) rebuild(ctx context.Context) {
	var batch []*replacement
	for _, key := range slices.Concat(r.plan.Keys(group.Rebuild), r.recheck(ctx)) {
		why := cmp.Or(whyRebuilt[r.plan.Steps[key].Reason], "it never became ready")
		next := schedule.Replacement{Key: key, From: r.state.Members[key].Machine.Zone}
		batch = append(batch, r.newReplacement(next, inPlace, why))
	}
	if len(batch) == 0 {
		return
	}
	// An evacuation has taken time, and hosts. Checks have taken time.
	if len(r.plan.Keys(group.Evacuate)) > 0 || len(r.unready) > 0 {
		r.report.Rebuild = r.reread(ctx)
		if len(r.report.Rebuild) > 0 {
			return
		}
	}
	for _, rep := range r.runUngatedBatch(ctx, batch) {
		switch rep.failure.Setback {
		case NotUp: // It is in the report already, like any other tainted key.
		case NotRemoved:
			problem := rep.failure.Problems[0]
			problem.Text = rep.Key + ", " + problem.Text
			r.report.Unremoved = append(r.report.Unremoved, problem)
		default:
			r.report.Rebuild = append(r.report.Rebuild, *rep.failure)
		}
	}
}

// whyRebuilt completes "it was removed because ...".
var whyRebuilt = map[group.Reason]string{
	group.TriggerChanged:  "its trigger changed",
	group.ListedAsTainted: "it is listed in taint_ids",
	group.StoppedInRoll:   "it stopped during a roll",
}

func (r *run) isRebuilt(key string) bool {
	return r.plan.Steps[key].Action == group.Rebuild || slices.Contains(r.unready, key)
}
