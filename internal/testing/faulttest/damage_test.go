package faulttest

import (
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// An empty list is well formed, so one that stays wrong for long enough must in the end
// be believed. These bound how long the test keeps it up.
const (
	longestSpell = 5 * time.Second
	// mostEmptyInARow is for one request, outside a spell.
	mostEmptyInARow = 2
)

// damage adds damaged replies to the conditions: on single calls, or in a spell.
func (d dice) damage(c conditions) conditions {
	if d.chance(50) {
		c.percent = pick(d, 5, 15, 40)
		c.faults = append(c.faults, some(d, 30, sim.SpoiltReplies()...)...)
		c.faults = append(c.faults, pick(d, sim.SpoiltReplies()...))
		return c
	}
	e := d.event(spell)
	e.fault = pick(d, sim.Empty, sim.Empty, sim.Empty, sim.Blank)
	e.lasts = pick(d, time.Second, longestSpell)
	if d.chance(30) {
		// The first listing of a command is the one that must show the strays.
		e.write = 0
		e.later = 0
	}
	c.events = append(c.events, e)
	return c
}

// emptiness is what wrongly empty lists have done to one command.
type emptiness struct {
	inARow map[string]int // by the request's text

	// known has the IDs that the state held when the command began.
	known []string
	// sawGroup says that a listing of the group was answered truly.
	sawGroup bool
	// emptied says that one was emptied before that, and witnesses has the serials of the
	// known machines whose absence gave the first of them away.
	emptied   bool
	witnesses []int
}

// allows says whether the call may be answered with one more empty list.
func (e *emptiness) allows(call sim.Call) bool { return e.inARow[call.Text] < mostEmptyInARow }

// note is called for every call, with its fault.
func (e *emptiness) note(w *world, call sim.Call, fault sim.Fault) {
	isFirstListing := !e.sawGroup && listsGroup(w.Kind, call)
	switch fault {
	case sim.None:
		delete(e.inARow, call.Text)
		e.sawGroup = e.sawGroup || isFirstListing
	case sim.Empty:
		e.inARow[call.Text]++
		if isFirstListing && !e.emptied {
			e.emptied = true
			e.witnesses = e.findWitnesses(w)
		}
	}
}

func (e *emptiness) findWitnesses(w *world) (serials []int) {
	for _, m := range w.launches() {
		mayLag := w.EC2 != nil && time.Since(m.Launched) <= group.LagWindow
		if slices.Contains(e.known, m.ID) && !m.foreign && !m.leaving() && !mayLag {
			serials = append(serials, m.Serial)
		}
	}
	return serials
}

// blinding is how far a command was misled by empty listings that nothing could show to be wrong.
type blinding int

const (
	notBlinded blinding = iota
	blindedAtFirst
	blindedThroughout
)

// blinding judges a command that has ended. A witness that the test took away meanwhile does not count.
func (e *emptiness) blinding(w *world) blinding {
	if !e.emptied {
		return notBlinded
	}
	launches := w.launches()
	testifies := func(serial int) bool { return !launches[serial-1].harmed && !launches[serial-1].foreign }
	switch {
	case slices.ContainsFunc(e.witnesses, testifies):
		return notBlinded
	case e.sawGroup:
		return blindedAtFirst
	default:
		return blindedThroughout
	}
}

// listsGroup says whether the call asks for all the machines of a group.
func listsGroup(kind simtest.Kind, call sim.Call) bool {
	if call.Op != sim.Read {
		return false
	}
	switch kind {
	case simtest.MAAS:
		return strings.Contains(call.Text, "agent_name=zoned") && strings.Contains(call.Text, "owner=")
	case simtest.OpenStack:
		return strings.Contains(call.Text, "tags=zoned-group-")
	default:
		return strings.Contains(call.Text, "Name=tag%3Azoned%3Agroup&")
	}
}

// excuseUnlisted lets the step pass over the lost machines, as it may those that EC2 does
// not yet show. It returns how many there are.
func (o *oracle) excuseUnlisted() (count int) {
	for _, m := range o.own() {
		isOverlooked := m.Serial <= len(o.before) && o.lost[m.Serial] && o.hidden[m.Serial] == inPlainSight
		if isOverlooked {
			o.hidden[m.Serial] = byEmptyListing
			count++
		}
	}
	return count
}
