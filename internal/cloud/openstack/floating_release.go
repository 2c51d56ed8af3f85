package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// releaseFloatingIPs removes the addresses made for the servers, but not one that
// a user has moved to something else. It returns an error, or nil, per machine.
func (d *Driver) releaseFloatingIPs(ctx context.Context, machines []cloud.Machine) []error {
	if len(machines) == 0 {
		return nil
	}
	ips, listErr := d.allFloatingIPs(ctx)
	held := map[string][]floatingIP{} // by server ID
	for _, ip := range ips {
		_, serverID := decodeFloatingIPMark(ip.Description)
		movedElsewhere := ip.PortID != "" && ip.PortDetails.DeviceID != serverID
		if serverID != "" && !movedElsewhere {
			held[serverID] = append(held[serverID], ip)
		}
	}
	return cloud.Each(machines, batchWidth, func(m cloud.Machine) error {
		if listErr != nil {
			return listErr
		}
		return d.release(ctx, held[m.ID])
	})
}

func (d *Driver) release(ctx context.Context, ips []floatingIP) error {
	for _, ip := range ips {
		tflog.Debug(ctx, "releasing a floating IP", map[string]any{"address": ip.Address, "mark": ip.Description})
		err := d.api.do(ctx, request{
			what:    "release floating IP " + ip.Address,
			service: neutron,
			method:  http.MethodDelete,
			path:    floatingIPPath(ip.ID),
		})
		if err != nil && refusalOf(err).name != "FloatingIPNotFound" {
			return err
		}
	}
	return nil
}

// releaseUnattachedIPs keeps an address that is attached to anything,
// and one whose server is in a cell that is down and so may still exist.
func (d *Driver) releaseUnattachedIPs(ctx context.Context, groupID string) error {
	ips, err := d.allFloatingIPs(ctx)
	if refusalOf(err).status == http.StatusForbidden {
		tflog.Debug(ctx, "not looking for floating IPs to release, as the user may not list any")
		return nil
	}
	if err != nil {
		return err
	}
	unattached := map[string][]floatingIP{} // by the ID of the server that each was made for
	var serverIDs []string
	for _, ip := range ips {
		markedGroupID, serverID := decodeFloatingIPMark(ip.Description)
		if serverID == "" || markedGroupID != groupID || ip.PortID != "" {
			continue
		}
		if len(unattached[serverID]) == 0 {
			serverIDs = append(serverIDs, serverID)
		}
		unattached[serverID] = append(unattached[serverID], ip)
	}
	errs := cloud.EachIndex(len(serverIDs), batchWidth, func(i int) error {
		return d.releaseIfGone(ctx, serverIDs[i], unattached[serverIDs[i]])
	})
	return cmp.Or(errs...)
}

func (d *Driver) releaseIfGone(ctx context.Context, serverID string, ips []floatingIP) error {
	s, err := d.getServer(ctx, serverID)
	switch {
	case errors.Is(err, errCellDown):
		tflog.Warn(ctx, "keeping the floating IP of a server that cannot be read", map[string]any{"id": serverID})
		return nil
	case err != nil:
		return err
	case s.state(d.notes.get(serverID)) != cloud.Gone:
		return nil
	default:
		return d.release(ctx, ips)
	}
}
