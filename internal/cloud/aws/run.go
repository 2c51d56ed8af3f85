package aws

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// settleTime is how long a request whose reply was lost may still be on its way.
// Until then, the refusal of a repeat does not show that it launched nothing.
const settleTime = 2 * time.Second

// attempt is one RunInstances request and its repeats, which share a token. A
// token holds in one zone only, so the outcome must be known before anything
// else is tried.
type attempt struct {
	d     *Driver
	in    *ec2.RunInstancesInput
	began time.Time
	// unanswered is the last failure after which instances may exist, and unansweredAt its time.
	unanswered   error
	unansweredAt time.Time

	instances []types.Instance
}

// run returns at least one instance or an error. It returns both only when the
// error is Unsettled: more of the request's instances may exist.
func (d *Driver) run(ctx context.Context, in *ec2.RunInstancesInput) ([]types.Instance, error) {
	if err := d.limits.launched.await(ctx, int(*in.MaxCount)); err != nil {
		return nil, interrupted(err)
	}
	graced, cancel := cloud.Grace(ctx)
	defer cancel()

	a := &attempt{d: d, in: in, began: time.Now()}
	err := a.repeat(ctx, graced)
	switch {
	case err == nil:
		d.limits.launched.spend(len(a.instances))
		return a.instances, nil
	case hasCode(err, "IdempotentInstanceTerminated", "IdempotentParameterMismatch"):
		return a.findEarlier(graced, err)
	case a.unanswered != nil && !provesNothingLaunched(err):
		return nil, a.unsettled(err)
	case interfaces.isUnknown(err):
		return nil, reclassified(cloud.Transient, err)
	}
	if field := newReference(err); field != "" {
		return nil, missingf(field, "%w; %s", errors.Unwrap(err), adviceOnMissing(field, in))
	}
	return nil, err
}

func adviceOnMissing(field cloud.Field, in *ec2.RunInstancesInput) string {
	asksForJujusRole := in.IamInstanceProfile != nil && sdk.ToString(in.IamInstanceProfile.Name) == jujusOwnRole
	if field == cloud.Field(constraints.InstanceRole) && asksForJujusRole {
		return jujusOwnRoleAdvice
	}
	return "check that it exists and is spelt right"
}

// repeat sends the request until it succeeds or waiting cannot help. Once ctx has
// ended it goes on, until graced ends, only to learn what became of an unanswered try.
func (a *attempt) repeat(ctx, graced context.Context) error {
	err := cloud.Retry(ctx, func() error {
		if err := a.awaitTurn(ctx); err != nil {
			return interrupted(err)
		}
		return a.try(graced)
	})
	cutShort := ctx.Err() != nil && cloud.MayPass(err)
	if !cutShort || a.unanswered == nil {
		return err
	}
	return cloud.Retry(graced, func() error {
		if err := a.d.limits.run.take(graced); err != nil {
			return interrupted(err)
		}
		return a.try(graced)
	})
}

// awaitTurn waits until the rate limit allows the request. The repeats of an
// unanswered request give way to others, so that a failing zone cannot use up the limit.
func (a *attempt) awaitTurn(ctx context.Context) error {
	if a.unanswered != nil {
		return a.d.limits.run.takeSpare(ctx)
	}
	return a.d.limits.run.take(ctx)
}

