package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Delete implements cloud.Driver. EC2 never reuses an ID, so the marks need no
// second look. Each zone has its own requests, so that one in trouble holds up
// no other. Termination protection is reported and left in place.
func (d *Driver) Delete(ctx context.Context, machines []cloud.Machine, _ cloud.Settings) []error {
	zoneOf := func(m cloud.Machine) string { return m.Zone }
	return inBatches(machines, zoneOf, func(_ string, ids []string) map[string]error {
		return d.changeInstances(ctx, ids, func(ids []string) error { return d.terminate(ctx, ids) })
	})
}

func (d *Driver) terminate(ctx context.Context, ids []string) error {
	if err := d.limits.terminated.await(ctx, len(ids)); err != nil {
		return interrupted(err)
	}
	_, err := call(ctx, d, d.limits.terminate, d.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: ids})
	if err == nil {
		d.limits.terminated.spend(len(ids))
	}
	return err
}
