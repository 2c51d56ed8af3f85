package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Layout states a group's wants and the cloud's facts in the solver's terms.
type Layout struct {
	desired Desired
	facts   Facts
	problem placement.Problem
	// first[i] is the index in problem.Hosts of the first host of facts.Hosts[i].
	first    []int
	occupied map[string]int
	fits     map[string]fit
	classes  map[string]*placement.Class
}

// fit is how the hosts suit one shape.
type fit struct {
	free    []int          // indexes into problem.Hosts
	freeIn  map[string]int // by zone
	totalIn map[string]int // busy ones too
	// shortage explains each zone with no free host that fits, and others has the
	// near misses of the rest.
	shortage, others map[string]string
}

// NewLayout prepares placement for one group under one set of facts.
func NewLayout(d Desired, s State, f Facts) *Layout {
	l := &Layout{
		desired: d, facts: f, occupied: s.ZoneCounts(),
		fits: map[string]fit{}, classes: map[string]*placement.Class{},
		problem: placement.Problem{ListsHosts: f.ListsHosts, MaxSkew: d.MaxSkew, Seed: s.Account + "\x00" + d.Name},
	}
	for _, z := range f.Zones {
		zone := placement.Zone{Name: z.Name, Weight: cmp.Or(d.ZoneWeights[z.Name], d.ZoneWeights[z.ID])}
		if d.LeastLoaded {
			zone.Load = f.Loads[z.Name]
		}
		l.problem.Zones = append(l.problem.Zones, zone)
	}
	for i, h := range f.Hosts {
		l.first = append(l.first, len(l.problem.Hosts))
		for n := range h.free() {
			l.problem.Hosts = append(l.problem.Hosts, placement.Host{
				ID:   cmp.Or(h.ID, strconv.Itoa(i)+"#"+strconv.Itoa(n)),
				Zone: h.Zone, Size: h.Cores*1024 + h.MemMiB, // A core weighs as much as a GiB, as in MAAS.
				Failed: slices.Contains(s.FailedHosts, h.ID),
			})
		}
	}
	return l
}

func (h Hosts) free() int {
	if h.Busy != "" {
		return 0
	}
	return min(h.Count, MaxMachines)
}

func (l *Layout) fit(w Want) fit {
	if f, ok := l.fits[w.Kind]; ok {
		return f
	}
	f := fit{freeIn: map[string]int{}, totalIn: map[string]int{}, shortage: map[string]string{}, others: map[string]string{}}
	needs := w.Spec.Needs()
	for i, h := range l.facts.Hosts {
		if h.vacated || h.Meets(needs) {
			f.totalIn[h.Zone] += h.Count
			f.freeIn[h.Zone] += h.free()
			for n := range h.free() {
				f.free = append(f.free, l.first[i]+n)
			}
		}
	}
	for _, z := range l.facts.Zones {
		if l.facts.ListsHosts && f.freeIn[z.Name] == 0 {
			f.shortage[z.Name] = shortage(z.Name, l.facts.Hosts, needs)
		} else {
			f.others[z.Name] = nearMisses(z.Name, l.facts.Hosts, needs)
		}
	}
	l.fits[w.Kind] = f
	return f
}

// never says why the zone could not take the want however much room it had, or is empty.
func (l *Layout) never(w Want, z cloud.Zone) string {
	if reason := cmp.Or(refusal(w.Zones, z), l.facts.Unfit[w.Shape][z.Name]); reason != "" {
		return reason
	}
	// Without the busy hosts, a machine of ours is the only sign that some fit.
	if f := l.fit(w); f.totalIn[z.Name] == 0 && (l.facts.BusyHosts || l.occupied[z.Name] == 0) {
		return f.shortage[z.Name]
	}
	return ""
}

// Verdict is how one zone suits a want.
type Verdict struct {
	Zone cloud.Zone
	// Reason says why the zone is not eligible, whatever is free in it. It is empty if it is.
	Reason string
	// Free and Total count the hosts that fit, where the cloud lists hosts.
	Free, Total int
}

// Verdicts judges every zone for the want.
func (l *Layout) Verdicts(w Want) []Verdict {
	verdicts := make([]Verdict, len(l.facts.Zones))
	f := l.fit(w)
	for i, z := range l.facts.Zones {
		verdicts[i] = Verdict{z, cmp.Or(l.never(w, z), z.Unavailable), f.freeIn[z.Name], f.totalIn[z.Name]}
	}
	return verdicts
}

// class returns the want's class, with more zones closed and hosts left out.
func (l *Layout) class(w Want, closed map[string]string, shunned map[string]bool) *placement.Class {
	key := fmt.Sprintf("%s %q %v %d", w.Shape, w.Zones, closed, len(shunned))
	if c, ok := l.classes[key]; ok {
		return c
	}
	f := l.fit(w)
	c := &placement.Class{Kind: w.Kind, Zones: map[string]placement.Access{}, Hosts: f.free}
	if len(shunned) > 0 {
		c.Hosts = slices.DeleteFunc(slices.Clone(f.free), func(i int) bool { return shunned[l.problem.Hosts[i].ID] })
	}
	for _, z := range l.facts.Zones {
		never := l.never(w, z)
		c.Zones[z.Name] = placement.Access{
			Closed:   cmp.Or(never, z.Unavailable, closed[z.Name]),
			Shortage: f.shortage[z.Name],
			Counts:   never == "" || named(w.Zones.Include, z) && !named(w.Zones.Exclude, z),
		}
	}
	l.classes[key] = c
	return c
}

// Order asks for a place for one key.
type Order struct {
	Key string
	// Closed maps the zones that it may not use to the reason.
	Closed map[string]string
	// Avoid lists zones that it uses only if it would otherwise go unplaced.
	Avoid []string
}

// Place solves for the orders, given the zone of each key that stays. Shunned
// hosts, like avoided zones, are a last resort.
func (l *Layout) Place(staying map[string]string, orders []Order, shunned map[string]bool) placement.Result {
	existing := l.placed(staying)
	solve := func(fussy func(key string) bool) placement.Result {
		machines := make([]placement.Machine, len(orders))
		for i, o := range orders {
			closed, without := o.Closed, map[string]bool(nil)
			if fussy(o.Key) {
				closed, without = o.avoiding(), shunned
			}
			machines[i] = placement.Machine{Key: o.Key, Class: l.class(l.desired.Want(o.Key), closed, without)}
		}
		return placement.Assign(l.problem, existing, machines)
	}

	strict := solve(func(string) bool { return true })
	avoids := len(shunned) > 0 || slices.ContainsFunc(orders, func(o Order) bool { return len(o.Avoid) > 0 })
	if len(strict.Unplaced) == 0 || !avoids {
		return strict
	}
	if eased := solve(func(key string) bool { return strict.Unplaced[key] == nil }); len(eased.Unplaced) == 0 {
		return eased
	}
	return solve(func(string) bool { return false })
}

func (o Order) avoiding() map[string]string {
	if len(o.Avoid) == 0 {
		return o.Closed
	}
	closed := map[string]string{}
	for _, zone := range o.Avoid {
		closed[zone] = "avoided"
	}
	maps.Copy(closed, o.Closed)
	return closed
}

func (l *Layout) placed(zoneByKey map[string]string) []placement.Placed {
	placed := make([]placement.Placed, 0, len(zoneByKey))
	for key, zone := range zoneByKey {
		placed = append(placed, placement.Placed{Key: key, Kind: l.desired.Want(key).Kind, Zone: zone})
	}
	return placed
}
