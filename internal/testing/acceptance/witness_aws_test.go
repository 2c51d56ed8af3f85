package acceptance

import (
	"context"
	"errors"
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

type awsWitness struct{ *ec2.Client }

func newAWSWitness(t *testing.T, options ...func(*config.LoadOptions) error) awsWitness {
	t.Helper()
	cfg, err := config.LoadDefaultConfig(t.Context(), options...)
	must(t, err)
	w := awsWitness{ec2.NewFromConfig(cfg)}
	_, err = w.DescribeAvailabilityZones(t.Context(), nil)
	must(t, err)
	return w
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// instances leaves out terminated ones.
func (w awsWitness) instances(ctx context.Context, filters []types.Filter) (found []types.Instance, _ error) {
	pages := ec2.NewDescribeInstancesPaginator(w, &ec2.DescribeInstancesInput{Filters: filters})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, in := range reservation.Instances {
				if in.State.Name != types.InstanceStateNameTerminated {
					found = append(found, in)
				}
			}
		}
	}
	return found, nil
}

func (w awsWitness) machines(ctx context.Context, group string) (map[string]sighting, error) {
	instances, err := w.instances(ctx, filter("tag:zoned:group", group))
	seen := map[string]sighting{}
	for _, in := range instances {
		if tags := tagMap(in.Tags); tags["zoned:group"] == group {
			seen[*in.InstanceId] = sighting{
				zone: aws.ToString(in.Placement.AvailabilityZone), running: in.State.Name == types.InstanceStateNameRunning,
				addresses: []string{aws.ToString(in.PrivateIpAddress)}, labels: tags,
			}
		}
	}
	return seen, err
}

func tagMap(tags []types.Tag) map[string]string {
	byKey := map[string]string{}
	for _, tag := range tags {
		byKey[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return byKey
}

func (w awsWitness) remove(ctx context.Context, id string) error {
	_, err := w.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
	return err
}

func (w awsWitness) holdings(ctx context.Context) (held []string, _ error) {
	instances, instancesErr := w.instances(ctx, nil)
	volumes, volumesErr := w.DescribeVolumes(ctx, nil)
	marked, markedErr := w.belongings(ctx, "*")
	if err := errors.Join(instancesErr, volumesErr, markedErr); err != nil {
		return nil, err
	}
	for _, in := range instances {
		held = append(held, *in.InstanceId)
	}
	for _, volume := range volumes.Volumes {
		held = append(held, *volume.VolumeId)
	}
	for _, b := range marked {
		held = append(held, b.id)
	}
	return held, nil
}

// belongings also takes "*", for those of every group.
func (w awsWitness) belongings(ctx context.Context, group string) (found []belonging, _ error) {
	marked := filter("tag:zoned:owner-group", group)
	instances, instancesErr := w.instances(ctx, nil)
	volumes, volumesErr := w.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{Filters: marked})
	nics, nicsErr := w.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: marked})
	ips, ipsErr := w.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: marked})
	if err := errors.Join(instancesErr, volumesErr, nicsErr, ipsErr); err != nil {
		return nil, err
	}
	holders := map[string]string{} // by the ID of an interface
	for _, in := range instances {
		for _, nic := range in.NetworkInterfaces {
			holders[*nic.NetworkInterfaceId] = *in.InstanceId
		}
	}
	add := func(b belonging, list []types.Tag) {
		tags := tagMap(list)
		b.key = tags["zoned:owner-key"]
		if isGroups, _ := path.Match(group, tags["zoned:owner-group"]); isGroups && b.key != "" {
			found = append(found, b)
		}
	}
	for _, v := range volumes.Volumes {
		b := belonging{kind: dataVolume, id: *v.VolumeId}
		for _, attachment := range v.Attachments {
			b.holder += *attachment.InstanceId
		}
		add(b, v.Tags)
	}
	for _, ip := range ips.Addresses {
		holder := holders[aws.ToString(ip.NetworkInterfaceId)]
		add(belonging{kind: publicAddress, id: *ip.AllocationId, ip: *ip.PublicIp, holder: holder}, ip.Tags)
	}
	for _, nic := range nics.NetworkInterfaces {
		id := *nic.NetworkInterfaceId
		add(belonging{kind: privateAddress, id: id, ip: *nic.PrivateIpAddress, holder: holders[id]}, nic.TagSet)
	}
	return found, nil
}

// removeBelonging may fail for an Elastic IP until its interface has gone.
func (w awsWitness) removeBelonging(ctx context.Context, b belonging) (err error) {
	switch b.kind {
	case dataVolume:
		_, err = w.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &b.id})
	case privateAddress:
		_, err = w.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &b.id})
	case publicAddress:
		_, err = w.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: &b.id})
	}
	return err
}
