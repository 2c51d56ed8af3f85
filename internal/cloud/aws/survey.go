package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Survey implements cloud.Driver.
func (d *Driver) Survey(ctx context.Context, req cloud.SurveyRequest) (cloud.Survey, error) {
	var survey cloud.Survey
	var reaches []reach
	err := together(
		func() (err error) {
			survey.Zones, err = d.zones(ctx)
			return err
		},
		func() (err error) {
			reaches, err = d.reaches(ctx, req.Specs)
			return err
		},
		func() (err error) {
			if req.Census {
				survey.Census, err = d.census(ctx)
			}
			return err
		},
	)
	if err != nil {
		return cloud.Survey{}, err
	}
	for _, r := range reaches {
		unfit := map[string]string{}
		for _, zone := range survey.Zones {
			if reason := r.unfit(zone.Name); reason != "" {
				unfit[zone.Name] = reason
			}
		}
		survey.Unfit = append(survey.Unfit, unfit)
	}
	return survey, nil
}

func (d *Driver) zones(ctx context.Context) ([]cloud.Zone, error) {
	out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeAvailabilityZones, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return nil, err
	}
	zones := make([]cloud.Zone, len(out.AvailabilityZones))
	for i, z := range out.AvailabilityZones {
		zones[i] = cloud.Zone{
			Name:      sdk.ToString(z.ZoneName),
			ID:        sdk.ToString(z.ZoneId),
			NamedOnly: z.ZoneType != nil && *z.ZoneType != "availability-zone",
		}
		if z.State != types.AvailabilityZoneStateAvailable {
			zones[i].Unavailable = fmt.Sprintf("AWS lists the zone as %s", z.State)
		}
	}
	slices.SortFunc(zones, func(a, b cloud.Zone) int { return strings.Compare(a.Name, b.Name) })
	return zones, nil
}

// census maps every live instance to its zone. It sorts out the states itself,
// since a filter would drop unknown ones.
//
// During a zone outage EC2 cannot count instances, and the census is empty. Counting
// only those that can be read would make the zone that is down look the least loaded.
func (d *Driver) census(ctx context.Context) (map[string]string, error) {
	census := map[string]string{}
	found := instanceSet{}
	err := d.search(ctx, found)
	if isZoneOutage(err) {
		tflog.Warn(ctx, "cannot count the instances in each zone", map[string]any{"error": err.Error()})
		return census, nil
	}
	if err != nil {
		return nil, err
	}
	for id, instance := range found {
		if m := toMachine(instance); !isEnding(m) {
			census[id] = m.Zone
		}
	}
	return census, nil
}

// reach is what limits the zones of a spec. A part that a fault in the spec keeps
// us from learning is zero, and limits nothing.
type reach struct {
	network network
	types   []string
	offered map[offering]bool
}

func (r reach) unfit(zone string) string {
	switch {
	case r.network.absence != "" && r.network.in(zone) == nil:
		return r.network.absence
	case r.offered != nil && !slices.ContainsFunc(r.types, func(name string) bool { return r.offered[offering{name, zone}] }):
		return "the zone does not offer instance type " + strings.Join(r.types, " or ")
	}
	return ""
}

// likeness is equal for specs that make the same request.
func likeness(spec cloud.Spec) string {
	return fmt.Sprintf("%s %t %q %q", spec.Hash(), spec.ZonesOnly, settingsOf(spec).SubnetIDs, settingsOf(spec).FallbackInstanceTypes)
}

func (d *Driver) reaches(ctx context.Context, specs []cloud.Spec) ([]reach, error) {
	// The driver does not remember a miss, which a thousand members would each repeat.
	var known cloud.Memo[string, reach]
	reaches := make([]reach, len(specs))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(concurrency)
	for i, spec := range specs {
		workers.Go(func() (err error) {
			spec.UserData = ""
			reaches[i], err = known.Get(ctx, likeness(spec), func() (reach, error) { return d.reach(ctx, spec) })
			return err
		})
	}
	return reaches, workers.Wait()
}

func (d *Driver) reach(ctx context.Context, spec cloud.Spec) (r reach, err error) {
	t, err := d.template(ctx, settingsOf(spec).LaunchTemplate)
	if unlessBadSpec(err) != nil {
		return r, err
	}
	err = together(
		func() (err error) {
			r.network, err = d.network(ctx, spec, t)
			return unlessBadSpec(err)
		},
		func() (err error) {
			h := hardwareOf(spec, t)
			if h.untyped() {
				return nil
			}
			if r.types, err = d.typeNames(ctx, h); err == nil {
				r.offered, err = d.offered(ctx, r.types)
			}
			return unlessBadSpec(err)
		},
	)
	return r, err
}

func unlessBadSpec(err error) error {
	if isBadSpec(err) {
		return nil
	}
	return err
}
