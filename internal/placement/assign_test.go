package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAssignSpreads(t *testing.T) {
	abc := problem("a", "b", "c")
	tests := map[string]struct {
		p        Problem
		existing []Placed
		size     int
		zones    []string
		want     counts
	}{
		"evenly":                       {p: abc, size: 6, want: counts{"a": 2, "b": 2, "c": 2}},
		"nothing when asked for none":  {p: abc, want: counts{}},
		"only over the allowed zones":  {p: abc, size: 3, zones: []string{"b"}, want: counts{"b": 3}},
		"into the emptiest zones":      {p: abc, existing: placed("web", counts{"a": 3, "b": 1}), size: 3, want: counts{"b": 1, "c": 2}},
		"ignoring zones that are gone": {p: abc, existing: placed("web", counts{"gone": 5}), size: 3, want: counts{"a": 1, "b": 1, "c": 1}},
		"by weight":                    {p: weighted(map[string]float64{"a": 3, "b": 2, "c": 0}), size: 12, want: counts{"a": 6, "b": 4, "c": 2}},
		"by fractional weight":         {p: weighted(map[string]float64{"a": 0.1, "b": 0.3}), size: 8, want: counts{"a": 2, "b": 6}},
		"by the most extreme weights":  {p: weighted(map[string]float64{"a": 0.001, "b": 1000}), size: 1000, want: counts{"b": 1000}},
		"by weights with no small common multiple": {
			p:    weighted(map[string]float64{"a": 1.000003, "b": 2.000029, "c": 3.000017}),
			size: 600, want: counts{"a": 100, "b": 200, "c": 300},
		},
		"past a zone that runs out of hosts": {p: abc.withFree(counts{"a": 1, "b": 9, "c": 9}), size: 7, want: counts{"a": 1, "b": 3, "c": 3}},
		"like machines before the group": {
			p: abc, existing: slices.Concat(placed("web", counts{"a": 1, "b": 1}), placed("db", counts{"c": 9})),
			size: 1, want: counts{"c": 1},
		},
		"the group when like machines tie": {p: abc, existing: placed("db", counts{"a": 1, "c": 1}), size: 1, want: counts{"b": 1}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			r := Assign(tt.p, tt.existing, like("web", tt.size, newClass(tt.p, "web", tt.zones...)))
			if got := spread(r, ""); !maps.Equal(got, tt.want) || len(r.Unplaced) > 0 {
				t.Errorf("got %v with %v unplaced; want %v", got, unplaced(r), tt.want)
			}
		})
	}
}

func TestAssignLeavesAFussyMachineItsOnlyHost(t *testing.T) {
	p := problem("z").withHosts(Host{ID: "a", Zone: "z", Size: 1}, Host{ID: "b", Zone: "z", Size: 2})
	r := Assign(p, nil, []Machine{{"x", newClass(p, "compute")}, {"y", newClass(p, "gpu").fitting(0)}})
	if want := (map[string]Spot{"x": {"z", "b"}, "y": {"z", "a"}}); !maps.Equal(r.Spots, want) {
		t.Errorf("got %v; want %v", r.Spots, want)
	}
}

func TestAssignGivesOnlyFittingHostsToClassesOfOneKind(t *testing.T) {
	p := problem("z").withHosts(Host{ID: "a", Zone: "z"}, Host{ID: "b", Zone: "z"})
	r := Assign(p, nil, []Machine{{"x", newClass(p, "web").fitting(1)}, {"y", newClass(p, "web").fitting(0)}})
	if want := (map[string]Spot{"x": {"z", "b"}, "y": {"z", "a"}}); !maps.Equal(r.Spots, want) {
		t.Errorf("got %v; want %v", r.Spots, want)
	}
}

