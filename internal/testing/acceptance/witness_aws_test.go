package acceptance

import (
	"context"
	"errors"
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
	for pages := ec2.NewDescribeInstancesPaginator(w, &ec2.DescribeInstancesInput{Filters: filters}); pages.HasMorePages(); {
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
	if err := errors.Join(instancesErr, volumesErr); err != nil {
		return nil, err
	}
	for _, in := range instances {
		held = append(held, *in.InstanceId)
	}
	for _, volume := range volumes.Volumes {
		held = append(held, *volume.VolumeId)
	}
	return held, nil
}
