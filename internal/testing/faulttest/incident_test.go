package faulttest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// namesakeID is the ID of someone else's group, which has the name and keys of ours.
const namesakeID = "feedfacefeedface"

type incidentKind string

const (
	zoneFull     incidentKind = "zone full"
	zoneLimited  incidentKind = "zone limited"
	zoneDisabled incidentKind = "zone disabled"
	zoneHung     incidentKind = "zone hung"
	bootsFail    incidentKind = "boots fail"
	quotaLow     incidentKind = "quota low"
	readsLag     incidentKind = "reads lag"
	cloudMended  incidentKind = "cloud mended"

	// These happen to one of the group's machines.
	deleted         incidentKind = "deleted"
	failed          incidentKind = "failed"
	stopped         incidentKind = "stopped"
	revived         incidentKind = "revived"
	locked          incidentKind = "locked"
	deletesFail     incidentKind = "deletes fail"
	takenByUser     incidentKind = "taken by another user"
	takenInAccount  incidentKind = "taken in the account"
	takenByNamesake incidentKind = "taken by a namesake"

	namesakeLaunched incidentKind = "namesake launched"
	strangerLaunched incidentKind = "stranger launched"
)

// incident is something that happens to the cloud. n is how much, or picks the machine.
type incident struct {
	kind incidentKind
	zone string
	n    int
}

func (m incident) String() string { return fmt.Sprintf("%s (%s, %d)", m.kind, m.zone, m.n) }

func (m incident) run(t *trial) error {
	switch m.kind {
	case namesakeLaunched:
		return t.launchForeign(m, groupName)
	case strangerLaunched:
		return t.launchForeign(m, groupName+"2")
	default:
		t.strike(m)
		return nil
	}
}

// strike carries out an incident that needs no call of the API.
func (w *world) strike(m incident) {
	w.tally.add("incident: "+string(m.kind), 1)
	w.Do(func(fleet *sim.World) {
		switch zone := fleet.Zone(w.nameOf(m.zone)); m.kind {
		case zoneFull:
			zone.Full = true
		case zoneLimited:
			zone.Limit = m.n
		case zoneDisabled:
			zone.Disabled = true
		case zoneHung:
			zone.Hung = true
		case bootsFail:
			zone.FailBoots = m.n
		case quotaLow:
			fleet.Quota = m.n + 1
		case readsLag:
			fleet.LagReads = m.n
		case cloudMended:
			w.noteStuck(fleet)
			mend(fleet)
			w.mendService(fleet)
			w.mendBelongings(fleet)
		case volumesFull, volumeDeleted, volumeDetached, volumeTaken, addressDeleted:
			w.strikeBelongings(fleet, m)
		default:
			if slices.Contains(serviceIncidents, m.kind) {
				w.strikeService(fleet, m)
			} else {
				w.strikeMachine(fleet, m)
			}
		}
		w.watch(fleet)
	})
	w.setOctaviaPolicy()
	if m.kind == cloudMended {
		for _, zone := range allZones {
			w.MendZone(w.nameOf(zone))
		}
	}
	if w.Nova != nil && (m.kind == quotaLow || m.kind == cloudMended) {
		w.Nova.Configure(func(s *novaapi.Settings) {
			s.FloatingIPQuota = 200
			if m.kind == quotaLow {
				s.FloatingIPQuota = m.n
			}
		})
	}
}

// bootLimits is a minute less than the product waits for a boot in a hung zone. On
// OpenStack that is its wait for a host, which such a zone never finds.
var bootLimits = map[simtest.Kind]time.Duration{
	simtest.MAAS:      89 * time.Minute,
	simtest.OpenStack: 4 * time.Minute,
	simtest.AWS:       19 * time.Minute,
}

// noteStuck counts as harmed the machines that a hung zone has kept from booting for
// so long that the product is meant to give up on them. It also gives up, halfway
// through an apply, on one that an earlier apply left, if another zone has done better.
func (w *world) noteStuck(fleet *sim.World) {
	for _, m := range fleet.Machines {
		if m.Phase != sim.Booting || !fleet.Zone(m.Zone).Hung {
			continue
		}
		overdue := time.Since(m.Launched) > bootLimits[w.Kind]
		awaitedTwice := m.Launched.Before(w.command.began) && !time.Now().Before(w.command.halfway)
		overtaken := slices.ContainsFunc(fleet.Machines, func(other *sim.Machine) bool {
			return other.Ran && other.Zone != m.Zone
		})
		if overdue || (awaitedTwice && overtaken) {
			w.harmed[m.Serial] = true
		}
	}
}

func mend(fleet *sim.World) {
	fleet.Quota = 0
	fleet.LagReads = 0
	for _, zone := range fleet.Zones {
		*zone = sim.Zone{Name: zone.Name}
	}
	for _, m := range fleet.Machines {
		m.Locked = false
		m.FailDeletes = 0
	}
}

// reusers has the agent names under which a repaired MAAS host is deployed again.
var reusers = []string{"", "juju-model", ""}

