package schedule

import (
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// hostTable finds the hosts that meet needs. Many shapes ask many hosts much the same, so each
// need is put to each host only once. Its slices are in the order of the inventory's hosts.
type hostTable struct {
	hosts  []HostClass
	rows   []hostRow
	inZone map[string][]int
	byID   map[string]int
	// zoneNumbers numbers the zones that have hosts.
	zoneNumbers map[string]int
	// meeting has, by a need's text, whether each host meets it.
	meeting map[string][]bool
	// scratch is where a list of hosts is made, until its length is known.
	scratch []int
}

// A hostRow is the little of a HostClass that every shape reads.
type hostRow struct {
	zone        int
	count, free int
	firstFree   int // an index into the hosts of the placement.Problem
	firstTwin   int // the first host that is known to meet the same needs, which may be itself
	unsurveyed  bool
}

func newHostTable(hosts []HostClass) *hostTable {
	t := &hostTable{
		hosts:       hosts,
		rows:        make([]hostRow, len(hosts)),
		inZone:      map[string][]int{},
		zoneNumbers: map[string]int{},
		meeting:     map[string][]bool{},
	}
	free := 0
	for i, class := range hosts {
		if t.inZone[class.Zone] == nil {
			t.zoneNumbers[class.Zone] = len(t.zoneNumbers)
		}
		t.inZone[class.Zone] = append(t.inZone[class.Zone], i)
		t.rows[i] = hostRow{
			zone:       t.zoneNumbers[class.Zone],
			count:      class.Count,
			free:       max(class.free(), 0),
			firstFree:  free,
			firstTwin:  i,
			unsurveyed: class.unsurveyed,
		}
		free += t.rows[i].free
	}
	return t
}

// find returns the index of the first host that has the ID.
func (t *hostTable) find(id string) (i int, found bool) {
	if t.byID == nil {
		t.byID = make(map[string]int, len(t.hosts))
		for i := len(t.hosts) - 1; i >= 0; i-- {
			t.byID[t.hosts[i].ID] = i
		}
	}
	i, found = t.byID[id]
	return i, found
}

// whoMeets says whether each host meets the need. Needs that have the same name must ask the same.
func (t *hostTable) whoMeets(name string, need cloud.Need) []bool {
	if t.meeting[name] != nil {
		return t.meeting[name]
	}
	if len(t.meeting) == manyNeeds {
		t.findTwins()
	}
	meets := make([]bool, len(t.hosts))
	for i := range t.hosts {
		if twin := t.rows[i].firstTwin; twin < i {
			meets[i] = meets[twin]
		} else {
			meets[i] = need.Met(t.hosts[i].Host)
		}
	}
	t.meeting[name] = meets
	return meets
}

// manyNeeds is about how many take as long to put to every host as finding the twins does.
const manyNeeds = 100

// findTwins finds the hosts that no need tells apart, since only what a host is can meet one.
func (t *hostTable) findTwins() {
	firstLike := map[string]int{}
	for i, class := range t.hosts {
		host := class.Host
		host.ID = ""
		host.Name = ""
		host.Zone = ""
		likeness := fmt.Sprintf("%#v", host)
		if _, isSeen := firstLike[likeness]; !isSeen {
			firstLike[likeness] = i
		}
		t.rows[i].firstTwin = firstLike[likeness]
	}
}

// fit is how the hosts suit one shape.
type fit struct {
	table *hostTable
	needs []cloud.Need
	meets [][]bool // by need, then by host

	free    []int   // ascending indexes into the hosts of the placement.Problem
	tallies []tally // by the zone's number
}

// A tally counts the hosts of one zone that fit.
type tally struct{ free, total int }

func (s *Scheduler) fit(demand Demand) *fit {
	if f, ok := s.fits[demand.Shape]; ok {
		return f
	}
	f := &fit{table: s.hosts, needs: s.inventory.needs(demand)}
	limit, isLimited := s.inventory.ImageLimits[demand.Shape]
	for _, need := range f.needs {
		name := need.Text
		// An image's need is the only one whose text does not tell all that it asks.
		if isLimited && name == limit.Need().Text {
			name += fmt.Sprint(limit.Unable)
		}
		f.meets = append(f.meets, s.hosts.whoMeets(name, need))
	}
	f.count()
	s.fits[demand.Shape] = f
	return f
}

// count sets free and tallies.
func (f *fit) count() {
	f.tallies = make([]tally, len(f.table.zoneNumbers))
	free := f.table.scratch[:0]
	for i, row := range f.table.rows {
		if f.unmet(i) > 0 && !row.unsurveyed {
			continue
		}
		f.tallies[row.zone].total += row.count
		f.tallies[row.zone].free += row.free
		for n := range row.free {
			free = append(free, row.firstFree+n)
		}
	}
	f.table.scratch = free
	f.free = slices.Clone(free)
}

// unmet counts the needs that host i does not meet.
func (f *fit) unmet(i int) int {
	n := 0
	for _, meets := range f.meets {
		if !meets[i] {
			n++
		}
	}
	return n
}

func (f *fit) in(zone string) tally {
	if z, hasHosts := f.table.zoneNumbers[zone]; hasHosts {
		return f.tallies[z]
	}
	return tally{}
}

// lacksFreeHost reports whether the cloud lists hosts, and has none in the zone that is free and fits.
func (s *Scheduler) lacksFreeHost(demand Demand, zone string) bool {
	return s.inventory.ListsHosts && s.fit(demand).in(zone).free == 0
}
