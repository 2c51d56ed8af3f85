package sim

import (
	"maps"
	"time"
)

// Phase is where a machine is in its life. Each front has its own words for it.
type Phase string

// The phases. Tests may set Failed, Stopped, Odd and Gone directly.
const (
	Held         Phase = "held" // taken, and not told to boot
	Booting      Phase = "booting"
	Running      Phase = "running"
	Failed       Phase = "failed"
	Stopped      Phase = "stopped"
	Odd          Phase = "odd" // a status that no driver has heard of
	Deleting     Phase = "deleting"
	DeleteFailed Phase = "delete failed"
	Gone         Phase = "gone"
)

// Failure is why a boot fails.
type Failure string

// The failures.
const (
	NoRoom    Failure = "no room"
	BadBoot   Failure = "bad boot"
	OverQuota Failure = "over quota"
)

// BrokenImage is an image that every front offers and that never boots.
const BrokenImage = "broken"

// Death is what a bad image does to a machine that has booted from it.
type Death struct {
	After time.Duration // from the end of the boot
	Phase Phase         // Stopped or Failed
}

// Machine is one launch: an instance, a server, or one allocation of a host.
type Machine struct {
	ID, Name, Zone string
	// Owner is the user, project or account. Others' machines are out of reach.
	Owner string
	// Meta holds the tags, metadata or annotations.
	Meta map[string]string
	// Image is the image's name, not its ID.
	Image    string
	UserData string // decoded
	IP       string

	Phase   Phase
	Failure Failure // set from the start of a boot that is going to fail
	// Locked makes the API refuse to delete the machine.
	Locked bool
	// FailDeletes is how many of the next deletes are accepted and then fail.
	FailDeletes int

	Launched time.Time
	// Serial counts launches from 1, in the order of World.Machines.
	Serial int
	// Ran says that the machine has been Running.
	Ran bool
	// Died says that its image has stopped it, or made it fail.
	Died bool
	// Ailment is what keeps it from serving, if anything. Tests may set it directly.
	Ailment Ailment
	// HostIsDown says that the cloud cannot reach the machine's hypervisor, so that it cannot be stopped.
	// Nova deletes it all the same, and its guest goes on writing. Only that front heeds it.
	HostIsDown bool
	// GoneAt is when its delete ended. It is zero if a test made it Gone.
	GoneAt time.Time

	host   *Host
	due    time.Time
	unseen int
	death  Death // zero if it is to live
}

func (m *Machine) clone() Machine {
	c := *m
	c.Meta = maps.Clone(m.Meta)
	c.host = nil
	return c
}

// Seen counts one read, and reports whether that read shows the machine. Only
// fronts whose API lags call it.
func (m *Machine) Seen() bool {
	if m.unseen > 0 {
		m.unseen--
		return false
	}
	return true
}

// Add makes m a Held machine of the world. A host, if given, must be free; the
// machine then takes its ID, name and zone.
func (w *World) Add(m Machine, host *Host) *Machine {
	m.Phase = Held
	m.Launched = time.Now()
	m.unseen = w.LagReads
	m.Serial = len(w.Machines) + 1
	if m.Meta == nil {
		m.Meta = map[string]string{}
	}
	if host != nil {
		m.ID = host.ID
		m.Name = host.Name
		m.Zone = host.Zone
		m.host = host
		host.holder = &m
	}
	w.Machines = append(w.Machines, &m)
	if w.index != nil {
		w.index.newest[m.ID] = &m
	}
	return &m
}

// Boot starts a machine. It ends Running after BootTime, or Failed if a fault is
// due. One whose Failure is already set fails at the next look.
func (w *World) Boot(m *Machine) {
	m.Phase = Booting
	m.due = time.Now()
	w.watch(m)
	if m.Failure != "" {
		return
	}
	m.due = m.due.Add(w.BootTime)
	m.death = w.Deaths[m.Image]
	m.Ailment = w.Ailments[m.Image]
	zone := w.Zone(m.Zone)
	switch {
	case m.Image == BrokenImage:
		m.Failure = BadBoot
	case m.host != nil && m.host.FailBoots > 0:
		m.host.FailBoots--
		m.Failure = BadBoot
	case zone != nil && zone.FailBoots > 0:
		zone.FailBoots--
		m.Failure = BadBoot
	}
}

// Delete starts removing a machine. It ends Gone after DeleteTime, or
// DeleteFailed if a fault is due. It does nothing to one that is on its way out.
func (w *World) Delete(m *Machine) {
	if m.Phase == Deleting || m.Phase == Gone {
		return
	}
	if w.OnDelete != nil {
		w.OnDelete(w, m)
	}
	m.Phase = Deleting
	m.due = time.Now().Add(w.DeleteTime)
	w.watch(m)
}

func (w *World) advance(m *Machine, now time.Time) {
	w.finishPhase(m, now)
	isDoomed := m.Phase == Running && m.death.Phase != "" && !m.Died
	if isDoomed && !now.Before(m.due.Add(m.death.After)) {
		m.Phase = m.death.Phase
		m.Died = true
	}
}

// finishPhase ends a boot or a delete that is due.
func (w *World) finishPhase(m *Machine, now time.Time) {
	isUnderWay := m.Phase == Booting || m.Phase == Deleting
	if !isUnderWay || now.Before(m.due) {
		return
	}
	if zone := w.Zone(m.Zone); zone != nil && zone.holds(m.Phase) && m.Failure != NoRoom {
		return
	}
	switch {
	case m.Phase == Deleting && m.FailDeletes > 0:
		m.FailDeletes--
		m.Phase = DeleteFailed
	case m.Phase == Deleting:
		for _, v := range w.VolumesOf(m) {
			if v.GoesWithHolder {
				w.DeleteVolume(v)
			}
		}
		m.Phase = Gone
		m.GoneAt = now
	case m.Failure != "":
		m.Phase = Failed
	default:
		m.Phase = Running
		m.Ran = true
	}
}

// holds reports whether a machine that is booting or being deleted sticks in that phase.
func (z *Zone) holds(phase Phase) bool { return z.Hung || (z.DeletesHang && phase == Deleting) }
