package schedule

import (
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Inventory is what placement knows of the cloud: a fresh survey, or the snapshot
// of one. Its JSON form is stored in private state. Its methods return changed
// copies, and never change the inventory itself.
type Inventory struct {
	Zones Zones `json:"zones,omitempty"`
	// Unfit maps a Demand.Shape to the zones that can never serve it, and why.
	Unfit map[string]map[string]string `json:"unfit,omitempty"`

	ListsHosts bool        `json:"lists_hosts,omitempty"`
	Hosts      []HostClass `json:"hosts,omitempty"`
	// ImageLimits has, by Demand.Shape, the limits that rule out some of Hosts.
	ImageLimits map[string]cloud.ImageLimit `json:"image_limits,omitempty"`
	// BusyHosts says that a zone in which none of Hosts fits has no such host in use either.
	BusyHosts bool `json:"busy_hosts,omitempty"`
	// ReadFor has the needsKey of each demand that Hosts were read for. Without any, they were read for all.
	ReadFor []string `json:"read_for,omitempty"`
	// HostsReadAt is as in cloud.Survey.
	HostsReadAt time.Time `json:"-"`
	// PartlyRead lists the zones that may have free hosts which fit no demand, and which Hosts lacks.
	PartlyRead []string `json:"-"`
	// FreeStatus is the cloud's word for a free host. Only messages use it.
	FreeStatus string `json:"-"`

	// Loads counts the machines of any group or none, by zone.
	Loads map[string]int `json:"loads,omitempty"`
}

// HostClass is one host or, in a snapshot, several that differ only in name.
type HostClass struct {
	cloud.Host
	Count int `json:"count"`

	// unsurveyed stands for a host of which only the ID and zone are known. It is
	// taken to fit anything.
	unsurveyed bool
	// vacating says that the host will be free only once a removal has ended.
	vacating bool
}

// SurveyRequest asks for the zones, and how they suit the demands. It asks for no hosts.
func (g Group) SurveyRequest(demands []Demand) cloud.SurveyRequest {
	request := cloud.SurveyRequest{Census: g.LeastLoaded}
	asked := map[string]bool{}
	for _, demand := range demands {
		if !asked[demand.Shape] {
			asked[demand.Shape] = true
			request.Specs = append(request.Specs, demand.Spec)
		}
	}
	return request
}

// NewInventory reads the answer to a request. One that asks for hosts must ask for the busy ones that BusyHosts needs.
func NewInventory(request cloud.SurveyRequest, survey cloud.Survey) Inventory {
	inv := Inventory{
		Zones:       survey.Zones,
		ListsHosts:  survey.ListsHosts,
		BusyHosts:   len(request.Hosts) > 0 && survey.ListsHosts,
		HostsReadAt: survey.HostsReadAt,
		PartlyRead:  partlyRead(request, survey.Zones),
		FreeStatus:  survey.FreeStatus,
	}
	if inv.BusyHosts {
		inv.ReadFor = needsKeys(request.Specs)
	}
	for i, unfit := range survey.Unfit {
		if len(unfit) == 0 {
			continue
		}
		if inv.Unfit == nil {
			inv.Unfit = map[string]map[string]string{}
		}
		inv.Unfit[NewDemand(request.Specs[i]).Shape] = unfit
	}
	for i, limit := range survey.ImageLimits {
		if len(limit.Unable) == 0 {
			continue
		}
		if inv.ImageLimits == nil {
			inv.ImageLimits = map[string]cloud.ImageLimit{}
		}
		inv.ImageLimits[NewDemand(request.Specs[i]).Shape] = limit
	}
	for _, host := range survey.Hosts {
		inv.Hosts = append(inv.Hosts, HostClass{Host: host, Count: 1})
	}
	if request.Census {
		inv.Loads = map[string]int{}
		for _, zone := range survey.Census {
			inv.Loads[zone]++
		}
	}
	return inv
}

func partlyRead(request cloud.SurveyRequest, zones Zones) []string {
	if len(request.Hosts) == 0 {
		return nil
	}
	return cloud.Keep(zones.Names(), func(zone string) bool {
		return !slices.ContainsFunc(request.Hosts, func(selection cloud.HostSelection) bool {
			return len(selection.Specs) == 0 && (len(selection.Zones) == 0 || slices.Contains(selection.Zones, zone))
		})
	})
}

// needs lists what the demand asks of a host.
func (inv Inventory) needs(demand Demand) []cloud.Need {
	needs := demand.Spec.Needs()
	if limit, limited := inv.ImageLimits[demand.Shape]; limited {
		needs = append(needs, limit.Need())
	}
	return needs
}

// Clone returns an inventory that shares nothing with inv.
func (inv Inventory) Clone() Inventory {
	inv.Zones = slices.Clone(inv.Zones)
	inv.PartlyRead = slices.Clone(inv.PartlyRead)
	inv.ReadFor = slices.Clone(inv.ReadFor)
	inv.Loads = maps.Clone(inv.Loads)
	inv.Unfit = maps.Clone(inv.Unfit)
	for shape, zones := range inv.Unfit {
		inv.Unfit[shape] = maps.Clone(zones)
	}
	inv.ImageLimits = maps.Clone(inv.ImageLimits)
	for shape, limit := range inv.ImageLimits {
		limit.Unable = slices.Clone(limit.Unable)
		inv.ImageLimits[shape] = limit
	}
	inv.Hosts = slices.Clone(inv.Hosts)
	for i, class := range inv.Hosts {
		inv.Hosts[i].Tags = slices.Clone(class.Tags)
		inv.Hosts[i].Spaces = slices.Clone(class.Spaces)
	}
	return inv
}

// Freed returns the inventory with the hosts of the spots as free.
func (inv Inventory) Freed(spots []placement.Spot) Inventory {
	return inv.withFree(spots, false)
}

// Vacating is Freed for hosts whose machines are still being removed. A machine
// gets one of them only if its zone has no other host for it.
func (inv Inventory) Vacating(spots []placement.Spot) Inventory {
	return inv.withFree(spots, true)
}

func (inv Inventory) withFree(spots []placement.Spot, vacating bool) Inventory {
	if !inv.ListsHosts || len(spots) == 0 {
		return inv
	}
	inv.Hosts = slices.Clone(inv.Hosts)
	position := map[string]int{}
	for i, class := range inv.Hosts {
		position[class.ID] = i
	}
	for _, spot := range spots {
		i, surveyed := position[spot.Host]
		if !surveyed {
			i = len(inv.Hosts)
			position[spot.Host] = i
			host := cloud.Host{ID: spot.Host, Zone: spot.Zone}
			inv.Hosts = append(inv.Hosts, HostClass{Host: host, Count: 1, unsurveyed: true})
		}
		inv.Hosts[i].Busy = ""
		inv.Hosts[i].Group = ""
		inv.Hosts[i].vacating = vacating
	}
	return inv
}

// Reserving returns the inventory with the reserved hosts as busy.
func (inv Inventory) Reserving(reserved func(hostID string) bool) Inventory {
	inv.Hosts = slices.Clone(inv.Hosts)
	for i, class := range inv.Hosts {
		if class.Busy == "" && reserved(class.ID) {
			inv.Hosts[i].Busy = string(BeingAllocated)
		}
	}
	return inv
}

// Hold says why a host that the cloud shows as free is not. It completes "the host is ...".
type Hold string

// The holds.
const (
	BeingAllocated Hold = "being allocated"
	Needed         Hold = "needed"
)

// HeldBy is Reserving for hosts that are mapped to the name of their group, which a shortage then gives.
func (inv Inventory) HeldBy(groupOn map[string]string, hold Hold) Inventory {
	inv.Hosts = slices.Clone(inv.Hosts)
	for i, class := range inv.Hosts {
		if name, isHeld := groupOn[class.ID]; isHeld && class.Busy == "" {
			inv.Hosts[i].Busy = string(hold)
			inv.Hosts[i].Group = name
		}
	}
	return inv
}

// without returns the inventory with the banned hosts as busy for good.
func (inv Inventory) without(banned []string) Inventory {
	if len(banned) == 0 {
		return inv
	}
	isBanned := cloud.SetOf(banned)
	inv.Hosts = slices.Clone(inv.Hosts)
	for i, class := range inv.Hosts {
		if isBanned[class.ID] {
			inv.Hosts[i].Busy = "listed in taint_ids"
		}
	}
	return inv
}

// mostFreeHosts bounds what a count from damaged private state can cost. No group
// needs more hosts of one class.
const mostFreeHosts = 10_000

// free counts the free hosts of the class.
func (c HostClass) free() int {
	if c.Busy != "" {
		return 0
	}
	return min(c.Count, mostFreeHosts)
}
