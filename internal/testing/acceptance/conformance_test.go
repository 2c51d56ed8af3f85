package acceptance

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/cloudtest"
)

func TestConformance(t *testing.T) {
	needCloud(t)
	w := newWitness(t, environment())
	var groups sync.Map
	cloudtest.Run(t, cloudtest.Target{
		Spec: target.spec(), Patience: target.patience,
		NewDriver: func(ctx context.Context) (cloud.Driver, error) {
			driver, err := newDriver(ctx)
			return fenced{driver, target.constraints.Value().Zones, &groups}, err
		},
	})

	// The suite cleans up through the driver, which is what is in doubt.
	for name := range groups.Range {
		removeAtEnd(t, w, name.(string))
	}
	for name := range groups.Range {
		wantMachines(t, w, name.(string), nil)
	}
	wantEmptyIfLocal(t, w)
}

func (s settings) spec() cloud.Spec {
	spec := cloud.Spec{Constraints: s.constraints.WithImage(s.image).Value().WithoutZones()}
	switch s.cloud {
	case onMAAS:
		spec.Settings = maas.Settings{Pool: s.pool}
	case onOpenStack:
		spec.Settings = openstack.Settings{Networks: s.networks}
	default:
		spec.Settings = aws.Settings{SubnetIDs: s.subnets}
	}
	return spec
}

// newDriver fails after an interrupt, so that no further test of the suite begins.
func newDriver(ctx context.Context) (cloud.Driver, error) {
	switch {
	case interrupted.Err() != nil:
		return nil, context.Cause(interrupted)
	case target.cloud == onMAAS:
		return maas.New(maas.Config{})
	case target.cloud == onOpenStack:
		return openstack.New(openstack.Config{})
	default:
		return aws.New(ctx, aws.Config{})
	}
}

// fenced keeps the suite, which picks its own zones, within those that the user allows,
// and notes the names of the groups that it launches.
type fenced struct {
	cloud.Driver
	zones  constraints.Filter
	groups *sync.Map
}

func (f fenced) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	for _, req := range requests {
		f.groups.Store(req.Marks.Group, true)
	}
	f.Driver.Launch(ctx, requests, report)
}

func (f fenced) Survey(ctx context.Context, req cloud.SurveyRequest) (cloud.Survey, error) {
	survey, err := f.Driver.Survey(ctx, req)
	survey.Zones = slices.Clone(survey.Zones)
	for i, zone := range survey.Zones {
		among := func(names []string) bool { return slices.Contains(names, zone.Name) || slices.Contains(names, zone.ID) }
		isWanted := len(f.zones.Include) == 0 || among(f.zones.Include)
		if !isWanted || among(f.zones.Exclude) {
			survey.Zones[i].Unavailable = "ZONED_ACC_CONSTRAINTS excludes it"
		}
	}
	return survey, err
}
