package provision

import (
	"context"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// gate is the group's condition before a batch, with the answers that it rests on.
type gate struct {
	group.Gate
	verdicts verdicts
}

// passGate reads and checks the group again, and reports whether the next batch of a roll may begin.
func (r *run) passGate(ctx context.Context) (g gate, open bool) {
	r.report.Roll = r.reread(ctx)
	return r.judgeGate(ctx)
}

// passGateAgain is passGate when the hosts have only just been read.
func (r *run) passGateAgain(ctx context.Context) (g gate, open bool) {
	r.report.Roll = notBegun(ctx, r.relist(ctx))
	return r.judgeGate(ctx)
}

func (r *run) judgeGate(ctx context.Context) (g gate, open bool) {
	if len(r.report.Roll) == 0 {
		g.verdicts = r.checkMembers(ctx, r.checklist.Timeout)
		r.report.Roll = notBegun(ctx, r.relistIfStale(ctx))
	}
	if len(r.report.Roll) == 0 {
		r.report.Roll = r.stoppedAgain(r.launchesIn(up))
	}
	if len(r.report.Roll) > 0 {
		return gate{}, false
	}

	g.Gate = group.NewGate(r.desired, r.state, r.listing, r.plan.Unevacuated)
	g.Gate = g.Checked(r.desired, r.state, g.verdicts.passed())
	if len(g.Unsound) > 0 {
		tflog.Info(ctx, "the roll waits for unsound machines", map[string]any{"keys": g.Unsound})
		r.report.RollHeld = &Hold{Unsound: g.Unsound}
		return g, false
	}
	r.report.Roll = r.failingAgain(g)
	return g, len(r.report.Roll) == 0
}

// failingAgain reports the machines of the new spec that have passed once, and now do not. The spec
// may be to blame, so they end the roll.
func (r *run) failingAgain(g gate) []FailedReplacement {
	isLeftBehind := cloud.SetOf(r.plan.Unevacuated)
	suspects := cloud.Keep(g.Failing, func(key string) bool {
		member := r.state.Members[key]
		return r.isOnTrial(member) && !r.desired.Outdates(member, r.zones()) && !isLeftBehind[key]
	})
	var failures []FailedReplacement
	for _, shortfall := range r.shortfallsOfCheck(suspects, g.verdicts) {
		failures = append(failures, FailedReplacement{Shortfall: shortfall, Setback: FailingAgain})
	}
	return failures
}
