package aws

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Adopt implements cloud.Adoption. One call writes all the marks of an instance, so no kill leaves it with some.
func (d *Driver) Adopt(ctx context.Context, candidates []cloud.Candidate, report func(int, cloud.Machine, error)) {
	ids := cloud.IDsOf(candidates)
	before, readErr := d.readInstances(ctx, ids)
	errs := cloud.EachIndex(len(ids), concurrency, func(i int) error {
		if readErr != nil {
			return readErr
		}
		return d.writeMarks(ctx, ids[i], before[ids[i]], candidates[i].Marks)
	})

	var written []markedInstance
	for i, err := range errs {
		if err != nil {
			report(i, cloud.Machine{}, err)
			continue
		}
		written = append(written, markedInstance{
			id:     ids[i],
			former: toMachine(before[ids[i]]).Marks,
			wanted: candidates[i].Marks,
			report: func(m cloud.Machine, err error) { report(i, m, err) },
		})
	}
	d.confirmMarks(ctx, written)
}

// writeMarks is given the instance as it was just read, or nil if it was not found.
func (d *Driver) writeMarks(ctx context.Context, id string, in *types.Instance, marks cloud.Marks) error {
	if in == nil || isEnding(toMachine(in)) {
		return cloud.Errorf(cloud.Invalid, "instance %s has gone since it was checked; take it out of adopt", id)
	}
	if ctx.Err() != nil {
		return interrupted(ctx.Err())
	}
	tags := encodeAdoption(marks, id, launchIndex(in))
	tflog.Debug(ctx, "marking an instance as adopted", map[string]any{"id": id, "key": marks.Key})
	err := d.retag(ctx, []string{id}, tagChange{set: toTags(tags)})
	mayHaveTakenEffect := err == nil || cloud.MayPass(err)
	if mayHaveTakenEffect {
		d.adoptions.record(id, tags)
	}
	if err != nil {
		return withAdoptionAdvice(err, id)
	}
	d.removeStaleKeys(ctx, id, fromTags(in.Tags), tags)
	return nil
}

// removeStaleKeys takes off the keys tags of an earlier group or of the instance that this one is a copy of.
// The new one prevails over them, so a failure is no reason to undo the adoption.
func (d *Driver) removeStaleKeys(ctx context.Context, id string, had, written map[string]string) {
	stale := maps.Clone(had)
	maps.DeleteFunc(stale, func(name, _ string) bool { return !strings.HasPrefix(name, keysTag) || written[name] != "" })
	if err := d.retag(ctx, []string{id}, tagChange{remove: toTags(stale)}); err != nil {
		tflog.Warn(ctx, "leaving stale keys tags on an instance", map[string]any{"id": id, "error": cloud.LogText(ctx, err)})
	}
}

// withAdoptionAdvice explains a denial, since the guide's policy forbids this on purpose.
func withAdoptionAdvice(err error, id string) error {
	if !hasCode(err, "UnauthorizedOperation") {
		return err
	}
	denial := refusalOf(err)
	return cloud.Errorf(cloud.Denied, "%w; the usual policy lets the provider tag only what it launched: while adopting, "+
		"also allow ec2:CreateTags and ec2:DeleteTags on %s, as Adopting instances in the provider's AWS guide shows",
		&denial, id)
}

// markedInstance is one whose new marks no read has shown yet.
type markedInstance struct {
	id             string
	former, wanted cloud.Marks
	report         func(cloud.Machine, error)
}

// confirmMarks reads the instances until each shows its new marks or a rival's, and reports them all.
// CreateTags has no condition, so only a read tells who won a race.
func (d *Driver) confirmMarks(ctx context.Context, waiting []markedInstance) {
	_, err := pollFor(ctx, usualLag, func() (bool, error) {
		ids := make([]string, len(waiting))
		for i, marked := range waiting {
			ids[i] = marked.id
		}
		found, err := d.readInstances(ctx, ids)
		if err != nil {
			return false, err
		}
		var lagging []markedInstance
		for _, marked := range waiting {
			isSettled := d.settle(marked, found[marked.id])
			if !isSettled {
				lagging = append(lagging, marked)
			}
		}
		waiting = lagging
		return len(waiting) == 0, nil
	})
	for _, marked := range waiting {
		marked.report(cloud.Machine{}, cmp.Or[error](err, cloud.Errorf(cloud.Transient,
			"EC2 does not show the new tags of %s after %s; check that no other tool removes them, and apply again",
			marked.id, usualLag)))
	}
}

// settle reports the outcome, unless lag may explain what a read has shown. The instance may be nil.
func (d *Driver) settle(marked markedInstance, in *types.Instance) (isSettled bool) {
	if in == nil {
		return false
	}
	m := toMachine(in)
	switch {
	case m.Adopted && m.Marks == marked.wanted:
		// The next read may still lag, and must not be taken to show that the marks are lost.
		d.lastSeen.recordLaunch(m)
		marked.report(m, nil)
	case m.Marks == marked.former, m.Marks.GroupID == "":
		return false
	default:
		marked.report(cloud.Machine{}, cloud.Errorf(cloud.Invalid,
			"instance %s was marked as %q of group %q at the same time; name it in only one entry of adopt",
			m.ID, m.Marks.Key, m.Marks.Group))
	}
	return true
}

// Disown implements cloud.Adoption. It names each tag's value, so EC2 leaves one that a rival has changed meanwhile.
func (d *Driver) Disown(ctx context.Context, groupID string, ids []string) []error {
	found, err := d.readInstances(ctx, ids)
	if err != nil {
		return slices.Repeat([]error{err}, len(ids))
	}
	return cloud.EachIndex(len(ids), concurrency, func(i int) error { return d.disown(ctx, groupID, found[ids[i]]) })
}

func (d *Driver) disown(ctx context.Context, groupID string, in *types.Instance) error {
	if in == nil {
		return nil
	}
	m := toMachine(in)
	tags := fromTags(in.Tags)
	proof := adoptionProof(m.ID, groupID)
	isOthers := m.Marks.GroupID != "" && tags[adoptedTag] != proof
	// The read may lag a write of this process.
	if written := d.adoptions.written(m.ID); written[adoptedTag] == proof {
		tags = written
	}
	if isOthers || isEnding(m) || tags[adoptedTag] != proof {
		return nil
	}
	ours := encodeAdoption(cloud.Marks{}, m.ID, launchIndex(in))
	maps.DeleteFunc(tags, func(name, _ string) bool {
		_, isOurs := ours[name]
		return !isOurs
	})
	tflog.Debug(ctx, "taking the marks off an adopted instance", map[string]any{"id": m.ID})
	err := d.retag(ctx, []string{m.ID}, tagChange{remove: toTags(tags)})
	if err != nil && !isNotFound(err) {
		return withAdoptionAdvice(err, m.ID)
	}
	d.adoptions.forget(m.ID)
	d.lastSeen.record(m)
	return nil
}

// readInstances returns those that EC2 knows, and passes over any text that is no ID.
func (d *Driver) readInstances(ctx context.Context, ids []string) (instanceSet, error) {
	wellFormed := cloud.SetOf(cloud.Keep(ids, instancePattern.MatchString))
	found := instanceSet{}
	err := d.listIDs(ctx, cloud.Query{IDs: slices.Sorted(maps.Keys(wellFormed))}, found)
	if partial, isPartial := errors.AsType[*cloud.PartialListing](err); isPartial {
		return nil, &cloud.Error{Kind: cloud.Transient, Err: partial.Err}
	}
	return found, err
}
