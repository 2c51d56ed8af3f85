package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// shortage says why no free host of the zone meets the needs.
func shortage(zone string, hosts []Hosts, needs []cloud.Need) string {
	text := "no machine is Ready"
	if misses := nearMisses(zone, hosts, needs); misses != "" {
		text = "no Ready machine " + misses
	}
	busy := map[string]int{}
	for _, h := range hosts {
		if h.Zone == zone && h.Meets(needs) {
			busy[h.Busy] += h.Count
		}
	}
	for _, status := range SortedKeys(busy) {
		if n := busy[status]; n == 1 {
			text += "; 1 that fits is " + status
		} else {
			text += fmt.Sprintf("; %d that fit are %s", n, status)
		}
	}
	return text
}

// nearMisses completes "no Ready machine ..." with the needs, and names the free
// hosts of the zone that come nearest to them. It is empty if none falls short.
func nearMisses(zone string, hosts []Hosts, needs []cloud.Need) string {
	var nearest []string
	fewest := len(needs) + 1
	for _, h := range hosts {
		if h.Zone != zone || h.Busy != "" || h.vacated {
			continue
		}
		lacks := slices.DeleteFunc(slices.Clone(needs), func(n cloud.Need) bool { return n.Met(h.Host) })
		if len(lacks) > 0 && len(lacks) < fewest {
			fewest, nearest = len(lacks), nil
		}
		if len(lacks) == fewest {
			nearest = append(nearest, nearMiss(h.Host, lacks))
		}
	}
	if nearest == nil {
		return ""
	}
	wanted := make([]string, len(needs))
	for i, need := range needs {
		wanted[i] = need.Text
	}
	slices.Sort(nearest)
	return strings.Join(wanted, " and ") + "; " + strings.Join(nearest[:min(3, len(nearest))], "; ")
}

func nearMiss(h cloud.Host, lacks []cloud.Need) string {
	texts := make([]string, len(lacks))
	for i, need := range lacks {
		texts[i] = need.Lack(h)
	}
	return cmp.Or(h.Name, "one") + " is Ready " + strings.Join(texts, " and ")
}

// Explain words the reasons of one unplaced machine, a line to a reason. Zones
// that share one are listed together, and those that the want rules out come last.
func (l *Layout) Explain(key string, reasons []placement.Reason) string {
	w := l.desired.Want(key)
	var allowed, ruledOut []placement.Reason
	for _, r := range reasons {
		if !l.facts.Zones.permits(w.Zones, r.Zone) {
			ruledOut = append(ruledOut, r)
			continue
		}
		if misses := l.fit(w).others[r.Zone]; misses != "" {
			r.Text += ", and no other Ready machine " + misses
		}
		allowed = append(allowed, r)
	}
	for _, name := range w.Zones.Include {
		if _, ok := l.facts.Zones.Find(name); !ok {
			allowed = append(allowed, placement.Reason{Zone: name, Text: "the cloud no longer has this zone"})
		}
	}
	return zoneLines(append(allowed, ruledOut...))
}

func zoneLines(reasons []placement.Reason) string {
	var texts []string
	zones := map[string][]string{}
	for _, r := range reasons {
		if zones[r.Text] == nil {
			texts = append(texts, r.Text)
		}
		zones[r.Text] = append(zones[r.Text], r.Zone)
	}
	for i, text := range texts {
		texts[i] = strings.Join(zones[text], ", ") + ": " + text
	}
	return cmp.Or(strings.Join(texts, "\n"), "the cloud lists no zones")
}

// TooFewZones is the error of a group that min_zones keeps from building.
type TooFewZones struct {
	Need     int
	Eligible []string
	Reasons  string // a line for each of the other zones
}

func (e *TooFewZones) Error() string {
	return strings.TrimSpace(fmt.Sprintf("min_zones is %d, but the eligible zones are: %s\n%s", e.Need, cloud.Choices(e.Eligible), e.Reasons))
}

// CheckMinZones returns a *TooFewZones unless the keys have, between them, as
// many eligible zones as the group demands.
func (l *Layout) CheckMinZones(keys []string) error {
	if l.desired.MinZones == 0 || len(keys) == 0 {
		return nil
	}
	var eligible []string
	var others []placement.Reason
	for _, z := range l.facts.Zones {
		reason := func(key string) string { return cmp.Or(l.never(l.desired.Want(key), z), z.Unavailable) }
		if slices.ContainsFunc(keys, func(key string) bool { return reason(key) == "" }) {
			eligible = append(eligible, z.Name)
		} else {
			others = append(others, placement.Reason{Zone: z.Name, Text: reason(keys[0])})
		}
	}
	if len(eligible) >= l.desired.MinZones {
		return nil
	}
	tooFew := &TooFewZones{Need: l.desired.MinZones, Eligible: eligible}
	if len(others) > 0 {
		tooFew.Reasons = zoneLines(others)
	}
	return tooFew
}

// Nowhere says, zone by zone, why none of the zones that the want allows can ever
// serve it, for want of a subnet or of its type. It is empty if one can.
func (f Facts) Nowhere(w Want) string {
	var reasons []placement.Reason
	for _, zone := range f.Zones.Allowed(w.Zones) {
		reasons = append(reasons, placement.Reason{Zone: zone, Text: f.Unfit[w.Shape][zone]})
	}
	if len(reasons) == 0 || slices.ContainsFunc(reasons, func(r placement.Reason) bool { return r.Text == "" }) {
		return ""
	}
	return zoneLines(reasons)
}

// Unevenness says, zone by zone, why the group is not as even as its constraints
// would allow. It is empty if it is. closed gives the zones that refused a key.
func (l *Layout) Unevenness(s State, closed func(key string) map[string]string) string {
	counts := s.ZoneCounts()
	kinds := map[string]map[string]int{}
	for key, m := range s.Members {
		if kind := l.desired.Want(key).Kind; m.counts() {
			if kinds[kind] == nil {
				kinds[kind] = map[string]int{}
			}
			kinds[kind][m.Zone]++
		}
	}
	short := map[string]string{}
	for _, key := range s.Keys() {
		m, w := s.Members[key], l.desired.Want(key)
		if !m.counts() {
			continue
		}
		for zone, access := range l.class(w, closed(key), nil).Zones {
			if access.Counts && l.gain(kinds[w.Kind], m.Zone, zone) > 0 {
				short[zone] = cmp.Or(short[zone], access.Closed, access.Shortage)
			}
		}
	}
	if len(short) == 0 {
		return ""
	}
	var lines []placement.Reason
	for _, zone := range l.facts.Zones.Names() {
		text := fmt.Sprintf("has %d", counts[zone])
		if short[zone] != "" {
			text += "; " + short[zone]
		}
		if _, isShort := short[zone]; isShort || counts[zone] > 0 {
			lines = append(lines, placement.Reason{Zone: zone, Text: text})
		}
	}
	return zoneLines(lines)
}
