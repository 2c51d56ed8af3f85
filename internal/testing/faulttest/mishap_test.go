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
)

// namesakeID is the ID of someone else's group, which has the name and keys of ours.
const namesakeID = "feedfacefeedface"

type mishapKind string

const (
	zoneFull     mishapKind = "zone full"
	zoneLimited  mishapKind = "zone limited"
	zoneDisabled mishapKind = "zone disabled"
	zoneHung     mishapKind = "zone hung"
	bootsFail    mishapKind = "boots fail"
	quotaLow     mishapKind = "quota low"
	readsLag     mishapKind = "reads lag"
	cloudMended  mishapKind = "cloud mended"

	// These befall one of the group's machines.
	deleted         mishapKind = "deleted"
	failed          mishapKind = "failed"
	stopped         mishapKind = "stopped"
	revived         mishapKind = "revived"
	locked          mishapKind = "locked"
	deletesFail     mishapKind = "deletes fail"
	takenByUser     mishapKind = "taken by another user"
	takenInAccount  mishapKind = "taken in the account"
	takenByNamesake mishapKind = "taken by a namesake"

	namesakeLaunched mishapKind = "namesake launched"
	strangerLaunched mishapKind = "stranger launched"
)

// mishap is something that befalls the cloud. n is how much, or picks the machine.
type mishap struct {
	kind mishapKind
	zone string
	n    int
}

func (m mishap) String() string { return fmt.Sprintf("%s (%s, %d)", m.kind, m.zone, m.n) }

func (m mishap) run(t *trial) error {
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

// strike carries out a mishap that needs no call of the API.
func (w *world) strike(m mishap) {
	w.tally.add("mishap: "+string(m.kind), 1)
	w.Do(func(fleet *sim.World) {
		switch zone := fleet.Zone(m.zone); m.kind {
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
		default:
			w.befall(fleet, m)
		}
	})
	if w.Nova != nil && (m.kind == quotaLow || m.kind == cloudMended) {
		w.Nova.Configure(func(s *novaapi.Settings) {
			if s.FloatingIPQuota = 200; m.kind == quotaLow {
				s.FloatingIPQuota = m.n
			}
		})
	}
}

// noteStuck counts as harmed the servers that a hung zone has kept from a host for
// so long that the product is meant to give up on them.
func (w *world) noteStuck(fleet *sim.World) {
	for _, m := range fleet.Machines {
		if w.Nova != nil && m.Phase == sim.Booting && fleet.Zone(m.Zone).Hung && time.Since(m.Launched) > 4*time.Minute {
			w.harmed[m.Serial] = true
		}
	}
}

func mend(fleet *sim.World) {
	fleet.Quota, fleet.LagReads = 0, 0
	for _, zone := range fleet.Zones {
		*zone = sim.Zone{Name: zone.Name}
	}
	for _, m := range fleet.Machines {
		m.Locked, m.FailDeletes = false, 0
	}
}

func (w *world) befall(fleet *sim.World, what mishap) {
	own := slices.DeleteFunc(slices.Clone(fleet.Machines), func(m *sim.Machine) bool {
		_, foreign := w.foreign[m.Serial]
		return foreign || m.Phase == sim.Gone
	})
	if len(own) == 0 {
		return
	}
	m := own[(len(own)*4-what.n)%len(own)]
	w.log("  %s befalls %s (launch %d, %s)", what.kind, m.ID, m.Serial, m.Phase)
	switch running := m.Phase == sim.Running; {
	case what.kind == deleted:
		m.Phase, w.harmed[m.Serial] = sim.Gone, true
	case what.kind == failed && running:
		m.Phase, w.harmed[m.Serial] = sim.Failed, true
	case what.kind == stopped && running:
		m.Phase, w.halted[m.Serial] = sim.Stopped, true
	case what.kind == revived && (m.Phase == sim.Stopped || m.Phase == sim.Failed && m.Ran && w.EC2 == nil):
		m.Phase = sim.Running
	case what.kind == locked && running:
		m.Locked = true
	case what.kind == deletesFail:
		m.FailDeletes = what.n
	case what.kind == takenByUser || what.kind == takenInAccount || what.kind == takenByNamesake:
		w.take(fleet, m, what.kind)
	}
}

// take gives a machine to someone else. On MAAS its host is released and allocated
// again, under the same ID. Elsewhere its marks are changed.
func (w *world) take(fleet *sim.World, m *sim.Machine, by mishapKind) {
	meta, marks := map[string]string{}, markNames[w.Kind]
	if by == takenByNamesake && m.Meta[marks.id] != "" {
		meta = maps.Clone(m.Meta)
		meta[marks.id] = namesakeID
	}
	switch {
	case w.MAAS != nil:
		m.Phase, w.harmed[m.Serial] = sim.Gone, true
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
	m.Phase, m.Locked, m.FailDeletes = sim.Running, false, 0
	w.foreign[m.Serial] = sim.Machine{Phase: m.Phase, Meta: maps.Clone(m.Meta)}
}

// launchForeign launches a machine of another group in the same account, if there is room.
func (w *world) launchForeign(m mishap, name string) error {
	w.tally.add("mishap: "+string(m.kind), 1)
	driver, err := w.Driver(w.ctx)
	if err != nil {
		return err
	}
	req := cloud.Request{Spec: w.Spec("jammy"), Zone: m.zone}
	req.Marks = cloud.Marks{Group: name, GroupID: namesakeID, Key: fmt.Sprintf("%s-%d", groupName, m.n-1), Spec: req.Spec.Hash()}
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
			if w.disown(launch); launch.Failure != "" {
				w.dismiss(launch)
			}
		}
	})
	return nil
}

// dismiss ends a machine that is not, or is no longer, the group's concern.
func (w *world) dismiss(m *sim.Machine) {
	m.Phase, w.foreign[m.Serial] = sim.Gone, sim.Machine{Phase: sim.Gone, Meta: maps.Clone(m.Meta)}
}

// clearOut removes machines as their owner would, with the floating IPs that bear
// any of the group IDs.
func (w *world) clearOut(machines []machine, groupIDs ...string) error {
	w.Do(func(fleet *sim.World) {
		for _, m := range machines {
			w.dismiss(fleet.Machines[m.Serial-1])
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
	errs := driver.Delete(w.ctx, gone, nil)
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
