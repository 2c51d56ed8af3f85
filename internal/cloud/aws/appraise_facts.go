package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// facts is what an appraisal needs to know of instances, and their listing does not show.
type facts struct {
	images       lookedUp[types.Image]
	types        lookedUp[instanceType]
	rootVolumes  lookedUp[types.Volume]
	spotRequests lookedUp[types.SpotInstanceRequest]
	// protections has, by instance, the attributes that keep it from being terminated.
	protections lookedUp[[]types.InstanceAttributeName]
}

// lookedUp is the answer to one kind of read, which the credentials need not allow.
type lookedUp[T any] struct {
	byID     map[string]T
	isDenied bool
}

// fill reads what the IDs stand for, as many at a time as a filter holds. Empty IDs are passed over.
func (l *lookedUp[T]) fill(ctx context.Context, ids []string, read func([]string) error) error {
	l.byID = map[string]T{}
	unique := cloud.SetOf(ids)
	delete(unique, "")
	for chunk := range slices.Chunk(slices.Sorted(maps.Keys(unique)), maxFilterValues) {
		err := read(chunk)
		if hasCode(err, "UnauthorizedOperation") {
			tflog.Debug(ctx, "skipping a check of instances to adopt", map[string]any{"error": cloud.LogText(ctx, err)})
			l.isDenied = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) readFacts(ctx context.Context, instances instanceSet) (*facts, error) {
	var ids, images, instanceTypes, volumes, requests []string
	for id, in := range instances {
		ids = append(ids, id)
		images = append(images, sdk.ToString(in.ImageId))
		instanceTypes = append(instanceTypes, string(in.InstanceType))
		volumes = append(volumes, rootVolumeID(in))
		requests = append(requests, sdk.ToString(in.SpotInstanceRequestId))
	}
	f := &facts{}
	return f, together(
		func() error { return d.readImages(ctx, images, &f.images) },
		func() error { return d.readTypes(ctx, instanceTypes, &f.types) },
		func() error { return d.readRootVolumes(ctx, volumes, &f.rootVolumes) },
		func() error { return d.readSpotRequests(ctx, requests, &f.spotRequests) },
		func() error { return d.readProtections(ctx, ids, &f.protections) },
	)
}

func (d *Driver) readImages(ctx context.Context, ids []string, images *lookedUp[types.Image]) error {
	return images.fill(ctx, ids, func(ids []string) error {
		in := &ec2.DescribeImagesInput{
			Filters:           []types.Filter{equals("image-id", ids...)},
			IncludeDeprecated: sdk.Bool(true),
			IncludeDisabled:   sdk.Bool(true),
		}
		return describeAll(ctx, d, d.ec2.DescribeImages, in, &in.NextToken, func(out *ec2.DescribeImagesOutput) *string {
			for _, image := range out.Images {
				images.byID[sdk.ToString(image.ImageId)] = image
			}
			return out.NextToken
		})
	})
}

func (d *Driver) readTypes(ctx context.Context, names []string, known *lookedUp[instanceType]) error {
	return known.fill(ctx, names, func(names []string) error {
		in := &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{equals("instance-type", names...)}}
		found, err := d.describeTypes(ctx, in)
		for _, t := range found {
			known.byID[t.name] = t
		}
		return err
	})
}

func (d *Driver) readRootVolumes(ctx context.Context, ids []string, volumes *lookedUp[types.Volume]) error {
	return volumes.fill(ctx, ids, func(ids []string) error {
		found, err := ebsVolumes.search(ctx, d, patiently, equals(ebsVolumes.idFilter, ids...))
		for _, v := range found {
			volumes.byID[sdk.ToString(v.VolumeId)] = v
		}
		return err
	})
}

func (d *Driver) readSpotRequests(
	ctx context.Context, ids []string, requests *lookedUp[types.SpotInstanceRequest],
) error {
	addPage := func(out *ec2.DescribeSpotInstanceRequestsOutput) *string {
		for _, request := range out.SpotInstanceRequests {
			requests.byID[sdk.ToString(request.SpotInstanceRequestId)] = request
		}
		return out.NextToken
	}
	return requests.fill(ctx, ids, func(ids []string) error {
		in := &ec2.DescribeSpotInstanceRequestsInput{Filters: []types.Filter{equals("spot-instance-request-id", ids...)}}
		return describeAll(ctx, d, d.ec2.DescribeSpotInstanceRequests, in, &in.NextToken, addPage)
	})
}

// readProtections takes two calls for each instance, since no listing shows these attributes.
// It remembers the answers, as an apply appraises twice, and begins no more calls once one has failed.
func (d *Driver) readProtections(
	ctx context.Context, ids []string, protections *lookedUp[[]types.InstanceAttributeName],
) error {
	var mu sync.Mutex
	var hasFailed atomic.Bool
	return protections.fill(ctx, ids, func(ids []string) error {
		return cmp.Or(cloud.EachIndex(len(ids), concurrency, func(i int) error {
			if hasFailed.Load() {
				return nil
			}
			attributes, err := d.protections.Get(ctx, ids[i], func() ([]types.InstanceAttributeName, error) {
				return d.protectionsOf(ctx, ids[i])
			})
			if err != nil {
				hasFailed.Store(true)
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			protections.byID[ids[i]] = attributes
			return nil
		})...)
	})
}

// protectingAttributes each make EC2 refuse to terminate an instance.
var protectingAttributes = []types.InstanceAttributeName{
	types.InstanceAttributeNameDisableApiTermination, types.InstanceAttributeNameDisableApiStop,
}

func (d *Driver) protectionsOf(ctx context.Context, id string) (set []types.InstanceAttributeName, err error) {
	isOn := func(value *types.AttributeBooleanValue) bool { return value != nil && sdk.ToBool(value.Value) }
	for _, attribute := range protectingAttributes {
		in := &ec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: attribute}
		out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeInstanceAttribute, in)
		switch {
		case isNotFound(err):
			// It is so new that this read lags, or has just gone, which Adopt will find.
		case err != nil:
			return nil, err
		case isOn(out.DisableApiTermination), isOn(out.DisableApiStop):
			set = append(set, attribute)
		}
	}
	return set, nil
}
