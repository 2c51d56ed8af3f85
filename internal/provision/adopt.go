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
		if first := p.broker.claimCandidate(d.Adopt[key], d.Name); first != d.Name {
			candidates[i].Refusef("the group %q adopts it too; keep it in one", first)
		}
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
	if err != nil || len(candidates) == 0 {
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
	adopted, errs := p.mark(ctx, asked)
	if cmp.Or(errs...) != nil {
		return start, p.undoAdoption(ctx, start, asked, errs)
	}
	for _, m := range adopted {
		start.state.TakeAdopted(m, time.Now())
	}
	start.listing = start.listing.With(adopted)
	return start, nil
}

// mark returns a machine or an error for each candidate.
func (p *Provisioner) mark(ctx context.Context, asked []cloud.Candidate) ([]cloud.Machine, []error) {
	adopted := make([]cloud.Machine, len(asked))
	errs := make([]error, len(asked))
	ctx, cancel := context.WithTimeout(ctx, callLimit(len(asked)))
	defer cancel()
	p.driver.Adopt(ctx, asked, func(i int, m cloud.Machine, err error) {
		adopted[i] = m
		errs[i] = err
	})
	return adopted, errs
}

// undoAdoption goes on for a while after ctx has ended, since an interrupt too must leave the machines as they were.
func (p *Provisioner) undoAdoption(
	ctx context.Context, start opening, asked []cloud.Candidate, errs []error,
) *AdoptionFailed {
	failed := &AdoptionFailed{}
	var unmarked []cloud.Machine
	var markedBefore []cloud.Candidate
	for i, c := range start.candidates {
		if c.Machine.Adopted && c.Machine.Marks.GroupID != start.state.ID {
			asked[i].Marks = c.Machine.Marks
			markedBefore = append(markedBefore, asked[i])
		} else {
			unmarked = append(unmarked, c.Machine)
		}
		if errs[i] != nil && !errors.Is(errs[i], context.Canceled) {
			failed.Problems = append(failed.Problems, problemOfLeft(c.Key+", "+c.Describe(), errs[i]))
		}
	}
	if ctx.Err() != nil {
		failed.Problems = append(failed.Problems, Problem{Text: "the machines were being marked when " + whyStopped(ctx)})
	}
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	failed.StillMarked = p.disown(graced, start.state.ID, unmarked)
	failed.StillMarked = append(failed.StillMarked, p.giveBack(graced, markedBefore)...)
	return failed
}

// giveBack restores the marks of an earlier group of the name, and returns the machines that may lack them.
func (p *Provisioner) giveBack(ctx context.Context, markedBefore []cloud.Candidate) (stillMarked []Problem) {
	if len(markedBefore) == 0 {
		return nil
	}
	_, errs := p.mark(ctx, markedBefore)
	for i, err := range errs {
		if err != nil {
			stillMarked = append(stillMarked, problemOfLeft(markedBefore[i].ID, err))
		}
	}
	return stillMarked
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

// retainVolumes comes before any removal, which the cloud would otherwise extend to a volume that existing names.
func (r *run) retainVolumes(ctx context.Context) {
	volumes := r.state.ToRetain(r.listing)
	r.state.RetainOwed = false
	if len(volumes) == 0 {
		return
	}
	errs := r.callEach(ctx, len(volumes), func(ctx context.Context, i int) error {
		tflog.Info(ctx, "turning off delete on termination", map[string]any{"volume": volumes[i].Describe()})
		return r.driver.RetainVolume(ctx, volumes[i].Volume, volumes[i].Holder)
	})
	for i, err := range errs {
		r.reportUntended("turning off delete on termination for "+volumes[i].Describe(), err)
	}
	r.state.RetainOwed = cmp.Or(errs...) != nil
	// If this fails, the older listing holds back the removal of those machines.
	_ = r.relist(ctx)
}
