package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Delete implements cloud.Driver. EC2 never reuses an ID, so the marks are not
// checked again. Each zone has its own requests, so that one in trouble holds up
// no other. Termination protection is reported and left in place.
func (d *Driver) Delete(ctx context.Context, deletions []cloud.Deletion, _ cloud.Settings) []error {
	machines := cloud.MachinesOf(deletions)
	zoneOf := func(m cloud.Machine) string { return m.Zone }
	return inBatches(machines, zoneOf, func(zone string, ids []string) map[string]error {
		return d.changeInstances(ctx, ids, func(ids []string) error { return d.terminate(ctx, zone, ids) })
	})
}

// terminate does not wait long on a zone that is known to be down, since the
// caller would wait too, and will repeat the removal anyway.
func (d *Driver) terminate(ctx context.Context, zone string, ids []string) error {
	if err := d.limits.terminated.await(ctx, len(ids)); err != nil {
		return interrupted(err)
	}
	try := func(ctx context.Context) error {
		in := &ec2.TerminateInstancesInput{InstanceIds: ids}
		_, err := callOnce(ctx, d, d.limits.terminate, d.ec2.TerminateInstances, in)
		if err == nil {
			d.limits.terminated.spend(len(ids))
		}
		return err
	}
	if d.outage.isDown(zone) {
		return briefly(ctx, try)
	}
	return patiently(ctx, try)
}
