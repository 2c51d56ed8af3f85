package schedule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Obstacle is the kind of thing that keeps a machine out of a zone.
type Obstacle string

// The obstacles.
const (
	RuledOut    Obstacle = "ruled out"   // by the configuration
	Unavailable Obstacle = "unavailable" // the cloud says that the zone takes no machines
	NoRoom      Obstacle = "no room"
)

// Reason says why some zones do not take a machine.
type Reason struct {
	Zones    []string
	Obstacle Obstacle
	Text     string
}

// String words the reason, as in "z1, z2: not among zones=z3".
func (r Reason) String() string {
	if len(r.Zones) == 0 {
		return r.Text
	}
	return strings.Join(r.Zones, ", ") + ": " + r.Text
}

// Reasons has the zones that share a reason together.
type Reasons []Reason

// Lines words each reason.
func (rs Reasons) Lines() []string {
	lines := make([]string, len(rs))
	for i, reason := range rs {
		lines[i] = reason.String()
	}
	return lines
}

// String has a line for each reason.
func (rs Reasons) String() string { return strings.Join(rs.Lines(), "\n") }

// with returns the reasons with one more zone.
func (rs Reasons) with(zone string, obstacle Obstacle, text string) Reasons {
	i := slices.IndexFunc(rs, func(r Reason) bool { return r.Text == text })
	if i < 0 {
		return append(rs, Reason{Zones: []string{zone}, Obstacle: obstacle, Text: text})
	}
	rs[i].Zones = append(rs[i].Zones, zone)
	return rs
}

// Explain completes the solver's reasons for a machine that it left unplaced. The
// zones that the configuration rules out come last.
func (s *Scheduler) Explain(key string, found []placement.Reason) Reasons {
	demand := s.group.DemandOf(key)
	tie := s.tieOf(key)
	var allowed, ruledOut Reasons
	for _, reason := range found {
		zone, _ := s.inventory.Zones.Find(reason.Zone)
		switch {
		case tie.whyTiedElsewhere(zone.Name) != "":
			ruledOut = ruledOut.with(zone.Name, RuledOut, tie.whyTiedElsewhere(zone.Name))
		case s.whyRuledOut(demand, zone) != "":
			ruledOut = ruledOut.with(zone.Name, RuledOut, reason.Text)
		case zone.Unavailable != "":
			allowed = allowed.with(zone.Name, Unavailable, reason.Text)
		case tie.Host != "":
			allowed = allowed.with(zone.Name, NoRoom, reason.Text)
		default:
			allowed = allowed.with(zone.Name, NoRoom, reason.Text+s.otherHosts(demand, zone.Name))
		}
	}
	for _, name := range demand.Zones.Include {
		if _, listed := s.inventory.Zones.Find(name); !listed {
			allowed = allowed.with(name, Unavailable, "the cloud no longer has this zone")
		}
	}
	if len(allowed)+len(ruledOut) == 0 {
		return Reasons{{Obstacle: Unavailable, Text: "the cloud lists no zones"}}
	}
	return append(allowed, ruledOut...)
}

// otherHosts continues the reason of a zone that has free hosts which fit, with what its other free
// hosts lack, and who holds any more that fit.
func (s *Scheduler) otherHosts(demand Demand, zone string) string {
	f := s.fit(demand)
	if f.freeIn[zone] == 0 {
		return ""
	}
	text := s.inventory.heldByOthers(s.group.Name, zone, s.inventory.needs(demand))
	if misses := f.nearMisses[zone]; misses != "" {
		text = ", and no other " + s.inventory.freeStatus() + " machine " + misses + text
	}
	return text
}

// Obstacles says what keeps the request out of each of the zones, and lists those
// that could take it.
func (s *Scheduler) Obstacles(request Request, zones []string) (reasons Reasons, open []string) {
	class := s.classOf(request.Key, request.Closed, hostSet{})
	var found []placement.Reason
	for _, zone := range zones {
		access := class.Zones[zone]
		text := cmp.Or(access.Closed, access.Shortage)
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
