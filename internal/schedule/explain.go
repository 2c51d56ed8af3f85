package schedule

import (
	"cmp"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// mostZonesInDetail is how many zones may each have their own numbers and hosts for what is, in
// gist, one reason. More than that share a line.
const mostZonesInDetail = 10

// explainedKey holds all that an explanation depends on, but for the solver's reasons.
type explainedKey struct {
	shape, zones string
	tie          Tie
}

// An explanation is what Explain made of the reasons that the solver found.
type explanation struct {
	found   []placement.Reason
	reasons Reasons
}

// Explain completes the solver's reasons for a machine that it left unplaced. The zones that the
// configuration rules out come last. Like machines share the result, so it must not be changed.
func (s *Scheduler) Explain(key string, found []placement.Reason) Reasons {
	demand := s.group.DemandOf(key)
	tie := s.tieOf(key)
	like := explainedKey{shape: demand.Shape, zones: demand.Zones.String(), tie: tie}
	if last, ok := s.explained[like]; ok && slices.Equal(last.found, found) {
		return last.reasons
	}
	reasons := slices.Clip(s.explain(demand, tie, found))
	s.explained[like] = explanation{found: found, reasons: reasons}
	return reasons
}

func (s *Scheduler) explain(demand Demand, tie Tie, found []placement.Reason) Reasons {
	briefs := s.briefs(demand, found)
	var allowed, ruledOut Reasons
	for _, reason := range found {
		zone, _ := s.findZone(reason.Zone)
		switch {
		case tie.whyTiedElsewhere(zone.Name) != "":
			ruledOut = ruledOut.with(zone.Name, RuledOut, tie.whyTiedElsewhere(zone.Name))
		case s.whyRuledOut(demand, zone) != "":
			ruledOut = ruledOut.with(zone.Name, RuledOut, reason.Text)
		case zone.Unavailable != "":
			allowed = allowed.with(zone.Name, Unavailable, s.spellOut(demand, zone.Name, reason.Text))
		case tie.Host != "":
			allowed = allowed.with(zone.Name, NoRoom, s.spellOut(demand, zone.Name, reason.Text))
		case briefs[reason.Zone] != "":
			allowed = allowed.with(zone.Name, NoRoom, briefs[reason.Zone])
		default:
			text := s.spellOut(demand, zone.Name, reason.Text) + s.wording(demand, zone.Name, inDetail).otherHosts()
			allowed = allowed.with(zone.Name, NoRoom, text)
		}
	}
	for _, name := range demand.Zones.Include {
		if _, listed := s.findZone(name); !listed {
			allowed = allowed.with(name, Unavailable, "the cloud no longer has this zone")
		}
	}
	if len(allowed)+len(ruledOut) == 0 {
		return Reasons{{Obstacle: Unavailable, Text: "the cloud lists no zones"}}
	}
	return append(allowed, ruledOut...)
}

// briefs has, by zone, the text of those zones that are too many to give in detail.
func (s *Scheduler) briefs(demand Demand, found []placement.Reason) map[string]string {
	if len(found) <= mostZonesInDetail {
		return nil
	}
	zonesByGist := map[string][]string{}
	for _, reason := range found {
		w := s.wording(demand, reason.Zone, inGist)
		gist := cmp.Or(reason.Gist, reason.Text) + w.otherHosts()
		if s.isShortage(demand, reason.Zone, reason.Text) {
			gist = w.shortage()
		}
		zonesByGist[gist] = append(zonesByGist[gist], reason.Zone)
	}
	briefs := map[string]string{}
	for gist, zones := range zonesByGist {
		if len(zones) <= mostZonesInDetail {
			continue
		}
		brief := gist + s.wording(demand, zones[0], inDetail).example()
		for _, zone := range zones {
			briefs[zone] = brief
		}
	}
	return briefs
}

// isShortage reports whether text stands for the zone's having no free host that fits. Wording that
// takes a look at every host of the zone, so it is left until somebody is to read it.
func (s *Scheduler) isShortage(demand Demand, zone, text string) bool {
	return text == placement.NoHostFits && s.lacksFreeHost(demand, zone)
}

// spellOut returns the text, or the shortage that it stands for.
func (s *Scheduler) spellOut(demand Demand, zone, text string) string {
	if s.isShortage(demand, zone, text) {
		return s.wording(demand, zone, inDetail).shortage()
	}
	return text
}

// whyNoRoom says why a zone can take no machine of a class, or is empty. The text is yet to be spelt out.
func (s *Scheduler) whyNoRoom(demand Demand, class *placement.Class, zone string) string {
	access, isListed := class.Zones[zone]
	if isListed && access.Closed == "" && s.lacksFreeHost(demand, zone) {
		return placement.NoHostFits
	}
	return access.Closed
}

// Obstacles says what keeps the request out of each of the zones, and lists those
// that could take it.
func (s *Scheduler) Obstacles(request Request, zones []string) (reasons Reasons, open []string) {
	class := s.classOf(request.Key, request.Closed, hostSet{})
	var found []placement.Reason
	for _, zone := range zones {
		text := s.whyNoRoom(s.group.DemandOf(request.Key), class, zone)
		if text == "" {
			open = append(open, zone)
		} else {
			found = append(found, placement.Reason{Zone: zone, Text: text})
		}
	}
	if len(found) == 0 {
		return nil, open
	}
	return s.Explain(request.Key, found), open
}
