// Package sim models one fleet of machines with scripted faults. Its
// sub-packages serve the fleet as the MAAS, OpenStack and EC2 HTTP APIs. It is
// for tests and the demo, and is never linked into the provider.
//
// The model starts no goroutine of its own: machines move on when someone looks.
// It therefore runs on the fake clock of testing/synctest as well as in real time.
package sim

import (
	"slices"
	"sync"
	"time"
)

// Fleet guards a World and scripts the faults of the calls that reach it.
type Fleet struct {
	mu    sync.Mutex
	world World

	callMu sync.Mutex
	script Script
	calls  []Call
}

// New returns a fleet with the given zones, no hosts and no limits.
func New(zones ...string) *Fleet {
	f := &Fleet{}
	for _, name := range zones {
		f.world.Zones = append(f.world.Zones, &Zone{Name: name})
	}
	return f
}

// Do brings the world up to the present and runs change on it, alone. Nothing
// that change can reach may be kept or used outside another Do.
func (f *Fleet) Do(change func(w *World)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.world.catchUp()
	f.world.index = nil
	f.world.edits++
	change(&f.world)
}

// Respond is Do for a front that serves a call, and does not scan the machines. So change must add,
// boot and delete them only through the world's methods.
func (f *Fleet) Respond(change func(w *World)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.world.index == nil {
		f.world.index = newIndex(f.world.Machines)
	}
	f.world.catchUp()
	change(&f.world)
}

// catchUp brings the world up to the present.
func (w *World) catchUp() {
	now := time.Now()
	changing := w.Machines
	if w.index != nil {
		changing = w.index.changing
	}
	for _, m := range changing {
		w.advance(m, now)
	}
	if w.index != nil {
		w.index.changing = slices.DeleteFunc(w.index.changing, func(m *Machine) bool { return !m.changesWithTime() })
	}
	for _, v := range w.Volumes {
		v.write()
	}
}

// Machines returns copies of the machines that are not gone, oldest first.
func (f *Fleet) Machines() []Machine {
	var out []Machine
	f.Respond(func(w *World) {
		for _, m := range w.Machines {
			if m.Phase != Gone {
				out = append(out, m.clone())
			}
		}
	})
	return out
}

// World is the state of the cloud.
type World struct {
	Zones []*Zone
	// Hosts are the machines that MAAS allocates. The other fronts ignore them.
	Hosts []*Host
	// Machines has one entry per launch, oldest first, gone ones included.
	Machines []*Machine

	BootTime   time.Duration
	DeleteTime time.Duration
	Quota      int // machines per owner, failed ones included; 0 is no limit
	PageSize   int // where the API pages; 0 is its default
	LagReads   int // reads that miss a new machine, where the API lags

	// Deaths has, by image, what becomes of the machines that boot from it from now on.
	Deaths map[string]Death

	// Ailments has, by image, what keeps the machines that boot from it from now on from serving.
	Ailments map[string]Ailment
	// ReadyTime is how long after the end of its boot a machine begins to serve.
	ReadyTime time.Duration
	// Balancers are the target groups or pools. MAAS ignores them.
	Balancers []*Balancer

	// OnDelete, if set, is called inside Fleet.Do just before a machine starts to be deleted.
	OnDelete func(*World, *Machine)

	// Volumes and Addresses have one entry for each that was made, deleted ones included. MAAS ignores them.
	Volumes   []*Volume
	Addresses []*Address
	// DetachTime is how long a volume or an address still shows as in use after its machine has gone.
	DetachTime time.Duration
	// OnAttachVolume and OnDeleteVolume, if set, are called inside Fleet.Do just before that happens.
	OnAttachVolume func(*World, *Volume, *Machine)
	OnDeleteVolume func(*World, *Volume)

	index *index // nil from a call of Do until the next of Respond
	edits int
}

// Zone is an availability zone and its faults.
type Zone struct {
	Name     string
	Disabled bool // listed as unavailable, where the API can say so
	Full     bool // refuses every machine for lack of capacity
	Limit    int  // refuses machines beyond this many; 0 is no limit
	Hung     bool // boots and deletes stick until this is cleared
	// DeletesHang makes deletes stick until it is cleared. Boots go on.
	DeletesHang bool
	// FailBoots is how many of the next boots here fail.
	FailBoots int
	// VolumesFull makes every new data volume here fail for lack of room.
	VolumesFull bool
}

// Host is a MAAS machine. It is free when no Machine that is not gone holds it.
type Host struct {
	ID, Name, Zone string
	Arch, Pool     string
	Cores          int64
	MemMiB         int64
	DiskGB         int64
	Tags, Spaces   []string
	// FailBoots is how many of the next boots on this host fail.
	FailBoots int

	holder *Machine
}

// Holder returns the machine that holds the host, or nil if it is free.
func (h *Host) Holder() *Machine {
	if h.holder == nil || h.holder.Phase == Gone {
		return nil
	}
	return h.holder
}

// Zone returns the zone of that name, or nil.
func (w *World) Zone(name string) *Zone {
	return last(w.Zones, func(z *Zone) bool { return z.Name == name })
}

// RenameZone gives a zone a new name, under which its hosts and machines then show.
func (w *World) RenameZone(from, to string) {
	w.Zone(from).Name = to
	for _, h := range w.Hosts {
		if h.Zone == from {
			h.Zone = to
		}
	}
	for _, m := range w.Machines {
		if m.Zone == from {
			m.Zone = to
		}
	}
}

// Host returns the host of that ID or name, or nil.
func (w *World) Host(id string) *Host {
	return last(w.Hosts, func(h *Host) bool { return h.ID == id || h.Name == id })
}

// Machine returns the newest machine of that ID, gone or not, or nil.
func (w *World) Machine(id string) *Machine {
	if w.index != nil {
		return w.index.newest[id]
	}
	return last(w.Machines, func(m *Machine) bool { return m.ID == id })
}

// Room returns how many more machines the zone takes, up to most.
func (w *World) Room(zone string, most int) int {
	z := w.Zone(zone)
	switch {
	case z == nil || z.Full:
		return 0
	case z.Limit == 0:
		return most
	}
	used := w.count(func(m *Machine) bool { return m.Zone == zone && m.Failure != NoRoom })
	return max(0, min(most, z.Limit-used))
}

// Used returns how many machines count against the owner's quota.
func (w *World) Used(owner string) int {
	return w.count(func(m *Machine) bool { return m.Owner == owner })
}

func (w *World) count(match func(*Machine) bool) (n int) {
	for _, m := range w.Machines {
		if m.Phase != Gone && match(m) {
			n++
		}
	}
	return n
}

func last[T any](items []*T, match func(*T) bool) *T {
	for _, item := range slices.Backward(items) {
		if match(item) {
			return item
		}
	}
	return nil
}