func TestAssignPrefersHosts(t *testing.T) {
	order := tieOrder("seed", "a", "b")
	first, second := order[0], order[1]
	tests := map[string]struct{ wanted, other Host }{
		"that are smaller":                     {Host{"y", first, 1, false, 0}, Host{"x", first, 2, false, 0}},
		"with lower IDs":                       {Host{"x", first, 1, false, 0}, Host{"y", first, 1, false, 0}},
		"that have not failed to smaller ones": {Host{"y", first, 2, false, 0}, Host{"x", first, 1, true, 0}},
		"that have not failed to tie order":    {Host{"y", second, 1, false, 0}, Host{"x", first, 1, true, 0}},
		"in tie order to smaller ones":         {Host{"y", first, 2, false, 0}, Host{"x", second, 1, false, 0}},
		"that have failed to unlisted zones":   {Host{"y", first, 2, true, 0}, Host{"x", "gone", 1, false, 0}},
		"that are plain to smaller ones":       {Host{"y", first, 2, false, 0}, Host{"x", first, 1, false, 1}},
		"that are plain to tie order":          {Host{"y", second, 1, false, 1}, Host{"x", first, 1, false, 2}},
		"that have not failed to plain ones":   {Host{"y", first, 1, false, 5}, Host{"x", first, 1, true, 0}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			p := problem("a", "b").withHosts(tt.other, tt.wanted)
			if got := Assign(p, nil, like("web", 1, newClass(p, "web"))).Spots["web-0"]; got.Host != tt.wanted.ID {
				t.Errorf("got %v; want %v", got, tt.wanted)
			}
		})
	}
}

func TestAssignFillsAnExactInventory(t *testing.T) {
	everywhere := counts{"default": 1, "zone2": 1, "zone3": 1}
	roles := map[string]counts{
		"elastic": everywhere, "vault": everywhere, "graylog": everywhere,
		"foundation-nodes": {"default": 2, "zone2": 2, "zone3": 2},
		"nagios":           {"default": 1}, "grafana": {"default": 1}, "prometheus": {"zone3": 1},
	}
	var inventory []Placed
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		inventory = append(inventory, placed(role, roles[role])...)
	}
	for name, pinned := range map[string]bool{"with pins": true, "without pins": false} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(100) {
				p, machines := exactFit(inventory, pinned, seed)
				r := Assign(p, nil, machines)
				for _, want := range inventory {
					got := r.Spots[want.Key]
					if !strings.HasPrefix(got.Host, want.Kind) || (pinned && got.Zone != want.Zone) {
						t.Fatalf("seed %d: %s got %v", seed, want.Key, got)
					}
					if got := spread(r, want.Kind); !maps.Equal(got, roles[want.Kind]) {
						t.Fatalf("seed %d: %s is spread %v; want %v", seed, want.Kind, got, roles[want.Kind])
					}
				}
			}
		})
	}
}

// exactFit makes a host and a machine of each entry. A host fits machines of its kind.
func exactFit(inventory []Placed, pinned bool, seed uint64) (Problem, []Machine) {
	random := rand.New(rand.NewPCG(seed, 0))
	p := problem("default", "zone2", "zone3").withHosts()
	p.Seed = fmt.Sprint(seed)
	fits := map[string][]int{}
	for at, i := range random.Perm(len(inventory)) {
		p.Hosts = append(p.Hosts, Host{ID: inventory[i].Key, Zone: inventory[i].Zone, Size: random.Int64N(4)})
		fits[inventory[i].Kind] = append(fits[inventory[i].Kind], at)
	}
	var machines []Machine
	for _, i := range random.Perm(len(inventory)) {
		class := newClass(p, inventory[i].Kind)
		if pinned {
			class = newClass(p, inventory[i].Kind, inventory[i].Zone)
		}
		machines = append(machines, Machine{inventory[i].Key, class.fitting(fits[class.Kind]...)})
	}
	return p, machines
}

// A group's seed is its account and its name, joined by a zero byte. Seeds that differ
// in only a digit or two must still start in each zone about equally often.
func TestAssignFavoursNoZone(t *testing.T) {
	const groups = 3000
	const want = groups / 3
	const tolerance = 100 // about four standard deviations
	seedFormats := map[string]string{
		"one group name in many accounts": "%012d\x00web",
		"many group names in one account": "123456789012\x00web-%d",
	}
	zones := []string{"az1", "az2", "az3"}
	for name, format := range seedFormats {
		t.Run(name, func(t *testing.T) {
			p := problem(zones...)
			machines := like("web", 1, newClass(p, "web"))
			got := counts{}
			for i := range groups {
				p.Seed = fmt.Sprintf(format, i)
				got[Assign(p, nil, machines).Spots["web-0"].Zone]++
			}
			for _, zone := range zones {
				if got[zone] < want-tolerance || got[zone] > want+tolerance {
					t.Errorf("%d groups went to %v; want %d ± %d in %s", groups, got, want, tolerance, zone)
				}
			}
		})
	}
}

