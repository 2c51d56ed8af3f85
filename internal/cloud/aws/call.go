package aws

import (
	"cmp"
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// operation is a method of an SDK client.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// call makes a request that is safe to repeat, and waits out throttling and outages.
func call[In, Out, Options any](
	ctx context.Context, d *Driver, b bucket, op operation[In, Out, Options], in *In,
) (out *Out, err error) {
	err = cloud.Retry(ctx, func() error {
		out, err = callOnce(ctx, d, b, op, in)
		return err
	})
	return out, err
}

// callPastLag is call for a change to a belonging. For a while it also repeats the
// refusals with the given codes, which may only mean that EC2 lags an earlier change.
func callPastLag[In, Out, Options any](
	ctx context.Context, d *Driver, op operation[In, Out, Options], in *In, lagCodes ...string,
) (out *Out, err error) {
	_, waitErr := pollFor(ctx, usualLag, func() (bool, error) {
		out, err = call(ctx, d, d.limits.change, op, in)
		return !hasCode(err, lagCodes...), nil
	})
	return out, cmp.Or(waitErr, err)
}

// callOnce makes a request as soon as the bucket allows, and does not repeat it.
func callOnce[In, Out, Options any](
	ctx context.Context, d *Driver, b bucket, op operation[In, Out, Options], in *In,
) (*Out, error) {
	if err := b.take(ctx); err != nil {
		return nil, interrupted(err)
	}
	return send(ctx, d.session, op, in)
}

// send makes one request, and a second only if AWS refused the first for
// temporary credentials that have run out.
func send[In, Out, Options any](ctx context.Context, s *session, op operation[In, Out, Options], in *In) (*Out, error) {
	for renewed := false; ; renewed = true {
		// Fetching them here keeps a failure to find credentials apart from a failure of the call.
		credentials, err := s.credentials.Retrieve(ctx)
		if err != nil {
			return nil, s.credentialsError(err)
		}
		out, err := op(ctx, in)
		if err == nil {
			s.reached.Store(true)
			if err := checkItems(out); err != nil {
				return nil, err
			}
			return out, nil
		}
		failure := s.classify(err)
		cache, cached := s.credentials.(*sdk.CredentialsCache)
		expired := credentials.CanExpire && hasCode(failure, "ExpiredToken", "RequestExpired")
		if !expired || !cached || renewed {
			return nil, failure
		}
		tflog.Debug(ctx, "renewing expired AWS credentials")
		cache.Invalidate()
	}
}

// describeAll calls a Describe action for every page. Token points at in.NextToken.
// The page function is given each answer, and returns that answer's NextToken.
func describeAll[In, Out, Options any](ctx context.Context, d *Driver, op operation[In, Out, Options],
	in *In, token **string, page func(*Out) *string,
) error {
	var pager cloud.Pager
	for {
		out, err := call(ctx, d, d.limits.describe, op, in)
		if err != nil {
			return err
		}
		*token = page(out)
		if sdk.ToString(*token) == "" {
			return nil
		}
		if err := pager.Turn(countItems(out), **token); err != nil {
			return cloud.Errorf(cloud.Transient, "cannot read a list from EC2: %w", err)
		}
	}
}

// together runs independent look-ups at once. It returns the error of the first
// in order that fails, so that a message does not depend on timing.
func together(steps ...func() error) error {
	return cmp.Or(cloud.EachIndex(len(steps), len(steps), func(i int) error { return steps[i]() })...)
}
