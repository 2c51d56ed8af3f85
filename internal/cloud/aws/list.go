package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// listing is machines by ID.
type listing map[string]cloud.Machine

func (l listing) take(out *ec2.DescribeInstancesOutput) (nextToken *string) {
	for _, reservation := range out.Reservations {
		for i := range reservation.Instances {
			m := toMachine(&reservation.Instances[i])
			l[m.ID] = m
		}
	}
	return out.NextToken
}

func (l listing) lacks(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return l[id].ID != "" })
}

// List implements cloud.Driver. Terminated instances are returned only if asked
// for by ID.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	asked := cloud.SetOf(query.IDs)
	query.IDs = slices.Sorted(maps.Keys(asked))

	found, list := listing{}, d.listGroup
	if query.Poll && len(query.IDs) > 0 {
		list = d.poll
	}
	if err := list(ctx, query, found); err != nil {
		return nil, err
	}
	var machines []cloud.Machine
	for _, m := range found {
		d.sightings.record(m)
		if asked[m.ID] || m.Marks.Group == query.Group && m.State != cloud.Gone {
			machines = append(machines, m)
		}
	}
	slices.SortFunc(machines, func(a, b cloud.Machine) int { return strings.Compare(a.ID, b.ID) })
	return machines, nil
}

// listGroup has no fallback for a zone outage: only the tag filter, which then
// fails, can show that the group has no machines beyond the IDs.
func (d *Driver) listGroup(ctx context.Context, query cloud.Query, found listing) error {
	if query.Group != "" {
		if err := d.describeInstances(ctx, search(equals("tag:"+groupTag, query.Group)), found); err != nil {
			return err
		}
	}
	// Tags can be removed, and fade from terminated instances.
	for ids := range slices.Chunk(found.lacks(query.IDs), maxFilterValues) {
		if err := d.describeInstances(ctx, search(equals("instance-id", ids...)), found); err != nil {
			return err
		}
	}
	return nil
}

// poll starts with one filtered request, which an unknown ID cannot fail. A zone
// outage does fail it, while naming instances in other zones still works.
func (d *Driver) poll(ctx context.Context, query cloud.Query, found listing) error {
	byID := len(query.IDs) <= maxFilterValues
	in := search(equals("tag:"+groupTag, query.Group))
	if byID {
		in = search(equals("instance-id", query.IDs...))
	}
	err := d.glance(ctx, in, found)
	switch kind := cloud.KindOf(err); {
	case kind == cloud.Transient, kind == cloud.Throttled:
		tflog.Debug(ctx, "the filtered listing failed; naming the instances instead", map[string]any{"error": err.Error()})
	case err != nil, byID:
		return err
	}
	return d.pollByZone(ctx, found.lacks(query.IDs), found)
}

// pollByZone names the instances of each zone in turn. Those of a zone that does
// not answer are returned as last seen, since leaving them out would in time pass
// for their being gone.
func (d *Driver) pollByZone(ctx context.Context, ids []string, found listing) error {
	byZone := map[string][]string{}
	for _, id := range ids {
		zone := d.sightings.of(id).Zone
		byZone[zone] = append(byZone[zone], id)
	}
	for zone, ids := range byZone {
		err := d.describeNamed(ctx, ids, found)
		if err == nil {
			continue
		}
		if zone == "" || cloud.KindOf(err) != cloud.Transient || ctx.Err() != nil {
			return err
		}
		tflog.Warn(ctx, "a zone does not answer", map[string]any{"zone": zone, "error": err.Error()})
		for _, id := range found.lacks(ids) {
			found[id] = d.sightings.of(id).Machine
		}
	}
	return nil
}

// glance is describeInstances with a single try of the first page, since a poll is soon repeated.
func (d *Driver) glance(ctx context.Context, in *ec2.DescribeInstancesInput, found listing) error {
	out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeInstances, in)
	if err != nil {
		return err
	}
	if in.NextToken = found.take(out); sdk.ToString(in.NextToken) == "" {
		return nil
	}
	return d.describeInstances(ctx, in, found)
}

func (d *Driver) describeNamed(ctx context.Context, ids []string, found listing) error {
	failed := isolate(ids, func(ids []string) error {
		return d.glance(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids}, found)
	})
	for _, id := range ids {
		if err := failed[id]; err != nil && !hasCode(err, "InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed") {
			return err
		}
	}
	return nil
}

func search(filters ...types.Filter) *ec2.DescribeInstancesInput {
	return &ec2.DescribeInstancesInput{Filters: filters, MaxResults: sdk.Int32(1000)}
}

func (d *Driver) describeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, found listing) error {
	return describeAll(ctx, d, d.ec2.DescribeInstances, in, &in.NextToken, found.take)
}
