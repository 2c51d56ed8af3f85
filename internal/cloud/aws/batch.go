package aws

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// batch is like machines for one zone, whose outcomes are not yet reported.
type batch struct {
	like    cloud.Request // the first request; the others differ only in key and trigger
	indexes []int         // into the requests given to Launch
	marks   []cloud.Marks // parallel to indexes
	report  func(int, cloud.Machine, error)
}

// batches gathers the requests that can share a RunInstances call, in the order of first appearance.
// One with an address shares none.
func batches(requests []cloud.Request, report func(int, cloud.Machine, error)) []*batch {
	var all []*batch
	byShared := map[string]*batch{}
	for i, r := range requests {
		shared := fmt.Sprintf("%q %q %q %q %s %q %q",
			r.Zone, r.Marks.Group, r.Marks.GroupID, r.Marks.Spec, likeness(r.Spec), r.Labels, r.Address.ID)
		b := byShared[shared]
		if b == nil {
			b = &batch{like: r, report: report}
			all = append(all, b)
			byShared[shared] = b
		}
		b.indexes = append(b.indexes, i)
		b.marks = append(b.marks, r.Marks)
	}
	return all
}

// likeness is equal for specs that make the same request.
func likeness(spec cloud.Spec) string {
	settings := settingsOf(spec)
	return fmt.Sprintf("%s %t %q %q", spec.Hash(), spec.ZonesOnly, settings.SubnetIDs, settings.FallbackInstanceTypes)
}

// fail reports the error for the first n machines, and takes them out of the batch.
func (b *batch) fail(n int, err error) {
	for _, i := range b.indexes[:n] {
		b.report(i, cloud.Machine{}, err)
	}
	b.indexes = b.indexes[n:]
	b.marks = b.marks[n:]
}

// drop takes out those of the first machines that have an instance. It moves no others, as a batch can be long.
func (b *batch) drop(instances []*types.Instance) {
	first := len(instances) // of those that are kept
	for i, in := range slices.Backward(instances) {
		if in == nil {
			first--
			b.indexes[first] = b.indexes[i]
			b.marks[first] = b.marks[i]
		}
	}
	b.indexes = b.indexes[first:]
	b.marks = b.marks[first:]
}

// fillRequest gives the request the tags and counts for the next machines, and returns how many.
func (b *batch) fillRequest(in *ec2.RunInstancesInput, left choices) (n int) {
	in.TagSpecifications, n = launchTags(b.marks[:min(len(b.marks), left.most)], b.like.Labels)
	in.MaxCount = sdk.Int32(toInt32(int64(n)))
	in.MinCount = in.MaxCount
	if left.acceptFewer {
		in.MinCount = sdk.Int32(1)
	}
	return n
}

// byLaunchIndex returns the instance, or nil, for each of n indexes, and the
// instances whose index is taken or out of range.
func byLaunchIndex(instances []types.Instance, n int) (owners, misfits []*types.Instance) {
	owners = make([]*types.Instance, n)
	for i := range instances {
		index := launchIndex(&instances[i])
		if index >= 0 && index < n && owners[index] == nil {
			owners[index] = &instances[i]
		} else {
			misfits = append(misfits, &instances[i])
		}
	}
	return owners, misfits
}

// deliver reports the instances that a request for the batch's first n machines
// made, takes those machines out of the batch, and returns how many there were.
func (d *Driver) deliver(b *batch, n int, instances []types.Instance) int {
	owners, misfits := byLaunchIndex(instances, n)
	before := len(b.indexes)
	for i, in := range slices.Backward(owners) {
		var err error
		if in == nil && len(misfits) > 0 {
			// Its tags would read as another machine's, so it is handed over to be removed.
			in = misfits[0]
			owners[i] = in
			misfits = misfits[1:]
			err = cloud.Errorf(cloud.BootFailed,
				"EC2 gave instance %s no launch index of its own, so it cannot be told from the others",
				sdk.ToString(in.InstanceId))
		}
		if in == nil {
			continue
		}
		m := launched(in, b.like, b.marks[i])
		if isEnding(m) {
			err = cmp.Or(m.Fault, cloud.Errorf(cloud.BootFailed, "instance %s was terminated as soon as it was launched", m.ID))
		}
		d.lastSeen.recordLaunch(m)
		b.report(b.indexes[i], m, err)
	}
	b.drop(owners)
	return before - len(b.indexes)
}

// launched describes a new instance, whose tags a reply need not show.
func launched(in *types.Instance, like cloud.Request, marks cloud.Marks) cloud.Machine {
	m := toMachine(in)
	m.Marks = marks
	m.Zone = cmp.Or(m.Zone, like.Zone)
	maps.Copy(m.Labels, like.Labels)
	if !isEnding(m) {
		m.State = cloud.Building
	}
	return m
}