func TestAssignKeepsAGrowingGroupEven(t *testing.T) {
	p := problem("a", "b", "c")
	var existing []Placed
	got := counts{"a": 0, "b": 0, "c": 0}
	for _, machine := range like("web", 9, newClass(p, "web")) {
		zone := Assign(p, existing, []Machine{machine}).Spots[machine.Key].Zone
		existing = append(existing, Placed{machine.Key, "web", zone})
		got[zone]++
		if all := slices.Collect(maps.Values(got)); len(all) != 3 || slices.Max(all)-slices.Min(all) > 1 {
			t.Fatalf("after %s the spread is %v", machine.Key, got)
		}
	}
}

func TestAssignBreaksTiesByLoad(t *testing.T) {
	tests := map[string]struct {
		loads [3]int
		size  int
		want  counts
	}{
		"to the least loaded zone": {loads: [3]int{99, 67, 54}, size: 1, want: counts{"c": 1}},
		"then to the next":         {loads: [3]int{99, 67, 54}, size: 2, want: counts{"b": 1, "c": 1}},
		"but only ties":            {loads: [3]int{99, 67, 0}, size: 4, want: counts{"a": 1, "b": 1, "c": 2}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			for seed := range 20 {
				p := Problem{Seed: fmt.Sprint(seed), Zones: []Zone{{"a", 1, tt.loads[0]}, {"b", 1, tt.loads[1]}, {"c", 1, tt.loads[2]}}}
				if got := spread(Assign(p, nil, like("web", tt.size, newClass(p, "web"))), ""); !maps.Equal(got, tt.want) {
					t.Fatalf("seed %d: got %v; want %v", seed, got, tt.want)
				}
			}
		})
	}
}

func TestAssignKeepsToMaxSkew(t *testing.T) {
	abc := problem("a", "b", "c").withSkew(1)
	scarce := abc.withFree(counts{"a": 1, "b": 9, "c": 9})
	heavy := weighted(map[string]float64{"a": 2, "b": 6}).withSkew(1)
	percentages := weighted(map[string]float64{"a": 50, "b": 50, "unused": 1}).withSkew(1)
	tests := map[string]struct {
		p        Problem
		existing []Placed
		machines []Machine
		want     counts
		left     []string
	}{
		"a zone that could never serve does not count": {
			p: abc, machines: like("web", 4, newClass(abc, "web", "a", "b")), want: counts{"a": 2, "b": 2},
		},
		"a full zone counts": {
			p: abc, machines: like("web", 3, newClass(abc, "web").full("a")),
			want: counts{"b": 1, "c": 1}, left: []string{"web-2"},
		},
		"a zone short of hosts holds the others back": {
			p: scarce, machines: like("web", 7, newClass(scarce, "web")),
			want: counts{"a": 1, "b": 2, "c": 2}, left: []string{"web-5", "web-6"},
		},
		"a skewed group still grows in its low zones": {
			p: abc, existing: placed("web", counts{"a": 9}), machines: like("web", 4, newClass(abc, "web")),
			want: counts{"b": 2, "c": 2},
		},
		"the limit outranks the spread of like machines": {
			p: abc, existing: placed("db", counts{"a": 3}), machines: like("web", 4, newClass(abc, "web")),
			want: counts{"b": 2, "c": 2},
		},
		"pinned machines are never skewed": {
			p: abc, machines: like("db", 5, newClass(abc, "db", "a")), want: counts{"a": 5},
		},
		"others keep out of a zone that pins have filled": {
			p: abc, machines: slices.Concat(like("db", 5, newClass(abc, "db", "a")), like("web", 4, newClass(abc, "web"))),
			want: counts{"a": 5, "b": 2, "c": 2},
		},
		"a machine with a choice yields to a pinned one": {
			p: abc, machines: slices.Concat(like("app", 2, newClass(abc, "app").full("c")), like("db", 1, newClass(abc, "db", "a"))),
			want: counts{"a": 1, "b": 1}, left: []string{"app-1"},
		},
		"counts are divided by weights, the smallest being 1": {
			p: heavy, machines: like("web", 4, newClass(heavy, "web").full("a")),
			want: counts{"b": 3}, left: []string{"web-3"},
		},
		"the weight of a zone that does not count loosens nothing": {
			p: percentages, machines: like("web", 3, newClass(percentages, "web", "a", "b").full("a")),
			want: counts{"b": 1}, left: []string{"web-1", "web-2"},
		},
		"a huge limit does not overflow": {
			p: heavy.withSkew(1<<31 - 1), machines: like("web", 4, newClass(heavy, "web").full("a")), want: counts{"b": 4},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			r := Assign(tt.p, tt.existing, tt.machines)
			if got := spread(r, ""); !maps.Equal(got, tt.want) || !slices.Equal(unplaced(r), tt.left) {
				t.Errorf("got %v with %v unplaced; want %v with %v", got, unplaced(r), tt.want, tt.left)
			}
		})
	}
}

