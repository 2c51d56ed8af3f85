package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// This file restates the contract as plainly as it can, to judge the solver by.

// fullness is 6/weight, a whole number for every weight that samples have.
func (p Problem) fullness(zone string) int {
	for _, z := range p.Zones {
		if z.Name == zone && z.Weight != 0 {
			return int(6 / z.Weight)
		}
	}
	return 6
}

// unevenness returns the sums of n²/weight among like machines and over the group.
func (p Problem) unevenness(machines []Placed) (amongLike, overall int) {
	ofKind, inZone := map[Placed]int{}, counts{}
	for _, machine := range machines {
		ofKind[Placed{Kind: machine.Kind, Zone: machine.Zone}]++
		inZone[machine.Zone]++
	}
	for where, n := range ofKind {
		amongLike += n * n * p.fullness(where.Zone)
	}
	for zone, n := range inZone {
		overall += n * n * p.fullness(zone)
	}
	return amongLike, overall
}

// options lists every spot that a class could have were it alone.
func (p Problem) options(c *Class) []Spot {
	var spots []Spot
	for _, h := range c.Hosts {
		spots = append(spots, Spot{p.Hosts[h].Zone, p.Hosts[h].ID})
	}
	if !p.ListsHosts {
		for _, z := range p.Zones {
			spots = append(spots, Spot{Zone: z.Name})
		}
	}
	return slices.DeleteFunc(spots, func(s Spot) bool { return c.Zones[s.Zone].Closed != "" })
}

// eachWay visits every way to give spots to some of the machines.
func (s sample) eachWay(visit func(map[string]Spot)) {
	spots, used := map[string]Spot{}, map[string]bool{}
	var from func(i int)
	from = func(i int) {
		if i == len(s.Machines) {
			visit(spots)
			return
		}
		from(i + 1)
		for _, spot := range s.options(s.Machines[i].Class) {
			if used[spot.Host] {
				continue
			}
			spots[s.Machines[i].Key], used[spot.Host] = spot, s.ListsHosts
			from(i + 1)
			delete(spots, s.Machines[i].Key)
			used[spot.Host] = false
		}
	}
	from(0)
}

// misfit reports a spot that its machine may not have, or a host given twice.
func (s sample) misfit(spots map[string]Spot) error {
	used := map[string]bool{}
	for _, machine := range s.Machines {
		spot, ok := spots[machine.Key]
		if ok && (used[spot.Host] || !slices.Contains(s.options(machine.Class), spot)) {
			return fmt.Errorf("%s may not have %v", machine.Key, spot)
		}
		used[spot.Host] = s.ListsHosts
	}
	return nil
}

// group returns the existing machines and those that have spots.
func (s sample) group(spots map[string]Spot) []Placed {
	all := slices.Clone(s.Existing)
	for _, machine := range s.Machines {
		if spot, ok := spots[machine.Key]; ok {
			all = append(all, Placed{machine.Key, machine.Class.Kind, spot.Zone})
		}
	}
	return all
}

func (s sample) skewed(spots map[string]Spot) bool {
	if s.MaxSkew == 0 {
		return false
	}
	level := counts{}
	for _, machine := range s.group(spots) {
		level[machine.Zone] += s.fullness(machine.Zone)
	}
	for _, machine := range s.Machines {
		spot, ok := spots[machine.Key]
		allowed := 0
		for zone, access := range machine.Class.Zones {
			if access.Counts {
				allowed = max(allowed, s.MaxSkew*s.fullness(zone))
			}
		}
		for zone, access := range machine.Class.Zones {
			if ok && access.Counts && level[spot.Zone]-level[zone] > allowed {
				return true
			}
		}
	}
	return false
}

// A judge scores outcomes. Scores compare item by item, and less is better.
type judge struct {
	sample
	zoneOrder []string
	hostOrder []Host
}

func newJudge(s sample) judge {
	return judge{s, tieOrder(s.Seed, zoneNames(s.Problem)...), slices.SortedFunc(slices.Values(s.Hosts), func(a, b Host) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.ID, b.ID))
	})}
}

func (j judge) hostScore(spots map[string]Spot) (failed, special, size int) {
	for _, spot := range spots {
		if rank := slices.IndexFunc(j.hostOrder, func(h Host) bool { return h.ID == spot.Host }); rank >= 0 {
			size += rank
			special += j.hostOrder[rank].Specialness
			if j.hostOrder[rank].Failed {
				failed++
			}
		}
	}
	return failed, special, size
}

// tieScore takes how many machines each zone gained.
func (j judge) tieScore(gained counts) (load, hash int) {
	byLoad := slices.ContainsFunc(j.Zones, func(z Zone) bool { return z.Load != 0 })
	for _, z := range j.Zones {
		if final := z.Load + gained[z.Name]; byLoad {
			load += final * final
		}
		hash += gained[z.Name] * slices.Index(j.zoneOrder, z.Name)
	}
	return load, hash
}

func (j judge) assignment(spots map[string]Spot) []int {
	amongLike, overall := j.unevenness(j.group(spots))
	failed, special, size := j.hostScore(spots)
	load, hash := j.tieScore(spread(Result{Spots: spots}, ""))
	return []int{-len(spots), amongLike, overall, failed, special, load, hash, size}
}

// mayContest reports whether the machines are of several kinds, of which one has classes that fit different hosts.
func (s sample) mayContest() bool {
	fits, mixed := map[string][]int{}, false
	for _, machine := range s.Machines {
		earlier, seen := fits[machine.Class.Kind]
		mixed = mixed || (seen && !slices.Equal(earlier, machine.Class.Hosts))
		fits[machine.Class.Kind] = machine.Class.Hosts
	}
	return mixed && len(fits) > 1
}

// moves leaves out the tie order, which has no meaning for a zone that is gone.
func (j judge) moves(movable []Movable, moves map[string]Spot) []int {
	final, lateness := maps.Clone(moves), 0
	for i, machine := range movable {
		if _, moved := moves[machine.Key]; moved {
			lateness += i
		} else {
			final[machine.Key] = Spot{Zone: machine.Zone}
		}
	}
	amongLike, overall := j.unevenness(j.group(final))
	failed, special, _ := j.hostScore(moves)
	return []int{amongLike, overall, len(moves), failed, lateness, special}
}
