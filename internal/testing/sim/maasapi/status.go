package maasapi

import (
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Status is MAAS's number for where a machine is in its life.
type Status int

// The statuses that the simulator gives a meaning.
const (
	Ready             Status = 4
	Reserved          Status = 5
	Deployed          Status = 6
	Broken            Status = 8
	Deploying         Status = 9
	Allocated         Status = 10
	FailedDeployment  Status = 11
	Releasing         Status = 12
	FailedReleasing   Status = 13
	DiskErasing       Status = 14
	FailedDiskErasing Status = 15
	RescueMode        Status = 16
	// Unheard is what sim.Odd shows as. No MAAS has it.
	Unheard Status = 99
)

// statusNames holds, by status, its name and its spelling in a filter.
var statusNames = []struct{ name, filter string }{
	{"New", "new"}, {"Commissioning", "commissioning"}, {"Failed commissioning", "failed_commissioning"},
	{"Missing", "missing"}, {"Ready", "ready"}, {"Reserved", "reserved"}, {"Deployed", "deployed"},
	{"Retired", "retired"}, {"Broken", "broken"}, {"Deploying", "deploying"}, {"Allocated", "allocated"},
	{"Failed deployment", "failed_deployment"}, {"Releasing", "releasing"}, {"Releasing failed", "failed_releasing"},
	{"Disk erasing", "disk_erasing"}, {"Failed disk erasing", "failed_disk_erasing"}, {"Rescue mode", "rescue_mode"},
	{"Entering rescue mode", "entering_rescue_mode"}, {"Failed to enter rescue mode", "failed_entering_rescue_mode"},
	{"Exiting rescue mode", "exiting_rescue_mode"}, {"Failed to exit rescue mode", "failed_exiting_rescue_mode"},
	{"Testing", "testing"}, {"Failed testing", "failed_testing"},
}

func (s Status) String() string {
	if int(s) >= len(statusNames) {
		return "Hibernating"
	}
	return statusNames[s].name
}

var phaseStatus = map[sim.Phase]Status{
	sim.Held: Allocated, sim.Booting: Deploying, sim.Running: Deployed, sim.Stopped: Deployed,
	sim.Failed: FailedDeployment, sim.Odd: Unheard, sim.Deleting: Releasing, sim.DeleteFailed: FailedReleasing,
}

func (c *call) status(h *sim.Host) Status {
	m := h.Holder()
	switch forced := c.quirks[h.ID].Status; {
	case forced != 0:
		return forced
	case m == nil && c.hasRoom(h.Zone):
		return Ready
	case m == nil:
		return Reserved
	case time.Now().Before(c.allocationOf(m).interimEnds):
		return c.allocationOf(m).interim
	case m.Phase == sim.Deleting && c.allocationOf(m).Erase:
		return DiskErasing
	case m.Phase == sim.DeleteFailed && c.allocationOf(m).Erase:
		return FailedDiskErasing
	default:
		return phaseStatus[m.Phase]
	}
}

func (c *call) hasRoom(zone string) bool {
	if _, known := c.room[zone]; !known {
		if c.room == nil {
			c.room = map[string]bool{}
		}
		c.room[zone] = c.world.Zone(zone) == nil || c.world.Room(zone, 1) > 0
	}
	return c.room[zone]
}

// agentName is cleared on entering Releasing, long before the owner is.
func (c *call) agentName(h *sim.Host) string {
	m := h.Holder()
	status := c.status(h)
	if m == nil || status == Releasing || status == FailedReleasing || c.allocationOf(m).agentCleared {
		return ""
	}
	return c.allocationOf(m).AgentName
}

// seriesCleared says whether a release has cleared what the host's machine was deployed with.
func (c *call) seriesCleared(h *sim.Host) bool {
	status := c.status(h)
	return status == Releasing || status == FailedReleasing || c.allocationOf(h.Holder()).seriesCleared
}

// netboot is turned off by an installer that finishes, even after a release that failed, and on by a release.
func (c *call) netboot(h *sim.Host) bool {
	m := h.Holder()
	return m == nil || !m.Ran || (c.seriesCleared(h) && !c.allocationOf(m).releasedUninstalled)
}

func (c *call) power(h *sim.Host) string {
	switch m := h.Holder(); {
	case c.quirks[h.ID].Power != "":
		return c.quirks[h.ID].Power
	case m == nil || m.Phase == sim.Held || m.Phase == sim.Stopped:
		return "off"
	default:
		return "on"
	}
}

// message is the latest event of level INFO or above, or "" if there is none.
func (c *call) message(h *sim.Host) string {
	switch m := h.Holder(); {
	case m == nil:
		return c.idleMessage(h)
	case m.Phase == sim.Held:
		return c.allocationOf(m).message
	case m.Phase == sim.Stopped:
		return "Powering off"
	case m.Phase == sim.Failed && c.failure(m) == "":
		return Deploying.String()
	case c.failure(m) != "":
		return markingFailed + " - " + c.failure(m)
	case c.status(h) == DiskErasing:
		return Deployed.String()
	default:
		return c.status(h).String()
	}
}

func (c *call) idleMessage(h *sim.Host) string {
	if c.released[h.ID] {
		return "Released"
	}
	return ""
}

// failure is why a machine is in a failed status now, or "" if it is not or no event says.
func (c *call) failure(m *sim.Machine) string {
	switch {
	case m.Phase == sim.Failed && c.quirks[m.ID].InstallLog != "":
		return "Installation failed (refer to the installation log for more information)."
	case m.Phase == sim.Failed && c.Version == V36:
		return ""
	case m.Phase == sim.Failed:
		return "Node operation 'Deploying' timed out after 30 minutes."
	case m.Phase == sim.DeleteFailed && c.allocationOf(m).Erase:
		return "Failed to erase disks."
	case m.Phase == sim.DeleteFailed:
		return "Power off timed out"
	default:
		return ""
	}
}

func owner(h *sim.Host) string {
	if m := h.Holder(); m != nil {
		return m.Owner
	}
	return ""
}
