package maas

import (
	"context"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Survey implements cloud.Driver. It learns of room only by reading nodes, since
// even a dry run of allocate composes VMs.
func (d *Driver) Survey(ctx context.Context, req cloud.SurveyRequest) (cloud.Survey, error) {
	listed, err := cloud.ReadZones(ctx, "MAAS", func() ([]named, error) {
		return retried(ctx, func() ([]named, error) { return list[named](ctx, d.api, "zones/", nil) })
	})
	if err != nil {
		return cloud.Survey{}, during(err, "list zones")
	}
	zones := collect(listed, func(zone named) string { return zone.Name })
	slices.Sort(zones)
	survey := cloud.Survey{ListsHosts: true, FreeStatus: "Ready"}
	for _, zone := range zones {
		survey.Zones = append(survey.Zones, cloud.Zone{Name: zone})
	}

	// The census comes first, since its listing answers any selection.
	if req.Census {
		survey.Census, err = d.census(ctx, zones)
		if err != nil {
			return cloud.Survey{}, during(err, "list hosts")
		}
	}
	hosts, readAt, err := d.readHosts(ctx, req, zones)
	if err != nil {
		return cloud.Survey{}, during(err, "list hosts")
	}
	survey.HostsReadAt = readAt
	for _, host := range hosts {
		survey.Hosts = append(survey.Hosts, host.Host)
	}
	survey.ImageLimits, err = d.imageLimits(ctx, req.Specs, survey.Hosts)
	if err != nil {
		return cloud.Survey{}, err
	}
	return survey, nil
}

func (d *Driver) census(ctx context.Context, zones []string) (map[string]string, error) {
	everything := cloud.SurveyRequest{Hosts: []cloud.HostSelection{{Status: cloud.FreeAndBusyHosts}}}
	hosts, _, err := d.readHosts(ctx, everything, zones)
	census := map[string]string{}
	for _, host := range cloud.Keep(hosts, seenHost.hasLiveMachine) {
		census[host.ID] = host.Zone
	}
	return census, err
}

// readHosts returns the hosts that the request asks for, and Survey.HostsReadAt. Which hosts those
// are does not depend on what other groups have asked for, so that two plans agree.
func (d *Driver) readHosts(
	ctx context.Context, req cloud.SurveyRequest, zones []string,
) (hosts []seenHost, readAt time.Time, err error) {
	var filters []hostFilter
	readAt = time.Now()
	for i, selection := range req.Hosts {
		ofSelection := filtersFor(selection, zones)
		at, err := d.listSelection(ctx, selection, ofSelection, zones)
		if err != nil {
			return nil, time.Time{}, err
		}
		if i == 0 || at.Before(readAt) {
			readAt = at
		}
		filters = append(filters, ofSelection...)
	}

	toReread := d.seen.idsWhere(func(h seenHost) bool {
		return h.trust == doubted && slices.ContainsFunc(filters, func(f hostFilter) bool { return f.hasIfFree(h.Host) })
	})
	isNamed := map[string]bool{}
	for _, asked := range req.HostIDs {
		for _, id := range asked.IDs {
			isNamed[id] = true
			if host := d.seen.lookup(id); host.trust == doubted || !host.read.at.After(asked.After) {
				toReread = append(toReread, id)
			}
		}
	}
	slices.Sort(toReread)
	if err := d.rereadHosts(ctx, slices.Compact(toReread)); err != nil {
		return nil, time.Time{}, err
	}

	hosts = d.seen.where(func(h seenHost) bool {
		isSelected := slices.ContainsFunc(filters, func(f hostFilter) bool { return f.has(h.Host) })
		return h.isInService() && (isSelected || isNamed[h.ID])
	})
	return hosts, readAt, nil
}
