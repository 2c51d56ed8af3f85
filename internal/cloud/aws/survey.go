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
	ctx = cloud.RememberingMisses(ctx)
	var survey cloud.Survey
	readZones := cloud.Once(ctx, func() ([]cloud.Zone, error) { return d.zones(ctx) })
	err := together(
		func() (err error) {
			survey.Zones, err = readZones()
			return err
		},
		func() (err error) {
			survey.Unfit, err = d.unfitZonesOfAll(ctx, req.Specs, readZones)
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
	return survey, nil
}

func (d *Driver) zones(ctx context.Context) ([]cloud.Zone, error) {
	listed, err := cloud.ReadZones(ctx, "EC2", func() ([]types.AvailabilityZone, error) {
		in := &ec2.DescribeAvailabilityZonesInput{}
		out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeAvailabilityZones, in)
		if err != nil {
			return nil, err
		}
		return out.AvailabilityZones, nil
	})
	if err != nil {
		return nil, err
	}
	zones := make([]cloud.Zone, len(listed))
	for i, z := range listed {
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
	found := machineSet{}
	err := d.search(ctx, found)
	if isZoneOutage(err) {
		tflog.Warn(ctx, "cannot count the instances in each zone", map[string]any{"error": cloud.LogText(ctx, err)})
		return census, nil
	}
	if err != nil {
		return nil, err
	}
	for id, m := range found {
		if !isEnding(m.Machine) {
			census[id] = m.Zone
		}
	}
	return census, nil
}

// unfitZonesOfAll returns the unfit zones of each spec, in order.
func (d *Driver) unfitZonesOfAll(
	ctx context.Context, specs []cloud.Spec, readZones func() ([]cloud.Zone, error),
) ([]map[string]string, error) {
	all := make([]map[string]string, len(specs))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(concurrency)
	for i, spec := range specs {
		workers.Go(func() (err error) {
			all[i], err = d.unfitZones(ctx, spec, readZones)
			return err
		})
	}
	err := workers.Wait()
	return all, err
}

// unfitZones returns the zones that can never serve the spec, each with the reason.
// What cannot be learnt, because the spec is wrong, rules out no zone.
func (d *Driver) unfitZones(
	ctx context.Context, spec cloud.Spec, readZones func() ([]cloud.Zone, error),
) (map[string]string, error) {
	t, err := d.template(ctx, settingsOf(spec).LaunchTemplate)
	if unlessBadSpec(err) != nil {
		return nil, err
	}
	var n network
	var m *menu
	err = together(
		func() (err error) {
			n, err = d.network(ctx, spec, t)
			return unlessBadSpec(err)
		},
		func() (err error) {
			m, err = d.menuToSurvey(ctx, hardwareOf(spec, t))
			return unlessBadSpec(err)
		},
	)
	if err != nil {
		return nil, err
	}
	zones, err := readZones()
	if err != nil {
		return nil, err
	}

	unfit := map[string]string{}
	for _, zone := range zones {
		if n.lacks(zone.Name) {
			unfit[zone.Name] = n.whyNoSubnet
		}
	}
	if m == nil {
		return unfit, nil
	}
	bare, err := d.zonesWithoutType(ctx, zones, *m, n)
	for _, zone := range bare {
		unfit[zone.Name] = m.whyNoType(zone.Name, n)
	}
	return unfit, unlessBadSpec(err)
}

// menuToSurvey returns nil if no type rules out a zone. It already looks up where the listed
// types are offered, so that this need not wait for the zones and the subnets.
func (d *Driver) menuToSurvey(ctx context.Context, h hardware) (*menu, error) {
	if h.untyped() {
		return nil, nil
	}
	m, err := d.menuFor(ctx, h)
	if err == nil {
		_, err = d.offeringsOf(ctx, m.listed)
	}
	if err != nil {
		return nil, err
	}
	return &m, nil
}

// zonesWithoutType returns the zones that the network reaches and that offer nothing on the menu.
func (d *Driver) zonesWithoutType(ctx context.Context, zones []cloud.Zone, m menu, n network) ([]cloud.Zone, error) {
	var bare []cloud.Zone
	for _, zone := range zones {
		if n.lacks(zone.Name) {
			continue
		}
		offered, err := d.typesIn(ctx, zone.Name, m, n)
		if err != nil {
			return nil, err
		}
		if len(offered) == 0 {
			bare = append(bare, zone)
		}
	}
	return bare, nil
}

// unlessBadSpec drops an error in the spec, which is for Check to report.
func unlessBadSpec(err error) error {
	if isBadSpec(err) {
		return nil
	}
	return err
}
