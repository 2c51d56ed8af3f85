package group

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// MaxMachines is the most machines in a group. Terraform holds a group as one value,
// which it reads, compares and writes whole at every step.
const MaxMachines = 10_000

// DefaultAttempts is how many boots a machine gets in one apply, unless the user says.
const DefaultAttempts = 3

// Desired is a group as configured.
//
// While an input is unknown it holds the value that puts the most machines at
// stake, and a flag says so. A desired group with such a flag can be planned,
// but not applied.
type Desired struct {
	Name string

	// Sized says that the group has Size numbered members. Otherwise they are the
	// keys of ByKey.
	Sized bool
	Size  int
	// Base is the spec of a key that ByKey lacks.
	Base  MemberSpec
	ByKey map[string]MemberSpec

	// NamedZones lists every zone name that the configuration mentions.
	NamedZones []string
	// ZoneAliases lists those of NamedZones that may be a second name of a zone,
	// which only the cloud can resolve.
	ZoneAliases []string
	Labels      cloud.Labels
	// Placeholders says that those in the values of Labels are filled in.
	Placeholders bool
	// Settings is the group's block for its cloud, for Driver.Delete. It may be nil.
	Settings cloud.Settings
	// Ignored names the arguments that bear on what is built, and whose written values
	// ignore_changes hides.
	Ignored []string

	MaxSkew     int // 0 is no limit
	MinZones    int
	ZoneWeights map[string]float64
	LeastLoaded bool
	MaxAttempts int
	// LongestBoot, if it is above the cloud's own limit, is how long a first boot
	// may take before it counts as hung.
	LongestBoot time.Duration
	// LongestQueue, unless it is zero, is how long the cloud may take to find a host for a machine.
	LongestQueue time.Duration

	HealthCheck *HealthCheck // nil if there is none
	Drain       *Drain       // nil if there is none

	// Volumes and KeepAddress are in every member's Spec too, for the driver.
	Volumes     []DataVolume
	KeepAddress bool
	// BelongingsUnknown says that what belongs to the keys is not known yet. PolicyUnknown is then set too.
	// NetworkUnknown says the same of whatever decides the networks, and so whether an address can be kept.
	BelongingsUnknown, NetworkUnknown bool

	Rolling     *Pace // nil leaves outdated machines alone
	MinHealthy  *int  // nil if it is not set
	Rebalance   bool
	Evacuate    []string        // zones, by name or ID
	RemoveFirst map[string]bool // keys
	Pinned      map[string]bool // keys
	MaxDestroy  *int            // nil is no limit
	// TaintIDs has the machines to rebuild. Where the cloud lists hosts, theirs are not used again.
	TaintIDs map[string]bool
	// Adopt maps keys to the IDs of machines that exist. An entry that is not known yet is left out.
	Adopt map[string]string

	KeysUnknown, PolicyUnknown, EvacuateUnknown, TaintIDsUnknown bool
}

// Pace says how fast machines are replaced.
type Pace struct {
	BatchSize   int
	Surge       bool
	Pause       time.Duration
	MaxPerApply int // 0 is no limit
}

// DefaultPace replaces one machine at a time, building before removing.
func DefaultPace() Pace { return Pace{BatchSize: 1, Surge: true} }

// Pace returns the pace of rolls, moves and evacuations. Keys that have belongings are never surged.
func (d Desired) Pace() Pace {
	pace := DefaultPace()
	if d.Rolling != nil {
		pace = *d.Rolling
	}
	pace.Surge = pace.Surge && !d.KeepsBelongings()
	return pace
}

// SpecOf returns what the member of that key should be.
func (d Desired) SpecOf(key string) MemberSpec {
	if spec, ok := d.ByKey[key]; ok {
		return spec
	}
	return d.Base
}

// DistinctSpecs lists the known specs of the keys, one for each hash, in the order
// of the hashes. For a sized group with no keys it lists Base, so that the spec is
// checked while the group is empty. With members, Base alone may be incomplete.
func (d Desired) DistinctSpecs(keys []string) []MemberSpec {
	if len(keys) == 0 && d.Sized && !d.Base.SpecUnknown {
		return []MemberSpec{d.Base}
	}
	keyByHash := map[string]string{}
	for _, key := range keys {
		if spec := d.SpecOf(key); !spec.SpecUnknown {
			keyByHash[spec.Hash] = key
		}
	}
	specs := make([]MemberSpec, 0, len(keyByHash))
	for _, hash := range placement.SortedKeys(keyByHash) {
		specs = append(specs, d.SpecOf(keyByHash[hash]))
	}
	return specs
}

// HasUnknownPolicy reports whether any argument that says which machines go is unknown.
func (d Desired) HasUnknownPolicy() bool {
	return d.PolicyUnknown || d.EvacuateUnknown || d.TaintIDsUnknown
}