func TestAssignExplainsEachZone(t *testing.T) {
	short := problem("d", "c", "b", "a").withFree(counts{"a": 5, "c": 1, "d": 2})
	bare := problem("a").withHosts()
	skewed := problem("a", "b").withSkew(2)
	heavy := weighted(map[string]float64{"a": 1, "b": 2}).withSkew(1)
	tests := map[string]struct {
		p        Problem
		existing []Placed
		machines []Machine   // the last is left unplaced
		want     [][2]string // zone and text
	}{
		"closed, short or used up": {
			p: short, machines: like("web", 4, newClass(short, "web", "b", "c", "d")),
			want: [][2]string{
				{"a", "excluded"},
				{"b", "no free host fits"},
				{"c", "the 1 free host that fits is needed by another machine of the group"},
				{"d", "the 2 free hosts that fit are needed by other machines of the group"},
			},
		},
		"short": {
			p: bare, machines: like("web", 1, &Class{Zones: map[string]Access{"a": {}}}),
			want: [][2]string{{"a", "no free host fits"}},
		},
		"in the words of the machine's own class": {
			p: bare, machines: []Machine{{"x", newClass(bare, "web")}, {"y", newClass(bare, "web").full("a")}},
			want: [][2]string{{"a", "out of capacity"}},
		},
		"too far ahead": {
			p: skewed, machines: like("web", 3, newClass(skewed, "web").full("a")),
			want: [][2]string{{"a", "out of capacity"}, {"b", "max_skew = 2 would be exceeded, with 3 machines here against 0 in a"}},
		},
		"too far ahead for its weight": {
			p: heavy, machines: like("web", 3, newClass(heavy, "web").full("a")),
			want: [][2]string{{"a", "out of capacity"}, {"b", "max_skew = 1 would be exceeded, with 3 machines here against 0 in a, before weighting"}},
		},
		"too far ahead for other machines": {
			p: skewed, existing: placed("db", counts{"b": 1}),
			machines: slices.Concat(like("app", 1, newClass(skewed, "app").full("a")), like("db", 1, newClass(skewed, "db", "b"))),
			want: [][2]string{
				{"a", "excluded"},
				{"b", "max_skew = 2 would be exceeded for other new machines here, with 3 machines here against 0 in a"},
			},
		},
		"of a cloud with no zones": {p: problem(), machines: like("web", 1, &Class{}), want: [][2]string{}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			r := Assign(tt.p, tt.existing, tt.machines)
			got := [][2]string{}
			for _, reason := range r.Unplaced[tt.machines[len(tt.machines)-1].Key] {
				got = append(got, [2]string{reason.Zone, reason.Text})
			}
			if !reflect.DeepEqual(got, tt.want) {
				t.Errorf("got %q; want %q", got, tt.want)
			}
		})
	}
}

func TestAssignAllowsAMaxSkewAboveTheSizeOfTheGroup(t *testing.T) {
	p := weighted(map[string]float64{"light": 1, "heavy": 2}).withSkew(2)
	class := newClass(p, "web").full("heavy")
	class.Zones["light"] = Access{}
	if r := Assign(p, nil, like("web", 1, class)); len(r.Unplaced) > 0 {
		t.Errorf("got %v; want a spot in the light zone", r)
	}
}
