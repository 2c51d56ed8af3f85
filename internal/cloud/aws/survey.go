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
	var specLimits []zoneLimits
	err := together(
		func() (err error) {
			survey.Zones, err = d.zones(ctx)
			return err
		},
		func() (err error) {
			specLimits, err = d.zoneLimitsOfAll(ctx, req.Specs)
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
	for _, l := range specLimits {
		unfit := map[string]string{}
		for _, zone := range survey.Zones {
			if reason := l.whyUnfit(zone.Name); reason != "" {
				unfit[zone.Name] = reason
			}
		}
		survey.Unfit = append(survey.Unfit, unfit)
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

// zoneLimits is what limits the zones that can serve a spec. A part that cannot be
// learnt, because the spec is wrong, is left zero and limits nothing.
type zoneLimits struct {
	network network
	types   []string
	offered map[offering]bool
}

// whyUnfit says why the zone can never serve the spec. It is empty if it can.
func (l zoneLimits) whyUnfit(zone string) string {
	if l.network.whyNoSubnet != "" && l.network.in(zone) == nil {
		return l.network.whyNoSubnet
	}
	isOffered := func(name string) bool { return l.offered[offering{name, zone}] }
	if l.offered != nil && !slices.ContainsFunc(l.types, isOffered) {
		return "the zone does not offer instance type " + strings.Join(l.types, " or ")
	}
	return ""
}

// likeness is equal for specs that make the same request.
func likeness(spec cloud.Spec) string {
	settings := settingsOf(spec)
	return fmt.Sprintf("%s %t %q %q", spec.Hash(), spec.ZonesOnly, settings.SubnetIDs, settings.FallbackInstanceTypes)
}

// zoneLimitsOfAll returns the limits of each spec, in order.
func (d *Driver) zoneLimitsOfAll(ctx context.Context, specs []cloud.Spec) ([]zoneLimits, error) {
	// The driver's own caches keep no failed look-up. Without this one, a thousand
	// members with the same wrong spec would each repeat it.
	var known cloud.Memo[string, zoneLimits]
	all := make([]zoneLimits, len(specs))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(concurrency)
	for i, spec := range specs {
		workers.Go(func() (err error) {
			spec.UserData = "" // it limits no zone, and may differ for every member
			all[i], err = known.Get(ctx, likeness(spec), func() (zoneLimits, error) { return d.zoneLimitsOf(ctx, spec) })
			return err
		})
	}
	err := workers.Wait()
	return all, err
}

func (d *Driver) zoneLimitsOf(ctx context.Context, spec cloud.Spec) (zoneLimits, error) {
	t, err := d.template(ctx, settingsOf(spec).LaunchTemplate)
	if unlessBadSpec(err) != nil {
		return zoneLimits{}, err
	}
	var l zoneLimits
	err = together(
		func() (err error) {
			l.network, err = d.network(ctx, spec, t)
			return unlessBadSpec(err)
		},
		func() (err error) {
			h := hardwareOf(spec, t)
			if h.untyped() {
				return nil
			}
			l.types, err = d.typeNames(ctx, h)
			if err != nil {
				return unlessBadSpec(err)
			}
			l.offered, err = d.offered(ctx, l.types)
			return unlessBadSpec(err)
		},
	)
	return l, err
}

// unlessBadSpec drops an error in the spec, which is for Check to report.
func unlessBadSpec(err error) error {
	if isBadSpec(err) {
		return nil
	}
	return err
}
