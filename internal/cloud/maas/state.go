package maas

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// powerLag is how far behind power_state can be: MAAS polls it every few minutes.
const powerLag = 10 * time.Minute

// machine describes a node of ours, but for its State and Fault.
func (n node) machine() cloud.Machine {
	return cloud.Machine{
		ID: n.ID, Serial: n.serial(), Marks: n.marks(), Scheduled: true,
		Hostname: n.Hostname, Zone: n.Zone.Name, PrivateIP: n.address(), Labels: n.labels(),
	}
}

// describe says what a node of ours is, given when the read of it began.
func (d *Driver) describe(ctx context.Context, n node, asked moment) cloud.Machine {
	m := n.machine()
	switch {
	case n.Status == statusAllocated:
		m.State, m.Fault = d.allocatedState(n, asked)
	case n.Status == statusDeploying:
		m.State = cloud.Building
		d.hosts.sawDeploying(n.ID)
	case n.Status == statusDeployed && !d.poweredOff(n):
		m.State = cloud.Running
	case n.Status.dying():
		m.State = cloud.Dying
		m.Erasing = n.Status == statusErasing
	case n.Status == statusFailedDeployment:
		m.State, m.Fault = cloud.Failed, cloud.Errorf(cloud.BootFailed,
			"%s failed to deploy: %s; its events in MAAS tell more", n.Hostname, d.reason(ctx, n))
	case n.Status.failedRemoval():
		m.State, m.Fault = cloud.Failed, cloud.Errorf(cloud.BootFailed,
			"MAAS failed to release %s: %s; check its power control and disks", n.Hostname, d.reason(ctx, n))
	default:
		// Broken is among these: a person marked it, and its workload may still run.
		m.State = cloud.Stopped
	}
	return m
}

func (d *Driver) allocatedState(n node, asked moment) (cloud.State, *cloud.Error) {
	switch marks := n.marks(); {
	case marks.Group == "":
		return cloud.Stopped, nil
	case d.hosts.launchingSince(n.ID, asked):
		return cloud.Building, nil
	case marks.GroupID == "":
		return cloud.Claimed, nil
	default:
		// Its status_message is stale, or blames the BMC whatever went wrong.
		return cloud.Failed, cloud.Errorf(cloud.BootFailed, "%s was allocated and never deployed, or its deployment was aborted", n.Hostname)
	}
}

// poweredOff doubts an "off" on a machine that has just reported in, if nothing
// has happened to it since.
func (d *Driver) poweredOff(n node) bool {
	return n.Power == "off" && (n.Message != "Deployed" || !d.hosts.deployingWithin(n.ID, powerLag))
}

// gone describes a machine that is not ours, and says nothing of its new owner's marks.
func gone(id, format string, args ...any) cloud.Machine {
	return cloud.Machine{ID: id, State: cloud.Gone, Fault: cloud.Errorf(cloud.BootFailed, format, args...)}
}

// disowned describes a node that MAAS shows, and that our user does not own.
func disowned(n node) cloud.Machine {
	m := gone(n.ID, "%s was released, and is now %s", n.Hostname, n.StatusName)
	if n.Owner != "" {
		m = gone(n.ID, "%s now belongs to another user, %s", n.Hostname, n.Owner)
	}
	m.Hostname, m.Zone = n.Hostname, n.Zone.Name
	return m
}

// failure tells one failure of a machine from another.
type failure struct {
	id, serial, message string
	status              status
}

type eventPage struct {
	Events []struct {
		Type        string `json:"type"`
		Description string `json:"description"`
	} `json:"events"`
}

func (p eventPage) complete() bool { return p.Events != nil }

// reason says why a node is in a failed status. Its newest error event does,
// where status_message may since have been overwritten. Failing to read that
// costs only detail, so it is neither repeated nor an error.
func (d *Driver) reason(ctx context.Context, n node) string {
	reason, err := d.reasons.Get(ctx, failure{n.ID, n.serial(), n.Message, n.Status}, func() (string, error) {
		page, err := get[eventPage](ctx, d.api, "events/", url.Values{"op": {"query"}, "id": {n.ID}, "level": {"ERROR"}, "limit": {"1"}})
		if err != nil || len(page.Events) == 0 {
			return "", err
		}
		return cmp.Or(page.Events[0].Description, page.Events[0].Type), nil
	})
	if err != nil {
		tflog.Debug(ctx, "could not read why a MAAS machine failed", map[string]any{"id": n.ID, "error": err.Error()})
	}
	return oneLine(cmp.Or(reason, n.Message, n.StatusName))
}
