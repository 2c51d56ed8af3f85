package aws

import (
	"context"
	"maps"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// search adds the instances that pass the filters to found. An unknown ID in a
// filter does not fail it, but a zone outage does, with a zoneOutageError.
func (d *Driver) search(ctx context.Context, found findings, filters ...types.Filter) error {
	return d.searchWith(ctx, d.retrySearch, found, filters)
}

// searchOnce is search with a single try of each page.
func (d *Driver) searchOnce(ctx context.Context, found findings, filters ...types.Filter) error {
	once := func(ctx context.Context, try request) error {
		if d.outage.isOngoing() {
			try = withSuspectTimeout(try)
		}
		err := try(ctx)
		if err == nil {
			d.outage.end()
		}
		return err
	}
	return d.searchWith(ctx, once, found, filters)
}

func (d *Driver) searchWith(ctx context.Context, retry retrier, found findings, filters []types.Filter) error {
	in := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: sdk.Int32(1000)}
	var onPage int
	readPage := func(ctx context.Context) error {
		out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeInstances, in)
		if err != nil {
			return err
		}
		addInstances(found, out)
		onPage = countItems(out)
		in.NextToken = out.NextToken
		return nil
	}
	var pager cloud.Pager
	for {
		if err := retry(ctx, readPage); err != nil {
			return err
		}
		if sdk.ToString(in.NextToken) == "" {
			return nil
		}
		if err := pager.Turn(onPage, *in.NextToken); err != nil {
			return cloud.Errorf(cloud.Transient, "cannot list instances: %w", err)
		}
	}
}

// unreadZone is a zone whose instances could not be read.
type unreadZone struct {
	name string // empty for the instances whose zone the query does not give
	ids  []string
	err  error
}

// describeByZone reads those of the query's instances that are not yet in found.
// It names each zone's instances in requests of their own, so that a zone that is
// down fails no other. It returns the zones that kept failing, sorted by name.
func (d *Driver) describeByZone(
	ctx context.Context, query cloud.Query, patience time.Duration, found findings, filters ...types.Filter,
) ([]unreadZone, error) {
	idsByZone := map[string][]string{}
	for _, id := range missingFrom(found, query.IDs) {
		zone := query.Zones[id]
		idsByZone[zone] = append(idsByZone[zone], id)
	}
	zones := slices.Sorted(maps.Keys(idsByZone))

	read := make([]instanceSet, len(zones))
	errs := cloud.EachIndex(len(zones), len(zones), func(i int) (err error) {
		read[i], err = d.describeNamed(ctx, idsByZone[zones[i]], patience, filters...)
		return err
	})

	var unread []unreadZone
	for i, zone := range zones {
		err := errs[i]
		if err != nil && !isOutage(ctx, err) {
			return nil, err
		}
		for _, in := range read[i] {
			found.add(in)
		}
		d.outage.setDown(zone, err != nil)
		if err != nil {
			unread = append(unread, unreadZone{name: zone, ids: missingFrom(found, idsByZone[zone]), err: err})
		}
	}
	return unread, nil
}

// describeNamed reads instances by ID, and leaves out those that EC2 does not know or that
// fail the filters. Beside an error, it returns those that it did read.
func (d *Driver) describeNamed(
	ctx context.Context, ids []string, patience time.Duration, filters ...types.Filter,
) (instanceSet, error) {
	found := instanceSet{}
	var outageErr error
	failed := isolate(ids, func(ids []string) error {
		// Many IDs take several requests, and one wait is enough to show that their zone is down.
		if outageErr != nil {
			return outageErr
		}
		in := &ec2.DescribeInstancesInput{InstanceIds: ids, Filters: filters}
		describe := func(ctx context.Context) error {
			out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeInstances, in)
			if err == nil {
				addInstances(found, out)
			}
			return err
		}
		err := retryFor(ctx, patience, withSuspectTimeout(describe))
		if isOutage(ctx, err) {
			outageErr = err
		}
		return err
	})
	for _, id := range ids {
		err := failed[id]
		if err != nil && !isUnknownInstance(err) {
			return found, err
		}
	}
	return found, nil
}
