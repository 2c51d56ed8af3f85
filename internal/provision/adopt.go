package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// Adoption comes before a run, and is all or nothing. So an apply whose adoption fails builds and
// removes nothing, and the entries of a saved state have all been applied.

// AdoptionFailed says that some machines could not be marked, and so none was adopted.
type AdoptionFailed struct {
	Problems []Problem
	// StillMarked has the machines whose marks could not be taken off again.
	StillMarked []Problem
}

func (e *AdoptionFailed) Error() string { return Lines(slices.Concat(e.Problems, e.StillMarked)) }

// Appraise reads the machines that adopt names for the keys, whose specs Check has passed.
func (p *Provisioner) Appraise(
	ctx context.Context, d group.Desired, s group.State, keys []string,
) ([]group.Candidate, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	asked := make([]cloud.Candidate, len(keys))
	for i, key := range keys {
		asked[i] = candidateFor(d, s, key, d.Adopt[key])
	}
	appraisals, err := p.driver.Appraise(ctx, asked)
	if err != nil {
		return nil, err
	}
	candidates := make([]group.Candidate, len(keys))
	for i, key := range keys {
		candidates[i] = group.Candidate{Key: key, Appraisal: appraisals[i]}
	}
	return candidates, nil
}

func candidateFor(d group.Desired, s group.State, key, id string) cloud.Candidate {
	return cloud.Candidate{ID: id, Marks: s.MarksOf(d, key), Spec: d.SpecOf(key).Spec, Labels: d.Labels}
}

// vet returns the machines that the plan adopts, if all of them may be.
func (p *Provisioner) vet(
	ctx context.Context, op operation, d group.Desired, plan group.Plan, start opening,
) ([]group.Candidate, error) {
	s := start.state.WithTiesUndone(d)
	candidates, err := p.Appraise(ctx, d, s, plan.Keys(group.Adopt))
	if err != nil {
		return nil, err
	}
	if op == creating {
		s.ID = ""
	}
	return candidates, s.CheckCandidates(d, candidates, start.survey.inventory.Zones)
}

// adopt marks the candidates, and returns the opening with them as members.
func (p *Provisioner) adopt(ctx context.Context, d group.Desired, start opening) (opening, error) {
	if len(start.candidates) == 0 {
		return start, nil
	}
	asked := make([]cloud.Candidate, len(start.candidates))
	for i, c := range start.candidates {
		tflog.Info(ctx, "adopting a machine", map[string]any{"group": d.Name, "key": c.Key, "machine": c.Describe()})
		asked[i] = candidateFor(d, start.state, c.Key, c.Machine.ID)
	}
	adopted := make([]cloud.Machine, len(asked))
	errs := make([]error, len(asked))
	callCtx, cancel := context.WithTimeout(ctx, callLimit(len(asked)))
	defer cancel()
	p.driver.Adopt(callCtx, asked, func(i int, m cloud.Machine, err error) {
		adopted[i] = m
		errs[i] = err
	})
	if cmp.Or(errs...) != nil {
		return start, p.undoAdoption(ctx, start, errs)
	}
	for _, m := range adopted {
		start.state.TakeAdopted(m, time.Now())
	}
	start.listing = start.listing.With(adopted)
	return start, nil
}

// undoAdoption goes on for a while after ctx has ended, since an interrupt too must leave the machines as they were.
func (p *Provisioner) undoAdoption(ctx context.Context, start opening, errs []error) *AdoptionFailed {
	failed := &AdoptionFailed{}
	var machines []cloud.Machine
	for i, c := range start.candidates {
		machines = append(machines, c.Machine)
		if errs[i] != nil && !errors.Is(errs[i], context.Canceled) {
			failed.Problems = append(failed.Problems, problemOfLeft(c.Key+", "+c.Describe(), errs[i]))
		}
	}
	if ctx.Err() != nil {
		failed.Problems = append(failed.Problems, Problem{Text: "the machines were being marked when " + whyStopped(ctx)})
	}
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	failed.StillMarked = p.disown(graced, start.state.ID, machines)
	return failed
}

// disown takes the marks of an adoption off the machines, and returns those that may still bear them.
func (p *Provisioner) disown(ctx context.Context, groupID string, machines []cloud.Machine) (stillMarked []Problem) {
	if len(machines) == 0 {
		return nil
	}
	ids := make([]string, len(machines))
	for i, m := range machines {
		ids[i] = m.ID
	}
	tflog.Info(ctx, "taking off the marks of an adoption that did not finish", map[string]any{"machines": ids})
	ctx, cancel := context.WithTimeout(ctx, callLimit(len(ids)))
	defer cancel()
	for i, err := range p.driver.Disown(ctx, groupID, ids) {
		if err != nil {
			machine := group.NewRecord(machines[i], time.Time{})
			stillMarked = append(stillMarked, problemOfLeft(machine.Describe(), err))
		}
	}
	return stillMarked
}

// spareVolumes comes before any removal, which the cloud would otherwise extend to a volume that existing names.
func (r *run) spareVolumes(ctx context.Context) {
	volumes := r.state.ToSpare(r.listing)
	if len(volumes) == 0 {
		return
	}
	errs := r.callEach(ctx, len(volumes), func(ctx context.Context, i int) error {
		tflog.Info(ctx, "turning off delete on termination", map[string]any{"volume": volumes[i].Describe()})
		return r.driver.SpareVolume(ctx, volumes[i].Volume, volumes[i].Holder)
	})
	for i, err := range errs {
		r.reportUntended("turning off delete on termination for "+volumes[i].Describe(), err)
	}
	// If this fails, the older listing holds back the removal of those machines.
	_ = r.relist(ctx)
}
