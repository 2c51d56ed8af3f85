package placement

import (
	"fmt"
	"slices"
)

// zoneChoice says where the machines of a joint problem may go.
type zoneChoice int

const (
	// zonesAsAlone keeps each machine in the zone that its party would give it, so that only hosts change.
	zonesAsAlone zoneChoice = iota
	anyZones
)

// matchTogether allots hosts to the parties by solving them as one group, in which no two parties
// have a kind in common. That places as many as can be, but knows nothing of MaxSkew or weights.
// The machines that a party cannot place even alone are left out.
func (s *sharing) matchTogether(alone division, zones zoneChoice) (allotted [][]string) {
	joint := newJointProblem()
	var partyOf []int // by machine
	for i, party := range s.parties {
		hostIndexes := joint.addHostsAndZones(party.Problem)
		for _, machine := range party.Existing {
			machine.Kind = jointKind(i, machine.Kind)
			joint.existing = append(joint.existing, machine)
		}
		for _, machine := range party.Machines {
			spot, isPlaced := alone[i].Spots[machine.Key]
			if !isPlaced {
				continue
			}
			origin := classOrigin{party: i, class: machine.Class}
			if zones == zonesAsAlone {
				origin.onlyZone = spot.Zone
			}
			key := fmt.Sprint(len(joint.machines))
			joint.machines = append(joint.machines, Machine{Key: key, Class: joint.class(origin, hostIndexes)})
			partyOf = append(partyOf, i)
		}
	}

	result := Assign(joint.Problem, joint.existing, joint.machines)
	allotted = make([][]string, len(s.parties))
	for n, machine := range joint.machines {
		if spot, isPlaced := result.Spots[machine.Key]; isPlaced {
			allotted[partyOf[n]] = append(allotted[partyOf[n]], spot.Host)
		}
	}
	return allotted
}

// A jointProblem is several parties as one.
type jointProblem struct {
	Problem
	existing []Placed
	machines []Machine

	hostIndex map[string]int // by ID
	classes   map[classOrigin]*Class
}

// classOrigin is what a class of the joint problem is made from. onlyZone is empty if any will do.
type classOrigin struct {
	party    int
	class    *Class
	onlyZone string
}

func newJointProblem() *jointProblem {
	return &jointProblem{
		Problem:   Problem{ListsHosts: true},
		hostIndex: map[string]int{},
		classes:   map[classOrigin]*Class{},
	}
}

func jointKind(party int, kind string) string { return fmt.Sprint(party, " ", kind) }

// addHostsAndZones adds those that are new, and returns where each of p's hosts is in the joint problem.
func (j *jointProblem) addHostsAndZones(p Problem) []int {
	for _, zone := range p.Zones {
		if !slices.ContainsFunc(j.Zones, func(other Zone) bool { return other.Name == zone.Name }) {
			j.Zones = append(j.Zones, Zone{Name: zone.Name})
		}
	}
	indexes := make([]int, len(p.Hosts))
	for h, host := range p.Hosts {
		if _, isKnown := j.hostIndex[host.ID]; !isKnown {
			j.hostIndex[host.ID] = len(j.Hosts)
			j.Hosts = append(j.Hosts, host)
		}
		indexes[h] = j.hostIndex[host.ID]
	}
	return indexes
}

// class leaves the hosts alone to say where its machines may go, so that it needs no entry for a zone.
func (j *jointProblem) class(origin classOrigin, hostIndexes []int) *Class {
	if class, ok := j.classes[origin]; ok {
		return class
	}
	class := &Class{Kind: jointKind(origin.party, origin.class.Kind)}
	for _, h := range origin.class.Hosts {
		zone := j.Hosts[hostIndexes[h]].Zone
		access, isListed := origin.class.Zones[zone]
		isChosen := origin.onlyZone == "" || origin.onlyZone == zone
		if isListed && access.Closed == "" && isChosen {
			class.Hosts = append(class.Hosts, hostIndexes[h])
		}
	}
	j.classes[origin] = class
	return class
}
