package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// resource says how one kind of belonging is read.
type resource[T any] struct {
	plural   string
	idFilter string
	// unknownCodes are the refusals of an ID that the account does not have.
	unknownCodes []string
	idOf         func(T) string
	describe     func(context.Context, *Driver, selection) (items []T, nextToken *string, err error)
}

// selection is either IDs, or filters and the token of a page.
type selection struct {
	ids       []string
	filters   []types.Filter
	pageSize  *int32
	nextToken *string
}

var ebsVolumes = resource[types.Volume]{
	plural:       "volumes",
	idFilter:     "volume-id",
	unknownCodes: []string{"InvalidVolume.NotFound", "InvalidVolumeID.Malformed"},
	idOf:         func(v types.Volume) string { return sdk.ToString(v.VolumeId) },
	describe: func(ctx context.Context, d *Driver, s selection) ([]types.Volume, *string, error) {
		in := &ec2.DescribeVolumesInput{VolumeIds: s.ids, Filters: s.filters, MaxResults: s.pageSize, NextToken: s.nextToken}
		out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeVolumes, in)
		if err != nil {
			return nil, nil, err
		}
		return out.Volumes, out.NextToken, nil
	},
}

var interfaces = resource[types.NetworkInterface]{
	plural:       "network interfaces",
	idFilter:     "network-interface-id",
	unknownCodes: []string{"InvalidNetworkInterfaceID.NotFound", "InvalidNetworkInterfaceId.Malformed"},
	idOf:         func(nic types.NetworkInterface) string { return sdk.ToString(nic.NetworkInterfaceId) },
	describe: func(ctx context.Context, d *Driver, s selection) ([]types.NetworkInterface, *string, error) {
		in := &ec2.DescribeNetworkInterfacesInput{
			NetworkInterfaceIds: s.ids, Filters: s.filters, MaxResults: s.pageSize, NextToken: s.nextToken,
		}
		out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeNetworkInterfaces, in)
		if err != nil {
			return nil, nil, err
		}
		return out.NetworkInterfaces, out.NextToken, nil
	},
}

var elasticIPs = resource[types.Address]{
	plural:       "Elastic IPs",
	idFilter:     "allocation-id",
	unknownCodes: []string{"InvalidAllocationID.NotFound"},
	idOf:         func(ip types.Address) string { return sdk.ToString(ip.AllocationId) },
	describe: func(ctx context.Context, d *Driver, s selection) ([]types.Address, *string, error) {
		in := &ec2.DescribeAddressesInput{AllocationIds: s.ids, Filters: s.filters}
		out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeAddresses, in)
		if err != nil {
			return nil, nil, err
		}
		return out.Addresses, nil, nil
	},
}

func (r resource[T]) isUnknown(err error) bool { return hasCode(err, r.unknownCodes...) }

// search returns all that pass the filters.
func (r resource[T]) search(ctx context.Context, d *Driver, retry retrier, filters ...types.Filter) ([]T, error) {
	var found, page []T
	var pager cloud.Pager
	s := selection{filters: filters, pageSize: sdk.Int32(500)}
	for {
		var next *string
		err := retry(ctx, func(ctx context.Context) (err error) {
			page, next, err = r.describe(ctx, d, s)
			return err
		})
		if err != nil {
			return nil, err
		}
		found = append(found, page...)
		if !isSet(next) {
			return found, nil
		}
		if err := pager.Turn(len(page), *next); err != nil {
			return nil, cloud.Errorf(cloud.Transient, "cannot list %s: %w", r.plural, err)
		}
		s.nextToken = next
	}
}

// read returns nil if EC2 says that it does not know the ID.
func (r resource[T]) read(ctx context.Context, d *Driver, retry retrier, id string) (found *T, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		items, _, err := r.describe(ctx, d, selection{ids: []string{id}})
		switch {
		case r.isUnknown(err):
			return nil
		case err != nil:
			return err
		case len(items) != 1 || r.idOf(items[0]) != id:
			return cloud.Errorf(cloud.Transient, "no usable answer from AWS to a read of %s: it lists something else", id)
		}
		found = &items[0]
		return nil
	})
	return found, err
}
