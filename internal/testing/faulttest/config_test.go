package faulttest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	groupName = "web"
	// bigCores is what a big machine asks for, and more than a plain one is given.
	bigCores = 4
)

var allZones = []string{"z1", "z2", "z3"}

// config is the arguments of the group under test.
type config struct {
	name    string // if not groupName
	size    int
	members map[string]member // if not nil, in place of size

	image      string
	big        bool
	zones      string // as in the constraint: "", "z1,z2" or "^z3"
	floatingIP bool
	rootVolume bool
	labels     map[string]string
	triggers   map[string]string

	rolling             *group.Pace
	rebalance           bool
	leastLoaded         bool
	maxSkew             int
	minHealthy          *int
	pinned, removeFirst []string
	evacuate            []string
	maxDestroy          *int
	taintIDs            []string
	service             service
	keeps               keeping
	existing            map[slot]string // never changed in place

	// respelt is the zone that the configuration calls newZoneName, if any. The other fields have its first name.
	respelt string
}

type member struct {
	zone string
	big  bool
}

// input is a set of arguments that may be unknown at plan.
type input string

const (
	keysInput     input = "keys"
	imageInput    input = "image"
	specInput     input = "constraints"
	blockInput    input = "cloud block"
	triggerInput  input = "triggers"
	policyInput   input = "policy"
	evacuateInput input = "evacuate"
	taintInput    input = "taint_ids"
	// keepingInput is keep_address, keep_host and each volume's existing. It comes only with policyInput.
	keepingInput input = "belongings"
)

func (c config) clone() config {
	c.members = maps.Clone(c.members)
	c.labels = maps.Clone(c.labels)
	c.triggers = maps.Clone(c.triggers)
	return c
}

func (c config) count() int {
	if c.members != nil {
		return len(c.members)
	}
	return c.size
}

// allows says whether the key may be built in the zone. The oracle relies on it,
// so it shares no code with the product.
func (c config) allows(key, zone string) bool {
	if pin := c.members[key].zone; pin != "" {
		return zone == pin
	}
	if excluded, ok := strings.CutPrefix(c.zones, "^"); ok {
		return zone != excluded
	}
	return c.zones == "" || strings.Contains(c.zones, zone)
}

func (c config) evacuates(zone string) bool { return slices.Contains(c.evacuate, zone) }

func (c config) taints(id string) bool { return slices.Contains(c.taintIDs, id) }

// spell returns the text with its zones as the configuration writes them.
func (c config) spell(text string) string {
	if c.respelt == "" {
		return text
	}
	return strings.ReplaceAll(text, c.respelt, newZoneName)
}

// namedZones lists the names that the configuration mentions, as it writes them.
func (c config) namedZones() (names []string) {
	mentions := fmt.Sprint(c.zones, c.evacuate, c.members)
	for _, zone := range allZones {
		if strings.Contains(mentions, zone) {
			names = append(names, c.spell(zone))
		}
	}
	return names
}

// mayLaunch says whether a new machine of the key may go to the zone.
func (c config) mayLaunch(key, zone string) bool { return c.allows(key, zone) && !c.evacuates(zone) }

// confined says that all the zones which the key may use are evacuated.
func (c config) confined(key string) bool {
	return !slices.ContainsFunc(allZones, func(zone string) bool { return c.mayLaunch(key, zone) })
}

// mustLeave says that the machine is in an evacuated zone, and has no reason to stay.
func (c config) mustLeave(m machine) bool {
	return c.evacuates(m.Zone) && !slices.Contains(c.pinned, m.key) && !c.confined(m.key)
}

// placementKeys lists the members' keys. For a sized group it has only "", which stands for any key.
func (c config) placementKeys() []string {
	if c.members == nil {
		return []string{""}
	}
	return slices.Collect(maps.Keys(c.members))
}

// floor is how many machines a roll must leave running. With checks or belongings, machines that are down
// use up the batch, but not those that an evacuation leaves behind, so the floor is then only known
// to be at least this.
func (c config) floor() int {
	floor := 1
	if c.minHealthy != nil {
		floor = *c.minHealthy
	} else if (c.service.isChecked() || c.keeps.keepsAny()) && c.rolling != nil && c.evacuate == nil {
		floor = max(1, c.count()-c.rolling.BatchSize)
	}
	return max(0, min(floor, c.count()-1))
}

func (c config) wantsBig(key string) bool { return c.big || c.members[key].big }

func constraintText(zones string, big bool) string {
	var terms []string
	if zones != "" {
		terms = append(terms, "zones="+zones)
	}
	if big {
		terms = append(terms, fmt.Sprint("cores=", bigCores))
	}
	return strings.Join(terms, " ")
}

