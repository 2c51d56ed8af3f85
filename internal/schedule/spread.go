package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// tolerance absorbs the rounding of counts that are divided by weights.
const tolerance = 1e-9

func (s *Scheduler) weight(name string) float64 {
	if z, listed := s.zoneIndex[name]; listed && s.problem.Zones[z].Name == name {
		return cmp.Or(s.problem.Zones[z].Weight, 1)
	}
	return 1
}

// gain is above 0 if moving one machine between the zones would make the counts
// more even, 0 if it would make no difference, and below 0 otherwise.
func (s *Scheduler) gain(counts map[string]int, from, to string) float64 {
	gain := float64(2*counts[from]-1)/s.weight(from) - float64(2*counts[to]+1)/s.weight(to)
	if math.Abs(gain) < tolerance {
		return 0
	}
	return gain
}

// spread counts machines by zone: all of them, and the like ones by Demand.SpreadKey.
type spread struct {
	all  map[string]int
	like map[string]map[string]int
}

func (s *Scheduler) spreadOf(zoneByKey map[string]string) spread {
	counts := spread{all: map[string]int{}, like: map[string]map[string]int{}}
	for key, zone := range zoneByKey {
		counts.add(s.group.DemandOf(key), zone, 1)
	}
	return counts
}

func (sp spread) add(demand Demand, zone string, n int) {
	if sp.like[demand.SpreadKey] == nil {
		sp.like[demand.SpreadKey] = map[string]int{}
	}
	sp.all[zone] += n
	sp.like[demand.SpreadKey][zone] += n
}

// Wave returns the keys of the spots that can be launched now without exceeding
// max_skew, whichever zones go on to refuse theirs. Where room is learnt only from
// refusals, launching everything at once could leave the other zones too far ahead,
// and only destroying sound machines would mend that.
func (s *Scheduler) Wave(staying map[string]string, spots map[string]placement.Spot) []string {
	keys := placement.SortedKeys(spots)
	if s.group.MaxSkew == 0 || s.inventory.ListsHosts {
		return keys
	}
	counts := s.spreadOf(staying).all
	level := func(zone string) float64 { return float64(counts[zone]) / s.weight(zone) }

	lowestLevel := math.Inf(1)
	lightestWeight := math.Inf(1)
	for _, spot := range spots {
		lowestLevel = min(lowestLevel, level(spot.Zone))
		lightestWeight = min(lightestWeight, s.weight(spot.Zone))
	}
	highestLevel := lowestLevel + float64(s.group.MaxSkew)/lightestWeight + tolerance

	var wave []string
	for _, key := range keys {
		zone := spots[key].Zone
		counts[zone]++
		if level(zone) <= highestLevel {
			wave = append(wave, key)
		}
	}
	return wave
}

// Unevenness says, zone by zone, why the machines are not spread as evenly as their
// demands would allow. It is empty if they are. closed gives the zones that a key
// could not use in this apply, and why.
func (s *Scheduler) Unevenness(zoneByKey map[string]string, closed func(key string) map[string]string) Reasons {
	counts := s.spreadOf(zoneByKey)
	whyShort := map[string]string{}
	groupsShortIn := map[string][]string{}
	isSeen := map[classInZone]bool{}
	for _, key := range placement.SortedKeys(zoneByKey) {
		demand := s.group.DemandOf(key)
		class := s.class(demand, closed(key), hostSet{})
		like := classInZone{class: class, zone: zoneByKey[key]}
		if isSeen[like] {
			continue
		}
		isSeen[like] = true
		for zone, access := range class.Zones {
			if !access.Counts || s.gain(counts.like[demand.SpreadKey], like.zone, zone) <= 0 {
				continue
			}
			if whyShort[zone] == "" {
				whyShort[zone] = s.spellOut(demand, zone, s.whyNoRoom(demand, class, zone))
			}
			groupsShortIn[zone] = append(groupsShortIn[zone], demand.SpreadGroup)
		}
	}
	if len(whyShort) == 0 {
		return nil
	}

	var reasons Reasons
	for _, zone := range s.inventory.Zones.Names() {
		why, isShort := whyShort[zone]
		text := fmt.Sprintf("has %d", counts.all[zone]) + tooFewOf(groupsShortIn[zone])
		if why != "" {
			text += "; " + why
		}
		if isShort || counts.all[zone] > 0 {
			reasons = reasons.with(zone, NoRoom, text)
		}
	}
	return reasons
}

// mostSpreadGroupsNamed is how many a zone's line names.
const mostSpreadGroupsNamed = 3

// tooFewOf names the spread groups that a zone is short of, since its total may look even.
// The names may repeat, and are empty for machines that have no spread group.
func tooFewOf(spreadGroups []string) string {
	var names []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(spreadGroups))) {
		if name != "" {
			names = append(names, strconv.Quote(name))
		}
	}
	if unnamed := len(names) - mostSpreadGroupsNamed; unnamed > 0 {
		names = append(names[:mostSpreadGroupsNamed], fmt.Sprintf("%d more", unnamed))
	}
	if len(names) == 0 {
		return ""
	}
	return ", with too few of spread_group " + joinList(names, " and ")
}
