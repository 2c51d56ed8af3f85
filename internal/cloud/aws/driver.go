// Package aws implements cloud.Driver on Amazon EC2.
package aws

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Driver is one AWS account in one region.
type Driver struct {
	cloud.NoAttachments
	*session
	limits    limits
	lastSeen  lastSeen
	outage    outage
	adoptions adoptions
	// indexesRepeat says that the Spot Instances of one request have shared a launch index.
	indexesRepeat atomic.Bool

	account          cloud.Memo[struct{}, string]
	warnedZones      cloud.Memo[struct{}, []cloud.Zone] // only for warnings, since a zone's state changes
	templates        cloud.Memo[LaunchTemplate, template]
	images           cloud.Memo[imageQuery, types.Image]
	namedTypes       cloud.Memo[string, instanceType]
	generalTypes     cloud.Memo[typeSearch, []instanceType]
	offerings        cloud.Memo[string, map[offering]bool]
	generalOfferings cloud.Memo[typeSearch, map[offering]bool]
	subnets          cloud.Memo[string, []subnet]
	securityGroups   cloud.Memo[string, struct{}]
	keyPairs         cloud.Memo[string, struct{}]
	borderGroups     cloud.Memo[string, *string]
	protections      cloud.Memo[string, []types.InstanceAttributeName] // only for warnings
	targetPorts      cloud.Memo[string, int32]
}

var _ cloud.Driver = (*Driver)(nil)

// New returns a driver. It reads the environment and the shared configuration
// files, and sends no request.
func New(ctx context.Context, c Config) (*Driver, error) {
	s, err := newSession(ctx, c)
	if err != nil {
		return nil, err
	}
	return &Driver{session: s, limits: newLimits()}, nil
}

// Account implements cloud.Driver.
func (d *Driver) Account(ctx context.Context) (string, error) {
	id, err := d.accountID(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("AWS account %s in %s", id, d.region), nil
}

func (d *Driver) accountID(ctx context.Context) (string, error) {
	return d.account.Get(ctx, struct{}{}, func() (string, error) {
		out, err := call(ctx, d, d.limits.describe, d.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
		if err != nil {
			return "", err
		}
		return sdk.ToString(out.Account), nil
	})
}

// BootLimit implements cloud.Driver. An instance is seldom pending for more than a few minutes.
func (*Driver) BootLimit() time.Duration { return 45 * time.Minute }
