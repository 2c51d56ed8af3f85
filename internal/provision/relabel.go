package provision

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// relabel brings the labels of the machines that stay up to date, from the opening
// listing. One that is still building is left for the next refresh to notice, so the
// dropped keys are remembered until none is.
func (r *run) relabel(ctx context.Context) {
	r.state.AskLabels(r.desired.Labels)
	staying := r.state.Clone()
	for _, key := range r.plan.Remove {
		delete(staying.Members, key)
	}
	if machines := staying.ToRelabel(r.listing); len(machines) > 0 {
		for i, err := range r.callRelabel(ctx, machines) {
			if err != nil {
				text := group.NewRecord(machines[i], r.listing.At).Describe() + ": " + err.Error()
				r.report.Unlabelled = append(r.report.Unlabelled, Problem{Zone: machines[i].Zone, Text: text})
			}
		}
	}
	r.state.Mislabelled = len(r.report.Unlabelled) > 0
	if !r.state.Mislabelled && staying.AllLabellable(r.listing) {
		r.state.OldLabels = nil
	}
}
