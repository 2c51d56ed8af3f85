package group

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// MaxMachines is the most machines in a group. Terraform's time to plan grows
// faster than the group does.
const MaxMachines = 1000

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
	// Base is what a key that ByKey lacks should be.
	Base  Want
	ByKey map[string]Want

	// NamedZones lists every zone name that the configuration mentions.
	NamedZones []string
	// ZoneAliases lists those of NamedZones that may be a second name of a zone,
	// which only the cloud can resolve.
	ZoneAliases []string
	Labels      cloud.Labels
	// Settings is the group's block for its cloud, for Driver.Delete. It may be nil.
	Settings cloud.Settings

	MaxSkew     int // 0 is no limit
	MinZones    int
	ZoneWeights map[string]float64
	LeastLoaded bool
	MaxAttempts int

	Rolling     *Pace // nil leaves outdated machines alone
	Rebalance   bool
	RemoveFirst []string
	Pinned      []string

	KeysUnknown, PolicyUnknown bool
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

// Pace returns the pace of rolls and moves.
func (d Desired) Pace() Pace {
	if d.Rolling == nil {
		return DefaultPace()
	}
	return *d.Rolling
}

// Want is what one member should be.
type Want struct {
	Spec  cloud.Spec
	Zones constraints.Filter

	Hash string // of Spec
	// Shape is equal for specs that the same zones and hosts can serve.
	Shape string
	// Kind is equal for like machines, which are spread among themselves.
	Kind    string
	Trigger string // see HashTrigger; empty if it has none

	SpecUnknown, TriggerUnknown bool
}

// NewWant describes a member built from spec, whose constraints may hold zones.
func NewWant(spec cloud.Spec) Want {
	w := Want{Zones: spec.Constraints.Zones}
	spec.Constraints = spec.Constraints.WithoutZones()
	w.Spec, w.Hash = spec, spec.Hash()
	spec.UserData = ""
	w.Shape = spec.Hash()
	spec.Constraints.ImageID = ""
	w.Kind = spec.Constraints.String()
	return w
}

// HashTrigger returns the form in which a trigger's value is stored. It must
// never change, or every machine that has a trigger would be rebuilt.
func HashTrigger(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:4])
}

// Want returns what the member of that key should be.
func (d Desired) Want(key string) Want {
	if w, ok := d.ByKey[key]; ok {
		return w
	}
	return d.Base
}

// Wants lists the known wants of the keys, one per distinct spec hash, by hash.
// With no keys, a sized group lists Base, so that it is checked while still empty.
// Members may each complete Base, so it proves nothing about them.
func (d Desired) Wants(keys []string) []Want {
	byHash := map[string]Want{}
	for _, key := range keys {
		if w := d.Want(key); !w.SpecUnknown {
			byHash[w.Hash] = w
		}
	}
	if len(keys) == 0 && d.Sized && !d.Base.SpecUnknown {
		byHash[d.Base.Hash] = d.Base
	}
	wants := make([]Want, 0, len(byHash))
	for _, hash := range SortedKeys(byHash) {
		wants = append(wants, byHash[hash])
	}
	return wants
}

func (d Desired) pinned(key string) bool { return slices.Contains(d.Pinned, key) }

// triggered reports whether the machine answers to another value than the wanted
// one. A trigger that is added or removed asks for nothing.
func (w Want) triggered(r Record) bool {
	return r.Trigger != "" && w.Trigger != "" && r.Trigger != w.Trigger
}

// outdates reports whether the machine differs from one that would be built now.
func (w Want) outdates(r Record, zones Zones) bool {
	return r.Spec != "" && r.Spec != w.Hash ||
		r.Zone != "" && !zones.permits(w.Zones, r.Zone) ||
		r.Subnet != "" && !w.Spec.AllowsSubnet(r.Subnet)
}

// Accepts reports whether an existing machine can serve in place of a new one.
func (w Want) Accepts(r Record, zones Zones) bool {
	return !w.outdates(r, zones) && !w.triggered(r)
}
