package faulttest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// sequence is a cloud and all that happens on it.
type sequence struct {
	kind                 simtest.Kind
	bootTime, deleteTime time.Duration
	hosts                []host          // on MAAS; nil is three in each zone
	version              maasapi.Version // of MAAS
	site                 *site           // nil unless it is a serving sequence
	storage              *storage        // nil unless it is a stateful sequence
	steps                []step
}

type host struct {
	zone string
	big  bool
}

// step is one of edit, incident, pause, taint, refresh, plan, apply, destroy, outage or a scenario.
type step interface {
	run(*trial) error
}

// dice makes the random choices of one sequence.
type dice struct {
	*rand.Rand
	kind simtest.Kind
	// realTime leaves out whatever takes the product more than seconds to wait out.
	realTime bool
	site     *site
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func some[T any](d dice, percent int, choices ...T) (chosen []T) {
	for _, choice := range choices {
		if d.chance(percent) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

func generate(kind simtest.Kind, seed uint64, realTime bool) sequence {
	source := rand.NewPCG(seed, uint64(slices.Index(simtest.Kinds(), kind)))
	d := dice{Rand: rand.New(source), kind: kind, realTime: realTime}
	if isServing(seed) && !realTime {
		d.site = d.newSite()
	}
	s := sequence{kind: kind, bootTime: d.delay(), deleteTime: d.delay(), site: d.site}
	if seed%2 == 0 {
		s.version = maasapi.V37
	}
	c := config{size: 1 + d.IntN(5), image: "jammy", labels: map[string]string{}, triggers: map[string]string{}}
	if d.chance(50) {
		c.rolling = d.pace()
	}
	c.rebalance = d.chance(30)
	c.maxSkew = pick(d, 0, 0, 0, 1)
	c.floatingIP = kind == simtest.OpenStack && d.chance(30)
	c.rootVolume = kind == simtest.OpenStack && seed%3 == 0
	if d.chance(30) {
		c.triggers = map[string]string{"web-0": "0", "web-1": "0", "web-2": "0"}
	}
	if d.chance(20) {
		c.maxDestroy = new(d.IntN(3))
	}
	rounds := 3 + d.IntN(4)
	var serviceScenario step
	if d.site != nil {
		c.service = d.service()
		rounds = 2 + d.IntN(3) // Each takes more calls.
	}
	if d.site != nil && d.chance(50) {
		serviceScenario = d.serviceScenario()
		rounds = d.IntN(2)
	}
	for round := range rounds {
		if edits := d.IntN(4); edits > 0 || round == 0 {
			c = c.clone()
			for range edits {
				d.edit(&c)
			}
			s.steps = append(s.steps, edit{c})
		}
		if round > 0 && d.chance(15) {
			s.steps = append(s.steps, taint(d.IntN(60)))
		}
		s.steps = slices.Concat(s.steps, d.interlude(), d.command(round))
	}
	if realTime {
		return s
	}
	if serviceScenario != nil {
		s.steps = append(s.steps, serviceScenario)
		return s
	}
	if d.chance(20) {
		s.steps = append(s.steps, d.rollAmongStopped(c)...)
	}
	// The other sequences converge straight from what the faults left.
	switch n := d.IntN(100); {
	case n < 40:
		s.steps = append(s.steps, d.outage())
	case n < 65 && d.site == nil:
		s.steps = append(s.steps, d.scenario())
	}
	return s
}

// rollAmongStopped builds a group, stops some of it, and rolls it in place. Random
// steps seldom come so near to the floor.
func (d dice) rollAmongStopped(c config) []step {
	c = c.clone()
	c.members = nil
	c.size = 2 + d.IntN(3)
	c.image = otherImage[c.image]
	c.rolling = nil
	c.pinned = nil
	c.maxDestroy = nil
	steps := []step{incident{kind: cloudMended}, edit{c}, plan{}, apply{}}
	for n := range pick(d, d.IntN(c.size), c.size-1) {
		steps = append(steps, incident{kind: stopped, n: 1 + n})
	}
	c.image = otherImage[c.image]
	c.minHealthy = d.minHealthy()
	c.rolling = d.pace()
	c.rolling.Surge = false
	return append(steps, edit{c}, plan{}, apply{pick(d, conditions{}, d.conditions())})
}

func (d dice) minHealthy() *int {
	if d.chance(40) {
		return nil
	}
	return new(d.IntN(5))
}

func (d dice) delay() time.Duration {
	if d.realTime {
		return pick(d, 0, 100*time.Millisecond)
	}
	return pick(d, 0, 0, 100*time.Millisecond, 300*time.Millisecond, 3*time.Second)
}

// interlude is what happens while Terraform is not running.
func (d dice) interlude() (steps []step) {
	for range d.IntN(3) {
		steps = append(steps, d.incident())
	}
	if !d.realTime && d.chance(30) {
		steps = append(steps, pause(pick(d, 20*time.Second, 6*time.Minute, 2*time.Hour)))
	}
	return steps
}

func (d dice) command(round int) []step {
	switch n := d.IntN(100); {
	case round > 0 && n < 8:
		return []step{refresh{d.conditions()}}
	case round > 0 && n < 20:
		return []step{destroy{d.conditions()}}
	case n < 50:
		return slices.Concat([]step{d.plan()}, d.interlude(), []step{apply{d.conditions()}})
	default:
		return []step{d.plan(), apply{d.conditions()}}
	}
}

func (d dice) plan() plan {
	p := plan{noRefresh: d.chance(8)}
	if d.realTime || d.chance(25) {
		p.unknown = some(d, 25, keysInput, imageInput, specInput, blockInput,
			triggerInput, policyInput, evacuateInput, taintInput)
	}
	if d.chance(15) {
		p.conditions = d.conditions()
	}
	return p
}

func (d dice) key() string { return fmt.Sprintf("%s-%d", groupName, d.IntN(4)) }

var otherImage = map[string]string{"jammy": "noble", "noble": "jammy", sim.BrokenImage: "jammy"}

func (d dice) edit(c *config) {
	if c.image == sim.BrokenImage && d.chance(50) {
		c.image = pick(d, "jammy", "noble")
	}
	switch d.IntN(20) {
	case 0, 1, 2:
		c.size = d.IntN(7)
		c.members = nil
	case 3:
		c.members = d.members()
	case 4, 5:
		c.image = pick(d, otherImage[c.image], otherImage[c.image], sim.BrokenImage)
	case 6:
		c.big = !c.big
	case 7, 8:
		c.zones = pick(d, "", "", "z1", "z1,z2", "z2,z3", "^z1", "^z3")
	case 9, 10:
		for _, key := range []string{d.key(), d.key()} {
			c.triggers[key] = fmt.Sprint(d.IntN(3))
		}
	case 11:
		c.rolling = nil
		if d.chance(75) {
			c.rolling = d.pace()
		}
	case 12:
		c.rebalance = d.chance(80)
	case 13:
		c.pinned = some(d, 50, d.key())
		c.removeFirst = some(d, 50, d.key())
	case 14:
		c.maxSkew = d.IntN(3)
		c.leastLoaded = d.chance(30)
	case 15:
		c.labels = map[string]string{pick(d, "team", "tier"): pick(d, "a", "b")}
	case 16:
		c.minHealthy = d.minHealthy()
	case 17, 18:
		c.evacuate = pick(d, nil, []string{"z1"}, []string{"z2"}, []string{"z3"}, []string{"z1", "z3"})
	case 19:
		c.maxDestroy = pick(d, nil, new(0), new(1), new(2))
	}
	if d.kind == simtest.OpenStack && d.chance(15) {
		c.floatingIP = !c.floatingIP
	}
	if d.site != nil {
		d.editService(c)
	}
}

func (d dice) members() map[string]member {
	members := map[string]member{}
	for _, key := range some(d, 70, "web-0", "web-1", "web-2", "web-3", "db") {
		members[key] = member{zone: pick(d, "", "", "", "z1", "z2", "z3"), big: d.chance(25)}
	}
	return members
}

func (d dice) pace() *group.Pace {
	return &group.Pace{
		BatchSize: 1 + d.IntN(3), Surge: d.chance(60), Pause: d.delay(), MaxPerApply: pick(d, 0, 0, 0, 1, 2),
	}
}

func (d dice) incident() incident {
	kinds := []incidentKind{
		zoneFull, zoneFull, zoneLimited, zoneDisabled, bootsFail, bootsFail, quotaLow, readsLag, cloudMended, cloudMended,
		deleted, deleted, failed, stopped, revived, locked, takenByUser, takenInAccount,
		takenByNamesake, namesakeLaunched, strangerLaunched,
	}
	if !d.realTime {
		kinds = append(kinds, zoneHung, deletesFail, deletesFail)
	}
	if d.site != nil && d.chance(50) {
		kinds = serviceIncidents
	}
	return incident{kind: pick(d, kinds...), zone: pick(d, allZones...), n: 1 + d.IntN(4)}
}

func (d dice) conditions() conditions {
	w := conditions{seed: d.Uint64()}
	if d.chance(65) {
		w.percent = pick(d, 5, 15, 40)
		w.faults = some(d, 50, sim.Throttle, sim.Outage, sim.Drop, sim.LostReply, sim.LateError, sim.SlowLost, sim.Stall)
	}
	if d.realTime {
		w.most = 2
		w.faults = slices.DeleteFunc(w.faults, func(f sim.Fault) bool { return f == sim.Stall })
	} else if d.chance(12) {
		w.timeout = pick(d, 200*time.Millisecond, 2*time.Second, 40*time.Second)
	}
	for _, kind := range some(d, 14, interrupted, killed, blackout, interference, interference) {
		if kind != blackout || !d.realTime {
			w.events = append(w.events, d.event(kind))
		}
	}
	if d.site != nil && d.chance(30) {
		w.cut = d.cutAt(pick(d, stagesOn(d.kind)...))
	}
	if d.chance(30) {
		return d.damage(w)
	}
	return w
}

func (d dice) event(kind eventKind) event {
	e := event{kind: kind, write: d.IntN(7), later: pick(d, 0, 0, 0, 1, 2, 5),
		fault: pick(d, sim.None, sim.Drop, sim.LostReply, sim.SlowLost)}
	switch kind {
	case interference:
		e.incident = d.incident()
		e.fault = sim.None
	case blackout:
		e.lasts = pick(d, shortBlackout, longBlackout)
	}
	return e
}