func (w *world) strikeMachine(fleet *sim.World, what incident) {
	own := slices.DeleteFunc(slices.Clone(fleet.Machines), func(m *sim.Machine) bool {
		_, foreign := w.foreign[m.Serial]
		return foreign || m.Phase == sim.Gone
	})
	if len(own) == 0 {
		return
	}
	m := own[(len(own)*4-what.n)%len(own)]
	w.disturbances++
	w.log("  %s: %s (launch %d, %s)", what.kind, m.ID, m.Serial, m.Phase)
	switch running := m.Phase == sim.Running; {
	case what.kind == deleted:
		m.Phase = sim.Gone
		w.harmed[m.Serial] = true
	case what.kind == failed && running:
		m.Phase = sim.Failed
		w.harmed[m.Serial] = true
	case what.kind == stopped && running:
		m.Phase = sim.Stopped
		w.halted[m.Serial] = true
	case what.kind == revived && (m.Phase == sim.Stopped || (m.Phase == sim.Failed && m.Ran && w.EC2 == nil)):
		m.Phase = sim.Running
	case what.kind == locked && running:
		m.Locked = true
	case what.kind == hostDown && running:
		m.HostIsDown = true
	case what.kind == sickened && running:
		m.Ailment = sim.Ailment{Sickness: sim.ServiceDown}
	case what.kind == deregistered:
		w.deregister(fleet, m)
	case what.kind == deletesFail:
		m.FailDeletes = what.n
	case what.kind == takenInAccount && w.MAAS != nil && what.n <= len(reusers) && running:
		// The host is repaired and put to other use, with our annotations still on it.
		w.harmed[m.Serial] = true
		w.disown(w.MAAS.Reuse(fleet, fleet.Host(m.ID), reusers[what.n-1]))
	case what.kind == takenByUser || what.kind == takenInAccount || what.kind == takenByNamesake:
		w.take(fleet, m, what.kind)
	}
}

// take gives a machine to someone else. On MAAS its host is released and allocated
// again, under the same ID. Elsewhere its marks are changed.
func (w *world) take(fleet *sim.World, m *sim.Machine, by incidentKind) {
	meta := map[string]string{}
	marks := markNames[w.Kind]
	if by == takenByNamesake && m.Meta[marks.id] != "" {
		meta = maps.Clone(m.Meta)
		meta[marks.id] = namesakeID
	}
	switch {
	case w.MAAS != nil:
		m.Phase = sim.Gone
		w.harmed[m.Serial] = true
		m = fleet.Add(sim.Machine{Owner: w.Owner}, fleet.Host(m.ID))
		if len(meta) > 0 {
			meta["zoned-serial"] = fmt.Sprint("launch", m.Serial)
		}
		if by == takenByUser {
			m.Owner = "another"
		}
	case m.Phase != sim.Running || by == takenByUser:
		return // These clouds move no machine between accounts.
	}
	m.Meta = meta
	w.disown(m)
}

func (w *world) disown(m *sim.Machine) {
	m.Phase = sim.Running
	m.Locked = false
	m.FailDeletes = 0
	w.foreign[m.Serial] = sim.Machine{Phase: m.Phase, Meta: maps.Clone(m.Meta)}
}

// launchForeign launches a machine of another group in the same account, if there is room.
func (w *world) launchForeign(m incident, name string) error {
	w.tally.add("incident: "+string(m.kind), 1)
	driver, err := w.Driver(w.ctx)
	if err != nil {
		return err
	}
	req := cloud.Request{Spec: w.Spec("jammy"), Zone: m.zone}
	req.Marks = cloud.Marks{
		Group: name, GroupID: namesakeID, Key: fmt.Sprintf("%s-%d", groupName, m.n-1), Spec: req.Spec.Hash(),
	}
	var before int
	w.Do(func(fleet *sim.World) {
		before = len(fleet.Machines)
		for _, h := range fleet.Hosts {
			if h.Zone == m.zone && h.Holder() == nil {
				req.Host = h.ID
			}
		}
	})
	driver.Launch(w.ctx, []cloud.Request{req}, func(int, cloud.Machine, error) {})
	w.Do(func(fleet *sim.World) {
		for _, launch := range fleet.Machines[before:] {
			w.disown(launch)
			if launch.Failure != "" {
				w.dismiss(launch)
			}
		}
	})
	return nil
}

// dismiss ends a machine that is not, or is no longer, the group's concern.
func (w *world) dismiss(m *sim.Machine) {
	m.Phase = sim.Gone
	w.foreign[m.Serial] = sim.Machine{Phase: sim.Gone, Meta: maps.Clone(m.Meta)}
}

// clearOut removes machines as their owner would, with the floating IPs that bear
// any of the group IDs.
func (w *world) clearOut(machines []machine, groupIDs ...string) error {
	w.Do(func(fleet *sim.World) {
		for _, m := range machines {
			w.dismiss(fleet.Machines[m.Serial-1])
			w.deregister(fleet, fleet.Machines[m.Serial-1])
		}
	})
	if w.Nova == nil {
		return nil
	}
	driver, err := w.Driver(w.ctx)
	if err != nil {
		return err
	}
	gone := make([]cloud.Machine, len(machines))
	for i, m := range machines {
		gone[i].ID = m.ID
	}
	errs := driver.Delete(w.ctx, sim.Deletions(gone...), nil)
	for _, id := range groupIDs {
		errs = append(errs, driver.Release(w.ctx, id))
	}
	return errors.Join(errs...)
}

// pause lets time pass.
type pause time.Duration

func (p pause) String() string { return "pause " + time.Duration(p).String() }

func (p pause) run(*trial) error {
	time.Sleep(time.Duration(p))
	return nil
}

// startStoppedMachines starts those of the group.
func (t *trial) startStoppedMachines() {
	own := t.own()
	t.Do(func(fleet *sim.World) {
		for _, m := range own {
			if m.Phase == sim.Stopped {
				fleet.Machines[m.Serial-1].Phase = sim.Running
			}
		}
	})
}
