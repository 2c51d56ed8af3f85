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
	asked := map[string]bool{}
	for _, id := range query.IDs {
		asked[id] = true
	}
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
	out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeInstances, in)
	if err == nil {
		if in.NextToken = found.take(out); sdk.ToString(in.NextToken) != "" {
			err = d.describeInstances(ctx, in, found)
		}
	}
	switch kind := cloud.KindOf(err); {
	case kind == cloud.Transient, kind == cloud.Throttled:
		tflog.Debug(ctx, "the filtered listing failed; naming the instances instead", map[string]any{"error": err.Error()})
	case err != nil, byID:
		return err
	}
	return d.describeNamed(ctx, found.lacks(query.IDs), found)
}

func (d *Driver) describeNamed(ctx context.Context, ids []string, found listing) error {
	failed := isolate(ids, func(ids []string) error {
		return d.describeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids}, found)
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
