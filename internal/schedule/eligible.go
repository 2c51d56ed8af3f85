package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Verdict is how one zone suits a demand.
type Verdict struct {
	Zone cloud.Zone
	// Reason says why the zone is not eligible, whatever is free in it. It is empty if it is.
	Reason string
	// Free counts the free hosts that fit, where the cloud lists hosts.
	Free int
}

// Verdicts judges every zone for the demand.
func (s *Scheduler) Verdicts(demand Demand) []Verdict {
	verdicts := make([]Verdict, len(s.inventory.Zones))
	for i, zone := range s.inventory.Zones {
		verdicts[i] = Verdict{
			Zone:   zone,
			Reason: s.spellOut(demand, zone.Name, s.whyIneligible(demand, zone)),
			Free:   s.fit(demand).in(zone.Name).free,
		}
	}
	return verdicts
}

func (s *Scheduler) whyIneligible(demand Demand, zone cloud.Zone) string {
	return cmp.Or(s.whyNever(demand, zone), zone.Unavailable)
}

// Reach is a spec, and the zones that can ever take a machine of it.
type Reach struct {
	Spec  cloud.Spec
	Zones []string
}

// Reaches lists where the keys' machines may go, once for all the keys that may go to the same zones.
// The spec is that of the first of them.
func (s *Scheduler) Reaches(keys []string) []Reach {
	var reaches []Reach
	isAsked := map[string]bool{}
	isListed := map[string]bool{}
	for _, key := range keys {
		demand := s.group.DemandOf(key)
		likeness := fmt.Sprint(demand.Shape, demand.Zones)
		if isAsked[likeness] {
			continue
		}
		isAsked[likeness] = true
		zones := cloud.Keep(s.inventory.Zones.Names(), func(zone string) bool { return !s.MustLeave(key, zone) })
		if text := fmt.Sprintf("%q", zones); !isListed[text] {
			isListed[text] = true
			reaches = append(reaches, Reach{Spec: demand.Spec, Zones: zones})
		}
	}
	return reaches
}

// TooFewZones is the error of a group that min_zones keeps from building.
type TooFewZones struct {
	Need     int
	Eligible []string
	Others   Reasons
}

func (e *TooFewZones) Error() string {
	return fmt.Sprintf("min_zones is %d, but the eligible zones are: %s", e.Need, cloud.Choices(e.Eligible))
}

// CheckMinZones returns a *TooFewZones unless the keys have, between them, as many
// eligible zones as the group demands.
func (s *Scheduler) CheckMinZones(keys []string) error {
	if s.group.MinZones == 0 || len(keys) == 0 {
		return nil
	}
	tooFew := &TooFewZones{Need: s.group.MinZones}
	for _, zone := range s.inventory.Zones {
		suits := func(key string) bool { return s.whyIneligible(s.group.DemandOf(key), zone) == "" }
		if slices.ContainsFunc(keys, suits) {
			tooFew.Eligible = append(tooFew.Eligible, zone.Name)
		} else {
			first := s.group.DemandOf(keys[0])
			why := s.spellOut(first, zone.Name, s.whyIneligible(first, zone))
			tooFew.Others = tooFew.Others.with(zone.Name, RuledOut, why)
		}
	}
	if len(tooFew.Eligible) >= tooFew.Need {
		return nil
	}
	return tooFew
}

// Nowhere says, zone by zone, why none of the zones that the demand allows can ever
// serve its spec. It is empty if one can.
func (inv Inventory) Nowhere(demand Demand) Reasons {
	if len(inv.Unfit[demand.Shape]) == 0 {
		return nil
	}
	var reasons Reasons
	for _, zone := range inv.Zones.Allowed(demand.Zones) {
		unfit := inv.Unfit[demand.Shape][zone]
		if unfit == "" {
			return nil
		}
		reasons = reasons.with(zone, RuledOut, unfit)
	}
	return reasons
}