// desired reads the arguments as the provider does, with some of them unknown.
func (c config) desired(on *simtest.Cloud, unknown ...input) group.Desired {
	d := group.Desired{
		Name: cmp.Or(c.name, groupName), Sized: c.members == nil, Size: c.size,
		Labels: c.labels, MaxAttempts: group.DefaultAttempts,
		Base: c.want(on, "", unknown), ByKey: map[string]group.MemberSpec{}, KeysUnknown: slices.Contains(unknown, keysInput),
		MaxSkew: c.maxSkew, LeastLoaded: c.leastLoaded, Rolling: c.rolling, Rebalance: c.rebalance,
		Pinned: cloud.SetOf(c.pinned), RemoveFirst: cloud.SetOf(c.removeFirst),
		MaxDestroy: c.maxDestroy, NamedZones: c.namedZones(),
	}
	keys := maps.Keys(c.members)
	if d.Sized {
		keys = maps.Keys(c.triggers)
	}
	for key := range keys {
		d.ByKey[key] = c.want(on, key, unknown)
	}
	if slices.Contains(unknown, policyInput) {
		d.PolicyUnknown = true
		d.Rebalance = true
		d.Rolling = new(group.DefaultPace())
		d.MaxSkew = 0
		d.LeastLoaded = false
		d.Pinned = nil
		d.RemoveFirst = nil
		d.MaxDestroy = nil
	}
	d.MinHealthy = c.minHealthy
	c.service.addTo(&d, on)
	c.addKeepingTo(&d, on, slices.Contains(unknown, keepingInput))
	d.EvacuateUnknown = slices.Contains(unknown, evacuateInput)
	if !d.EvacuateUnknown {
		for _, zone := range c.evacuate {
			d.Evacuate = append(d.Evacuate, c.spell(zone))
		}
	}
	d.TaintIDsUnknown = slices.Contains(unknown, taintInput)
	if !d.TaintIDsUnknown {
		d.TaintIDs = cloud.SetOf(c.taintIDs)
	}
	return d
}

func (c config) want(on *simtest.Cloud, key string, unknown []input) group.MemberSpec {
	spec := on.Spec("")
	own := c.members[key]
	spec.Constraints = constraints.Merge(layer(c.spell(c.zones), c.big).WithImage(c.image),
		layer(c.spell(own.zone), own.big))
	if settings := c.service.settings(on); settings != nil {
		spec.Settings = settings
	}
	if c.floatingIP {
		spec = simtest.WithFloatingIP(spec)
	}
	if c.rootVolume {
		spec = simtest.WithRootVolume(spec)
	}
	spec = c.keeps.applyTo(spec, on)
	specUnknown := slices.ContainsFunc(unknown, func(in input) bool {
		return in == imageInput || in == specInput || in == blockInput
	})
	if specUnknown {
		spec = cloud.Spec{}
	}
	w := group.NewMemberSpec(spec)
	w.SpecUnknown = specUnknown
	w.TriggerUnknown = slices.Contains(unknown, triggerInput)
	if value, ok := c.triggers[key]; ok && !w.TriggerUnknown {
		w.Trigger = group.HashTrigger(value)
	}
	return w
}

func layer(zones string, big bool) constraints.Layer {
	l, err := constraints.Parse(constraintText(zones, big))
	if err != nil {
		panic(err)
	}
	return l
}

func (c config) String() string {
	parts := []string{fmt.Sprint("size=", c.size), "image=" + c.image, cmp.Or(constraintText(c.zones, c.big), "anywhere")}
	if c.members != nil {
		parts[0] = fmt.Sprint("members=", c.members)
	}
	add := func(set bool, name string, value any) {
		if set {
			parts = append(parts, fmt.Sprintf("%s=%+v", name, value))
		}
	}
	add(c.name != "", "name", c.name)
	add(c.floatingIP, "floating_ip", true)
	add(c.rootVolume, "root_volume", true)
	add(len(c.labels) > 0, "labels", c.labels)
	add(len(c.triggers) > 0, "triggers", c.triggers)
	add(c.rolling != nil, "rolling", c.rolling)
	add(c.rebalance, "rebalance", true)
	add(c.leastLoaded, "least_loaded", true)
	add(c.maxSkew > 0, "max_skew", c.maxSkew)
	add(c.pinned != nil, "pinned", c.pinned)
	add(c.removeFirst != nil, "remove_first", c.removeFirst)
	add(c.evacuate != nil, "evacuate", c.evacuate)
	add(c.taintIDs != nil, "taint_ids", c.taintIDs)
	add(c.service.isChecked() || c.service.drain, "service", c.service)
	add(c.keeps.keepsAny() || c.keeps.publicIP, "keeps", c.keeps)
	add(c.existing != nil, "existing", c.existing)
	add(c.respelt != "", "respelt", c.respelt)
	if c.maxDestroy != nil {
		add(true, "max_destroy", *c.maxDestroy)
	}
	if c.minHealthy != nil {
		add(true, "min_healthy", *c.minHealthy)
	}
	return strings.Join(parts, " ")
}