// try sends the request once. A refusal that is worth repeating comes back as Transient.
func (a *attempt) try(ctx context.Context) error {
	sent := time.Now()
	out, err := send(ctx, a.d.session, a.d.ec2.RunInstances, a.in)
	if err == nil && len(out.Instances) == 0 {
		err = cloud.Errorf(cloud.Transient, "the answer to RunInstances lists no instances")
	}
	_, neverLeft := errors.AsType[unsent](err)
	untilSettled := settleTime - sent.Sub(a.unansweredAt)
	earlierTryMayArrive := a.unanswered != nil && untilSettled > 0
	switch {
	case err == nil:
		a.instances = out.Instances
	case cloud.KindOf(err) == cloud.Transient && !neverLeft:
		tflog.Debug(ctx, "a launch may have taken effect; repeating it",
			map[string]any{"token": *a.in.ClientToken, "error": cloud.LogText(ctx, err)})
		a.unanswered = err
		a.unansweredAt = time.Now()
	case isInterfaceInUse(err), newReference(err) != "", missesWhatWasDescribed(err) && time.Since(a.began) < usualLag:
		return &cloud.Error{Kind: cloud.Transient, Err: err}
	case earlierTryMayArrive && provesNothingLaunched(err):
		// If ctx ends the wait, it also ends the repeats.
		_ = cloud.Sleep(ctx, untilSettled)
		return &cloud.Error{Kind: cloud.Transient, Err: err}
	}
	return err
}

// provesNothingLaunched reports whether a refusal shows that no earlier try with the
// token launched anything. EC2 looks the token up before it counts room, but it may
// refuse credentials and parameters without looking.
func provesNothingLaunched(err error) bool {
	kind := cloud.KindOf(err)
	return kind == cloud.NoCapacity || kind == cloud.Quota
}

// newReference returns the setting that names something EC2 does not find, if
// that could be because it was made moments ago.
func newReference(err error) cloud.Field {
	r := refusalOf(err)
	blamesProfile := strings.Contains(r.message, "Invalid IAM Instance Profile") ||
		strings.Contains(r.message, "has no associated IAM Roles")
	switch {
	case r.code == "InvalidGroup.NotFound":
		return FieldSecurityGroupIDs
	case r.code == "InvalidKeyPair.NotFound":
		return FieldKeyName
	case r.code == "InvalidParameterValue" && blamesProfile:
		return cloud.Field(constraints.InstanceRole)
	}
	return ""
}

// missesWhatWasDescribed reports whether a launch does not find something that a read has shown.
// Either the launch lags the read, or it has just been deleted.
func missesWhatWasDescribed(err error) bool {
	return hasCode(err, "InvalidSubnetID.NotFound", "InvalidAMIID.NotFound", "InvalidNetworkInterfaceID.NotFound",
		"InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.VersionNotFound")
}

// findEarlier looks for the instances of a request that EC2 knows and will not
// repeat, as happens once any of them has terminated.
func (a *attempt) findEarlier(ctx context.Context, refusal error) ([]types.Instance, error) {
	found := instanceSet{}
	var searchErr error
	lagErr := cloud.Retry(ctx, func() error {
		searchErr = a.d.search(ctx, found, equals("client-token", *a.in.ClientToken))
		if searchErr == nil && len(found) < int(*a.in.MaxCount) {
			return cloud.Errorf(cloud.Transient, "%w, and EC2 shows only %d instances of that launch", refusal, len(found))
		}
		return nil
	})

	// With one instance, the refusal alone shows that nothing is left running.
	onlyInstanceEnded := *a.in.MaxCount == 1 && hasCode(refusal, "IdempotentInstanceTerminated")
	if isZoneOutage(searchErr) && onlyInstanceEnded {
		return nil, cloud.Errorf(cloud.BootFailed, "the instance was terminated as soon as it was launched: %w", refusal)
	}
	var instances []types.Instance
	for _, instance := range found {
		instances = append(instances, *instance)
	}
	if err := cmp.Or(searchErr, lagErr); err != nil {
		return instances, a.unsettled(err)
	}
	return instances, nil
}

// unsettled makes the error for a launch whose outcome could not be learnt.
func (a *attempt) unsettled(last error) error {
	// The failure of an earlier try says more than that time ran out before the next.
	_, neverLeft := errors.AsType[unsent](last)
	if neverLeft && isContextError(last) && a.unanswered != nil {
		last = a.unanswered
	}
	return cloud.Errorf(cloud.Unsettled,
		"cannot tell whether EC2 launched the machine: %w; if it did, the next refresh finds it by its tags", last)
}
