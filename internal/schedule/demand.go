// Package schedule finds places for a group's machines. It takes what each key
// demands and an inventory of the cloud, puts them to the solver in package
// placement, and gives back spots, or a reason for each zone where there is none.
// It does no I/O and reads no clock.
package schedule

import (
	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Demand is what one machine asks of its zone and its host.
type Demand struct {
	Spec  cloud.Spec // without its zones
	Zones constraints.Filter

	// Shape is equal for specs that the same zones and hosts can serve.
	Shape string
	// SpreadKey is equal for like machines, which are spread among themselves. It does not
	// follow from the Shape, nor the Shape from it.
	SpreadKey string
	// SpreadGroup is the name that the SpreadKey comes from, if it comes from one.
	SpreadGroup string
}

// NewDemand describes a machine built from spec, whose constraints may hold zones.
func NewDemand(spec cloud.Spec) Demand {
	zones := spec.Constraints.Zones
	spec.Constraints = spec.Constraints.WithoutZones()

	withoutUserData := spec
	withoutUserData.UserData = ""
	withoutUserData.HasPlaceholders = false
	hardware := spec.Constraints
	hardware.ImageID = ""
	return Demand{Spec: spec, Zones: zones, Shape: withoutUserData.Hash(), SpreadKey: hardware.String()}
}

// InSpreadGroup returns the demand of a machine that is spread among those of the named group, whatever
// their constraints. An empty name changes nothing.
func (d Demand) InSpreadGroup(name string) Demand {
	if name != "" {
		// No constraint has this key, so no name gives the key of machines that have no spread group.
		d.SpreadKey = "spread_group=" + name
		d.SpreadGroup = name
	}
	return d
}

// Group is all that scheduling needs to know of a group.
type Group struct {
	// Account and Name decide the order of zones that tie.
	Account, Name string
	DemandOf      func(key string) Demand

	MaxSkew     int // 0 is no limit
	MinZones    int
	ZoneWeights map[string]float64 // by the zone's name or ID
	LeastLoaded bool
	// Evacuate lists, by name or ID, the zones that take no new machine.
	Evacuate []string
	// KnownZones lists the zones that the cloud had when it last had all that the group names.
	KnownZones []string

	// Occupied counts the group's machines by zone.
	Occupied map[string]int
	// FailedHosts are used only after the other hosts that serve as well.
	FailedHosts []string
	// BannedHosts are never used.
	BannedHosts []string
	// Ties has, by key, those that hold.
	Ties map[string]Tie
}

func (g Group) seed() string { return g.Account + "\x00" + g.Name }

// InTieOrder returns the zones in the order in which the group first fills equal ones.
func (g Group) InTieOrder(zones []string) []string { return placement.HashOrder(g.seed(), zones) }