// IsPinned reports whether the key is pinned.
func (d Desired) IsPinned(key string) bool { return d.Pinned[key] }

// Taints reports whether the user has listed the machine as bad.
func (d Desired) Taints(machine Record) bool { return d.TaintIDs[machine.ID] }

// Evacuates reports whether the zone is to be emptied.
func (d Desired) Evacuates(zone string, zones schedule.Zones) bool {
	return zones.Among(d.Evacuate, zone)
}

// GivesUp reports whether the user has asked to be rid of the machine, whatever state it is in.
func (d Desired) GivesUp(machine Record, zones schedule.Zones) bool {
	return d.Taints(machine) || d.Evacuates(machine.Zone, zones)
}

// ForScheduling describes the group, in the given state, to package schedule.
func (d Desired) ForScheduling(s State) schedule.Group {
	return schedule.Group{
		Account:     s.Account,
		Name:        d.Name,
		DemandOf:    func(key string) schedule.Demand { return d.SpecOf(key).Demand },
		MaxSkew:     d.MaxSkew,
		MinZones:    d.MinZones,
		ZoneWeights: d.ZoneWeights,
		LeastLoaded: d.LeastLoaded,
		Evacuate:    d.Evacuate,
		KnownZones:  s.knownZones(),
		Occupied:    s.ZoneCounts(),
		FailedHosts: s.FailedHosts,
		BannedHosts: slices.Collect(maps.Keys(d.TaintIDs)),
		Ties:        s.ties(d),
	}
}

// DistinctDemands lists the known demands of the keys, once for all that may use the same hosts in the
// same zones. Like DistinctSpecs, it has that of Base for a sized group with no keys.
func (d Desired) DistinctDemands(keys []string) []schedule.Demand {
	if len(keys) == 0 && d.Sized && !d.Base.SpecUnknown {
		return []schedule.Demand{d.Base.Demand}
	}
	var demands []schedule.Demand
	isListed := map[[2]string]bool{}
	for _, key := range keys {
		spec := d.SpecOf(key)
		likeness := [2]string{spec.Shape, spec.Zones.String()}
		if !spec.SpecUnknown && !isListed[likeness] {
			isListed[likeness] = true
			demands = append(demands, spec.Demand)
		}
	}
	return demands
}

// MemberSpec is what one member should be.
type MemberSpec struct {
	schedule.Demand
	Hash    string // of Spec
	Trigger string // see HashTrigger; empty if it has none

	SpecUnknown, TriggerUnknown bool
	// OnlyWidens says that what is unknown of the spec is in no hash, and can only allow
	// more zones or subnets than the known part does.
	OnlyWidens bool
}

// NewMemberSpec describes a member built from spec, whose constraints may hold zones.
func NewMemberSpec(spec cloud.Spec) MemberSpec {
	demand := schedule.NewDemand(spec)
	return MemberSpec{Demand: demand, Hash: demand.Spec.Hash()}
}

// HashTrigger returns the form in which a trigger's value is stored. It must
// never change, or every machine that has a trigger would be rebuilt.
func HashTrigger(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:4])
}

// triggers reports whether the machine answers to another value than the wanted
// one. A trigger that is added or removed asks for nothing.
func (ms MemberSpec) triggers(machine Record) bool {
	return machine.Trigger != "" && ms.Trigger != "" && machine.Trigger != ms.Trigger
}

// outdates reports whether the machine differs from one that would be built now.
func (ms MemberSpec) outdates(machine Record, zones schedule.Zones) bool {
	otherSpec := machine.SpecHash != "" && machine.SpecHash != ms.Hash
	otherSubnet := machine.Subnet != "" && !ms.Spec.AllowsSubnet(machine.Subnet)
	return otherSpec || otherSubnet || ms.excludesZoneOf(machine, zones)
}

// isSureToAllow reports whether a spec that is not wholly known cannot outdate the machine.
func (ms MemberSpec) isSureToAllow(machine Record, zones schedule.Zones) bool {
	return ms.OnlyWidens && ms.permitsZoneOf(machine, zones) && !ms.outdates(machine, zones)
}

func (ms MemberSpec) excludesZoneOf(machine Record, zones schedule.Zones) bool {
	return !ms.permitsZoneOf(machine, zones) && !ms.mayIncludeByOldName(machine, zones)
}

func (ms MemberSpec) permitsZoneOf(machine Record, zones schedule.Zones) bool {
	return machine.Zone == "" || zones.Permits(ms.Zones, machine.Zone)
}

// accepts reports whether an existing machine can serve in place of a new one.
func (ms MemberSpec) accepts(machine Record, zones schedule.Zones) bool {
	return ms.permitsZoneOf(machine, zones) && !ms.outdates(machine, zones) && !ms.triggers(machine)
}
