package maas

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Survey implements cloud.Driver. It learns of room only by reading nodes, since
// even a dry run of allocate composes VMs. It does not filter them by the specs'
// constraints, so that the caller can say which constraint a host misses.
func (d *Driver) Survey(ctx context.Context, req cloud.SurveyRequest) (cloud.Survey, error) {
	zones, err := cloud.ReadZones(ctx, "MAAS", func() ([]named, error) {
		return retried(ctx, func() ([]named, error) { return list[named](ctx, d.api, "zones/", nil) })
	})
	if err != nil {
		return cloud.Survey{}, during(err, "list zones")
	}
	filter := url.Values{}
	if !req.BusyHosts && !req.Census {
		filter.Set("status", "ready")
	}
	listed, err := d.listNodes(ctx, filter)
	if err != nil {
		return cloud.Survey{}, during(err, "list hosts")
	}

	survey := cloud.Survey{ListsHosts: true, FreeStatus: "Ready"}
	for _, zone := range zones {
		survey.Zones = append(survey.Zones, cloud.Zone{Name: zone.Name})
	}
	slices.SortFunc(survey.Zones, func(a, b cloud.Zone) int { return cmp.Compare(a.Name, b.Name) })
	if req.Census {
		survey.Census = map[string]string{}
	}
	for _, n := range listed {
		if n.Status.outOfService() {
			continue
		}
		host := n.host()
		if n.Status != statusReady {
			host.Busy = cmp.Or(n.StatusName, "in an unknown state")
			host.Group = n.holder()
		} else {
			d.activity.noteLeftover(n.ID, n.serial())
		}
		survey.Hosts = append(survey.Hosts, host)

		hasLiveMachine := n.Owner.name != "" && !n.Status.dying()
		if req.Census && hasLiveMachine {
			survey.Census[n.ID] = n.Zone.Name
		}
	}
	survey.ImageLimits, err = d.imageLimits(ctx, req.Specs, survey.Hosts)
	if err != nil {
		return cloud.Survey{}, err
	}
	return survey, nil
}
