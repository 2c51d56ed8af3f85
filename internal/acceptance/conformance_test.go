package acceptance

import (
	"context"
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/cloudtest"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func TestConformance(t *testing.T) {
	needCloud(t)
	w := newWitness(t, environment())
	cloudtest.Run(t, cloudtest.Target{NewDriver: newDriver, Spec: target.spec(), Patience: target.patience})
	wantEmptyIfLocal(t, w)
}

func (s settings) spec() cloud.Spec {
	spec := cloud.Spec{Constraints: s.constraints.WithImage(s.image).Value().WithoutZones()}
	switch s.cloud {
	case onMAAS:
		spec.MAAS.Pool = s.pool
	case onOpenStack:
		spec.OpenStack.Networks = s.networks
	default:
		spec.AWS.SubnetIDs = s.subnets
	}
	return spec
}

// newDriver fails after an interrupt, so that no further test of the suite begins.
func newDriver(ctx context.Context) (driver cloud.Driver, err error) {
	switch {
	case interrupted.Err() != nil:
		err = context.Cause(interrupted)
	case target.cloud == onMAAS:
		driver, err = maas.New(maas.Config{})
	case target.cloud == onOpenStack:
		driver, err = openstack.New(openstack.Config{})
	default:
		driver, err = aws.New(ctx, aws.Config{})
	}
	return fenced{driver, target.constraints.Value().Zones}, err
}

// fenced keeps the suite, which picks its own zones, within those that the user allows.
type fenced struct {
	cloud.Driver
	zones constraints.Filter
}

func (f fenced) Survey(ctx context.Context, req cloud.SurveyRequest) (cloud.Survey, error) {
	survey, err := f.Driver.Survey(ctx, req)
	survey.Zones = slices.Clone(survey.Zones)
	for i, zone := range survey.Zones {
		among := func(names []string) bool { return slices.Contains(names, zone.Name) || slices.Contains(names, zone.ID) }
		if among(f.zones.Exclude) || len(f.zones.Include) > 0 && !among(f.zones.Include) {
			survey.Zones[i].Unavailable = "ZONED_ACC_CONSTRAINTS excludes it"
		}
	}
	return survey, err
}
