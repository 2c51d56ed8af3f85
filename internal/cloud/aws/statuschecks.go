package aws

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxStatusIDs is how many instances one DescribeInstanceStatus may name.
const maxStatusIDs = 100

var _ cloud.StatusChecker = (*Driver)(nil)

// StatusChecks implements cloud.StatusChecker. An instance in a zone that is down is Starting, unless all are there.
func (d *Driver) StatusChecks(ctx context.Context, ids []string) (cloud.Conditions, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	conditions := cloud.Conditions{}
	for batch := range slices.Chunk(ids, maxStatusIDs) {
		read, err := d.readStatuses(ctx, batch, longPatience)
		if isOutage(ctx, err) {
			if err := d.awaitAPI(ctx); err != nil {
				return nil, err
			}
			// The whole API may have been down until just now.
			read, err = d.readStatuses(ctx, batch, shortPatience)
		}
		if isOutage(ctx, err) {
			return d.readStatusesApart(ctx, ids)
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(conditions, read)
	}
	return conditions, nil
}

// readStatusesApart names each instance in a request of its own, since one in a zone that is down fails the request.
func (d *Driver) readStatusesApart(ctx context.Context, ids []string) (cloud.Conditions, error) {
	read := make([]cloud.Conditions, len(ids))
	errs := cloud.EachIndex(len(ids), concurrency, func(i int) (err error) {
		read[i], err = d.readStatuses(ctx, ids[i:i+1], shortPatience)
		return err
	})

	anyAnswered := slices.Contains(errs, nil)
	conditions := cloud.Conditions{}
	for i, id := range ids {
		switch err := errs[i]; {
		case err == nil:
			conditions[id] = read[i][id]
		case anyAnswered && isOutage(ctx, err):
			conditions[id] = cloud.Condition{Health: cloud.Starting, Detail: err.Error()}
		default:
			return nil, err
		}
	}
	return conditions, nil
}

// readStatuses takes at most maxStatusIDs. The answer to a request that names instances has no pages.
func (d *Driver) readStatuses(ctx context.Context, ids []string, patience time.Duration) (cloud.Conditions, error) {
	conditions := cloud.Conditions{}
	for _, id := range ids {
		conditions[id] = cloud.Condition{Health: cloud.Starting, Detail: "EC2 shows no status checks for it yet"}
	}
	failed := isolateIn(ids, maxStatusIDs, isUnknownInstance, func(ids []string) error {
		in := &ec2.DescribeInstanceStatusInput{InstanceIds: ids}
		return retryFor(ctx, patience, withSuspectTimeout(func(ctx context.Context) error {
			out, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeInstanceStatus, in)
			if err != nil {
				return err
			}
			for _, status := range out.InstanceStatuses {
				if _, wanted := conditions[*status.InstanceId]; wanted {
					conditions[*status.InstanceId] = conditionOf(status)
				}
			}
			return nil
		}))
	})
	for _, id := range ids {
		if err := failed[id]; err != nil && !isUnknownInstance(err) {
			return nil, lapseAsInvalid(err)
		}
	}
	return conditions, nil
}

// lapseAsInvalid keeps credentials that have stopped working from passing for a lack of the
// permission, after which a roll does without status checks.
func lapseAsInvalid(err error) error {
	if field := cloud.FieldOf(err); cloud.KindOf(err) == cloud.Denied && field != "" {
		return cloud.Invalidf(field, "%w", err)
	}
	return err
}

// conditionOf waits for the checks of the system and the instance. Not every instance has
// a check of its volumes, so that counts only if it fails.
func conditionOf(status types.InstanceStatus) cloud.Condition {
	system := status.SystemStatus.Status
	instance := status.InstanceStatus.Status
	volumes := status.AttachedEbsStatus
	switch {
	case system == types.SummaryStatusImpaired:
		return cloud.Condition{Health: cloud.Unhealthy, Detail: "its system status check is impaired"}
	case instance == types.SummaryStatusImpaired:
		return cloud.Condition{Health: cloud.Unhealthy, Detail: "its instance status check is impaired"}
	case volumes != nil && volumes.Status == types.SummaryStatusImpaired:
		return cloud.Condition{Health: cloud.Unhealthy, Detail: "its attached EBS status check is impaired"}
	case instance != types.SummaryStatusOk:
		return cloud.Condition{Health: cloud.Starting, Detail: "its instance status check is " + string(instance)}
	case system != types.SummaryStatusOk:
		return cloud.Condition{Health: cloud.Starting, Detail: "its system status check is " + string(system)}
	default:
		return cloud.Condition{Health: cloud.Healthy}
	}
}
