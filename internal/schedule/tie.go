package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Tie holds a key to one zone, or to one host. The zero Tie holds it nowhere.
type Tie struct {
	Zone string
	// Host is empty unless the key keeps one. Zone is then where that was last seen.
	Host string
	// By completes "the key is tied to its zone by ...".
	By string
}

// Holds reports whether the key is tied at all.
func (t Tie) Holds() bool { return t.Zone != "" }

// tieOf follows a kept host that has been moved to another zone.
func (s *Scheduler) tieOf(key string) Tie {
	tie := s.group.Ties[key]
	if host, found := s.keptHost(tie); found {
		tie.Zone = host.Zone
	}
	return tie
}

func (s *Scheduler) keptHost(tie Tie) (HostClass, bool) {
	if tie.Host == "" {
		return HostClass{}, false
	}
	i, found := s.hosts.find(tie.Host)
	if !found {
		return HostClass{}, false
	}
	return s.inventory.Hosts[i], true
}

// whyTiedElsewhere says why the tie keeps its key out of the zone, or is empty.
func (t Tie) whyTiedElsewhere(zone string) string {
	if !t.Holds() || zone == t.Zone {
		return ""
	}
	return "the key is tied to " + t.Zone + " by " + t.By
}

// classOf is class for one key. A tied key has no choice to make, so max_skew does not bind it.
func (s *Scheduler) classOf(key string, closed map[string]string, without hostSet) *placement.Class {
	demand := s.group.DemandOf(key)
	tie := s.tieOf(key)
	if !tie.Holds() {
		return s.class(demand, closed, without)
	}
	inZone := s.confinedTo(tie.Zone, s.class(demand, closed, hostSet{}))
	if tie.Host == "" {
		return inZone
	}
	class := &placement.Class{Kind: inZone.Kind, Zones: maps.Clone(inZone.Zones)}
	if i, found := s.hosts.find(tie.Host); found {
		row := s.hosts.rows[i]
		_, fits := slices.BinarySearch(s.fit(demand).free, row.firstFree)
		if row.free > 0 && fits {
			class.Hosts = []int{row.firstFree}
		}
	}
	if access, isListed := class.Zones[tie.Zone]; isListed && len(class.Hosts) == 0 {
		zone, _ := s.findZone(tie.Zone)
		access.Closed = cmp.Or(s.whyRuledOut(demand, zone), s.whyKeptHostIsUnfit(tie))
		class.Zones[tie.Zone] = access
	}
	return class
}

// classInZone stands for the machines of a class that are in one zone.
type classInZone struct {
	class *placement.Class
	zone  string
}

// confinedTo gives all the keys that are alike and tied to one zone the same class. Explain says what ties each.
func (s *Scheduler) confinedTo(zone string, untied *placement.Class) *placement.Class {
	key := classInZone{class: untied, zone: zone}
	if class, ok := s.confined[key]; ok {
		return class
	}
	class := &placement.Class{Kind: untied.Kind, Zones: maps.Clone(untied.Zones), Hosts: untied.Hosts}
	for other := range class.Zones {
		if other != zone {
			class.Zones[other] = placement.Access{Closed: "the key is tied to " + zone}
		}
	}
	s.confined[key] = class
	return class
}

func (s *Scheduler) whyKeptHostIsUnfit(tie Tie) string {
	host, found := s.keptHost(tie)
	var why string
	switch {
	case !found:
		why = "is not among those that these credentials can use"
	case host.Busy != "":
		why = "is " + host.Busy
	default:
		why = "does not meet the constraints"
	}
	return "the key waits for " + tie.By + ", which " + why + "; list " + tie.Host + " in taint_ids to build it " +
		"elsewhere, without its disks"
}

// keptHosts has the hosts that only the keys which keep them may use.
func (g Group) keptHosts() map[string]bool {
	hosts := map[string]bool{}
	for _, tie := range g.Ties {
		if tie.Host != "" {
			hosts[tie.Host] = true
		}
	}
	return hosts
}
