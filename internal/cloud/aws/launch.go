package aws

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxLaunchCount keeps one request short, and lets three zones take a thousand
// machines in about the five requests that EC2 allows at once.
const maxLaunchCount = 250

// Launch implements cloud.Driver. Like machines in one zone share a request. Each
// zone has its own workers, so that a zone that hangs or fails holds up no other.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	ctx = cloud.RememberingMisses(ctx)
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
	cloud.EachIndex(len(all), concurrency, func(i int) error {
		b := all[i]
		err := launch(b)
		b.fail(len(b.indexes), err)
		return err
	})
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
	err = d.launchFrom(ctx, plan, b)
	// EC2 may show nothing of an image's lack of ENA until it refuses a type that needs it.
	if plan.menu.origin != named && refusesImageWithoutENA(err) {
		plan.menu = plan.menu.withoutDefault()
		plan.menu.needs.image.EnaSupport = sdk.Bool(false)
		return d.launchFrom(ctx, plan, b)
	}
	return err
}

func refusesImageWithoutENA(err error) bool {
	return hasCode(err, "InvalidParameterCombination") && strings.Contains(refusalOf(err).message, "(ENA)")
}

// refusesType reports whether nothing was launched, for a reason that may not hold for another type.
func refusesType(err error) bool {
	return hasCode(err, "InvalidParameterCombination", "UnauthorizedOperation")
}

// launchFrom is launch with the blueprint in hand.
func (d *Driver) launchFrom(ctx context.Context, plan *blueprint, b *batch) error {
	zone := b.like.Zone
	subnets := plan.network.in(zone)
	if kept := b.like.Address; kept.ID != "" {
		subnets = []string{kept.Network}
	}
	if subnets == nil {
		return cloud.Errorf(cloud.NoCapacity, "%s", plan.network.whyNoSubnet)
	}
	offered, err := d.typesIn(ctx, zone, plan.menu, plan.network)
	if err != nil {
		return err
	}
	if len(offered) == 0 {
		return cloud.Errorf(cloud.NoCapacity, "%s", plan.menu.whyNoType(zone, plan.network))
	}

	tflog.Debug(ctx, "chose instance types", map[string]any{"zone": zone, "types": offered})
	err = d.tryChoices(ctx, plan, b, choices{types: offered, subnets: subnets, most: maxLaunchCount})
	// An account's plan or policy may allow the default type and not its stand-in. That must not stop the other zones.
	if plan.menu.isStandIn(offered[0]) && refusesType(err) {
		return cloud.Errorf(cloud.NoCapacity,
			"the zone does not offer %s, and %s was refused in its place: %w", plan.menu.listed[0], offered[0], err)
	}
	return err
}

// tryChoices sends requests until the batch is done or no choice is left.
func (d *Driver) tryChoices(ctx context.Context, plan *blueprint, b *batch, left choices) error {
	zone := b.like.Zone
	for len(b.indexes) > 0 {
		if plan.isSpot() && d.indexesRepeat.Load() {
			left.most = 1
		}
		in := plan.request(zone, left.subnets[0], left.types[0])
		useAddress(in, b.like.Address)
		n := b.fillRequest(in, left)
		instances, err := d.run(ctx, in)
		if err == nil && n > 1 && plan.isSpot() {
			instances = d.discardMisfits(ctx, instances, n)
		}
		delivered := d.deliver(b, n, instances)
		if cloud.KindOf(err) == cloud.Unsettled {
			b.fail(n-delivered, err)
			return cloud.Errorf(cloud.Transient, "the launch was not begun, since an earlier one in %s went unanswered", zone)
		}
		if err != nil {
			tflog.Debug(ctx, "EC2 refused a launch", map[string]any{
				"zone": zone, "subnet": left.subnets[0], "type": left.types[0], "count": n, "error": cloud.LogText(ctx, err),
			})
			worthRetrying := left.narrow(err, n)
			if !worthRetrying {
				return err
			}
		}
	}
	return nil
}

// discardMisfits terminates those of a request's n Spot Instances that have no launch index of
// their own, which AWS does not promise them. Their keys stay in the batch, and from then on each
// Spot Instance has its own request. It returns the instances that are left.
func (d *Driver) discardMisfits(ctx context.Context, instances []types.Instance, n int) []types.Instance {
	_, misfits := byLaunchIndex(instances, n)
	if len(misfits) == 0 {
		return instances
	}
	tflog.Warn(ctx, "Spot Instances share a launch index; launching them one by one")
	d.indexesRepeat.Store(true)

	deletions := make([]cloud.Deletion, len(misfits))
	for i, in := range misfits {
		deletions[i].Machine = toMachine(in)
		d.lastSeen.recordLaunch(deletions[i].Machine)
	}
	terminated := map[string]bool{}
	for i, err := range d.Delete(ctx, deletions, nil) {
		terminated[deletions[i].Machine.ID] = err == nil
	}
	return cloud.Keep(instances, func(in types.Instance) bool { return !terminated[sdk.ToString(in.InstanceId)] })
}
