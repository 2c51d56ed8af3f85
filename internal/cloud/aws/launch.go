package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxLaunchCount keeps one request short, and lets three zones take a thousand
// machines in about the five requests that EC2 allows at once.
const maxLaunchCount = 250

// Launch implements cloud.Driver. Like machines in one zone share a request. Each
// zone has its own workers, so that a zone that hangs or fails holds up no other.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	// Once one batch is refused in a way that every other would be, no more begin.
	var refused atomic.Pointer[error]
	launchUnlessRefused := func(b *batch) error {
		if earlier := refused.Load(); earlier != nil {
			return *earlier
		}
		err := d.launch(ctx, b)
		if kind := cloud.KindOf(err); kind == cloud.Quota || kind == cloud.Denied {
			refused.Store(&err)
		}
		return err
	}

	byZone := map[string][]*batch{}
	for _, b := range batches(requests, report) {
		byZone[b.like.Zone] = append(byZone[b.like.Zone], b)
	}
	var zones sync.WaitGroup
	for _, inZone := range byZone {
		zones.Go(func() { launchBatches(inZone, launchUnlessRefused) })
	}
	zones.Wait()
}

// launchBatches launches a few batches at a time, and reports the error of each
// for the machines that are left in it.
func launchBatches(all []*batch, launch func(*batch) error) {
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for _, b := range all {
		workers.Go(func() error {
			err := launch(b)
			b.fail(len(b.indexes), err)
			return nil
		})
	}
	_ = workers.Wait()
}

// batch is like machines for one zone, whose outcomes are not yet reported.
type batch struct {
	like    cloud.Request
	indexes []int
	marks   []cloud.Marks // parallel to indexes
	report  func(int, cloud.Machine, error)
}

func batches(requests []cloud.Request, report func(int, cloud.Machine, error)) []*batch {
	var all []*batch
	byLikeness := map[string]*batch{}
	for i, r := range requests {
		key := fmt.Sprintf("%q %q %q %q %s %q", r.Zone, r.Marks.Group, r.Marks.GroupID, r.Marks.Spec, likeness(r.Spec), r.Labels)
		b := byLikeness[key]
		if b == nil {
			b = &batch{like: r, report: report}
			all, byLikeness[key] = append(all, b), b
		}
		b.indexes, b.marks = append(b.indexes, i), append(b.marks, r.Marks)
	}
	return all
}

// fail reports the error for the first n machines.
func (b *batch) fail(n int, err error) {
	for _, i := range b.indexes[:n] {
		b.report(i, cloud.Machine{}, err)
	}
	b.indexes, b.marks = b.indexes[n:], b.marks[n:]
}

// launch works through a batch, and returns the error for what is left of it.
func (d *Driver) launch(ctx context.Context, b *batch) error {
	if err := ctx.Err(); err != nil {
		return interrupted(err)
	}
	if err := d.CheckLabels(b.like.Labels); err != nil {
		return err
	}
	plan, err := d.resolve(ctx, b.like.Spec)
	if err != nil {
		return err
	}
	zone := b.like.Zone
	left := choices{types: plan.types, subnets: plan.network.in(zone)}
	if left.subnets == nil {
		return cloud.Errorf(cloud.NoCapacity, "%s", plan.network.absence)
	}
	for len(b.indexes) > 0 {
		in := plan.request(zone, left.subnets[0], left.types[0])
		n := b.size(in, left.scarce)
		instances, err := d.run(ctx, in)
		if launched := d.deliver(b, n, instances); cloud.KindOf(err) == cloud.Unsettled {
			b.fail(n-launched, err)
			return cloud.Errorf(cloud.Transient, "the launch was not begun, since an earlier one in %s went unanswered", zone)
		}
		if err != nil {
			tflog.Debug(ctx, "EC2 refused a launch", map[string]any{
				"zone": zone, "subnet": left.subnets[0], "type": left.types[0], "count": n, "error": err.Error(),
			})
			if !left.narrow(err, n) {
				return err
			}
		}
	}
	return nil
}

// size gives the request the tags and counts for the next machines, and returns how many.
func (b *batch) size(in *ec2.RunInstancesInput, acceptFewer bool) (n int) {
	in.TagSpecifications, n = launchTags(b.marks[:min(len(b.marks), maxLaunchCount)], b.like.Labels)
	in.MaxCount = sdk.Int32(toInt32(int64(n)))
	in.MinCount = in.MaxCount
	if acceptFewer {
		in.MinCount = sdk.Int32(1)
	}
	return n
}

// choices is what remains to be tried in a zone.
type choices struct {
	types, subnets []string
	// scarce says that a whole request was refused, so that part of one will do.
	// Asking for the whole first costs a sold-out zone one more request, and makes
	// the count known when the reply is lost.
	scarce bool
}

// narrow rules out what the refusal of n machines rules out, and reports whether
// anything is left. Capacity belongs to a type and addresses to a subnet, so
// neither is tried again for the other's sake.
func (c *choices) narrow(err error, n int) bool {
	kind := cloud.KindOf(err)
	switch {
	case kind != cloud.NoCapacity && kind != cloud.Quota, hasCode(err, "VolumeTypeNotAvailableInZone"):
		return false
	case n > 1 && !c.scarce && !hasCode(err, "Unsupported", "InvalidSubnetID.NotFound"):
		c.scarce = true
	case kind == cloud.Quota:
		return false
	case hasCode(err, "InsufficientFreeAddressesInSubnet", "InvalidSubnetID.NotFound"):
		c.subnets = c.subnets[1:]
	default:
		c.types = c.types[1:]
	}
	return len(c.types) > 0 && len(c.subnets) > 0
}

// byLaunchIndex returns the instance, or nil, for each of n indexes, and the
// instances whose index is taken or out of range.
func byLaunchIndex(instances []types.Instance, n int) (owners, misfits []*types.Instance) {
	owners = make([]*types.Instance, n)
	for i := range instances {
		if index := int(sdk.ToInt32(instances[i].AmiLaunchIndex)); index >= 0 && index < n && owners[index] == nil {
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
			in, misfits = misfits[0], misfits[1:]
			err = cloud.Errorf(cloud.BootFailed, "EC2 gave instance %s no launch index of its own, so it cannot be told from the others", sdk.ToString(in.InstanceId))
		}
		if in == nil {
			continue
		}
		m := launched(in, b.like, b.marks[i])
		if isEnding(m) {
			err = cmp.Or(m.Fault, cloud.Errorf(cloud.BootFailed, "instance %s was terminated as soon as it was launched", m.ID))
		}
		d.lastSeen.record(m)
		b.report(b.indexes[i], m, err)
		b.indexes, b.marks = slices.Delete(b.indexes, i, i+1), slices.Delete(b.marks, i, i+1)
	}
	return before - len(b.indexes)
}

// launched describes a new instance, whose tags a reply need not show.
func launched(in *types.Instance, like cloud.Request, marks cloud.Marks) cloud.Machine {
	m := toMachine(in)
	m.Marks, m.Zone = marks, cmp.Or(m.Zone, like.Zone)
	maps.Copy(m.Labels, like.Labels)
	if !isEnding(m) {
		m.State = cloud.Building
	}
	return m
}
