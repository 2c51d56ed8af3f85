package provision

import (
	"context"
	"fmt"
	"maps"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// relabel brings the labels of the machines that stay up to date, from the opening
// listing. One that is still building is left for the next refresh to notice, so the
// dropped keys are remembered until none is.
func (r *run) relabel(ctx context.Context) {
	staying := r.state
	staying.Members = maps.Clone(staying.Members)
	for _, key := range r.plan.Remove {
		delete(staying.Members, key)
	}
	labellings := byLabels(staying, staying.ToRelabel(r.listing))
	for n, errs := range r.callRelabel(ctx, labellings) {
		for i, err := range errs {
			if err != nil {
				m := labellings[n].machines[i]
				text := group.NewRecord(m, r.listing.At).Describe() + ": " + err.Error()
				r.report.Unlabelled = append(r.report.Unlabelled, Problem{Zone: m.Zone, Text: text})
			}
		}
	}
	r.state.Mislabelled = len(r.report.Unlabelled) > 0
	if !r.state.Mislabelled && staying.AllLabellable(r.listing) {
		r.state.OldLabels = nil
	}
}

// labelling is machines that get the same labels.
type labelling struct {
	labels   cloud.Labels
	machines []cloud.Machine
}

// byLabels gathers the machines that one call can relabel. Without placeholders that is all of them.
func byLabels(s group.State, machines []cloud.Machine) []labelling {
	var all []labelling
	position := map[string]int{} // by the text of the labels, in which fmt sorts them
	for _, m := range machines {
		labels := s.LabelsOf(m.Marks.Key, m.Zone)
		text := fmt.Sprintf("%q", labels)
		i, isKnown := position[text]
		if !isKnown {
			i = len(all)
			position[text] = i
			all = append(all, labelling{labels: labels})
		}
		all[i].machines = append(all[i].machines, m)
	}
	return all
}
