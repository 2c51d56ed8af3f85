package placement

import (
	"fmt"
	"maps"
	"slices"

	"pgregory.net/rapid"
)

var kinds = []string{"app", "db", "web"}

// A sample is a generated problem.
type sample struct {
	Problem
	Existing []Placed
	Machines []Machine
}

// GoString spells out the classes, which would otherwise print as addresses.
func (s sample) GoString() string {
	text := fmt.Sprintf("%+v\nexisting %v", s.Problem, s.Existing)
	for _, machine := range s.Machines {
		text += fmt.Sprintf("\n%s %+v", machine.Key, *machine.Class)
	}
	return text
}

// bounds are the most that a sample has of each thing.
type bounds struct{ zones, hosts, classes, machines int }

var (
	tiny   = bounds{zones: 3, hosts: 6, classes: 4, machines: 5} // small enough for brute force
	medium = bounds{zones: 5, hosts: 40, classes: 6, machines: 25}
)

func samples(b bounds) *rapid.Generator[sample] {
	return rapid.Custom(func(t *rapid.T) sample {
		s := sample{Problem: drawProblem(t, b)}
		for i := range upTo(t, b.machines) {
			zone := pick(t, append(zoneNames(s.Problem), "gone"))
			s.Existing = append(s.Existing, Placed{fmt.Sprintf("old-%d", i), pick(t, kinds), zone})
		}
		classes := drawClasses(t, s.Problem, 1+upTo(t, b.classes-1))
		for i := range b.machines - upTo(t, b.machines) {
			s.Machines = append(s.Machines, Machine{fmt.Sprintf("new-%d", i), pick(t, classes)})
		}
		return s
	})
}

// smallSamples are for brute force. Half are crowded, since few of the others need the search for lanes.
func smallSamples() *rapid.Generator[sample] { return rapid.OneOf(samples(tiny), crowdedSamples()) }

// crowdedSamples have two kinds with few hosts to spare, and each machine fits hosts of its own.
func crowdedSamples() *rapid.Generator[sample] {
	return rapid.Custom(func(t *rapid.T) sample {
		s := sample{Problem: drawProblem(t, tiny)}
		s.ListsHosts, s.Hosts = true, nil
		for i := range tiny.hosts {
			zone := s.Zones[i%len(s.Zones)].Name
			s.Hosts = append(s.Hosts, Host{fmt.Sprint("h", i), zone, int64(upTo(t, 2)), rarely(t), upTo(t, 1)})
		}
		for i := range upTo(t, 2) {
			s.Existing = append(s.Existing, Placed{fmt.Sprint("old-", i), pick(t, kinds[:2]), pick(t, s.Zones).Name})
		}
		for i := range tiny.machines + upTo(t, 1) {
			fits := slices.DeleteFunc(indexes(tiny.hosts), func(int) bool { return flip(t) })
			s.Machines = append(s.Machines, Machine{fmt.Sprint("new-", i), newClass(s.Problem, kinds[i%2]).fitting(fits...)})
		}
		return s
	})
}

func drawProblem(t *rapid.T, b bounds) Problem {
	p := Problem{Seed: fmt.Sprint(upTo(t, 9)), MaxSkew: upTo(t, 2), ListsHosts: flip(t)}
	weighted, loaded := flip(t), flip(t)
	for i := range b.zones - upTo(t, b.zones-1) {
		z := Zone{Name: fmt.Sprintf("z%d", i)}
		if weighted {
			z.Weight = pick(t, []float64{0, 0.5, 1, 2, 3})
		}
		if loaded {
			z.Load = upTo(t, 3)
		}
		p.Zones = append(p.Zones, z)
	}
	if p.ListsHosts {
		for i := range b.hosts - upTo(t, b.hosts) {
			p.Hosts = append(p.Hosts, Host{
				ID: fmt.Sprintf("h%d", i), Zone: pick(t, p.Zones).Name,
				Size: int64(upTo(t, 2)), Failed: rarely(t), Specialness: upTo(t, 2),
			})
		}
	}
	return p
}

func drawClasses(t *rapid.T, p Problem, n int) []*Class {
	fits := map[string][]int{}
	for _, kind := range kinds {
		fits[kind] = slices.DeleteFunc(indexes(len(p.Hosts)), func(int) bool { return rarely(t) })
	}
	// Few kinds make it likely that classes share one.
	someKinds, mixed := kinds[:1+upTo(t, len(kinds)-1)], !rarely(t)
	classes := make([]*Class, n)
	for i := range classes {
		kind := pick(t, someKinds)
		c := newClass(p, kind)
		switch upTo(t, 3) {
		case 1:
			c = newClass(p, kind, pick(t, p.Zones).Name)
		case 2:
			c = newClass(p, kind, pick(t, p.Zones).Name, pick(t, p.Zones).Name)
		case 3:
			c.Zones[pick(t, p.Zones).Name] = Access{}
		}
		if flip(t) {
			c.full(pick(t, p.Zones).Name)
		}
		classes[i] = c.fitting(fits[kind]...)
		if mixed {
			c.fitting(slices.DeleteFunc(indexes(len(p.Hosts)), func(int) bool { return upTo(t, 2) == 2 })...)
		}
	}
	return classes
}

// drawStartZones puts the sample's machines in zones.
func drawStartZones(t *rapid.T, s sample) []Movable {
	movable := make([]Movable, len(s.Machines))
	for i, machine := range s.Machines {
		movable[i] = Movable{machine, pick(t, append(zoneNames(s.Problem), "gone"))}
	}
	return movable
}

// reordered shuffles all but the machines, and gives each its own copy of its class.
func reordered(t *rapid.T, s sample) sample {
	out := s
	out.Zones, out.Existing, out.Hosts, out.Machines = shuffle(t, s.Zones), shuffle(t, s.Existing), shuffle(t, s.Hosts), nil
	for _, machine := range s.Machines {
		class := &Class{Kind: machine.Class.Kind, Zones: maps.Clone(machine.Class.Zones)}
		for _, h := range machine.Class.Hosts {
			class.Hosts = append(class.Hosts, slices.Index(out.Hosts, s.Hosts[h]))
		}
		out.Machines = append(out.Machines, Machine{machine.Key, class})
	}
	return out
}

func upTo(t *rapid.T, n int) int            { return rapid.IntRange(0, n).Draw(t, "n") }
func flip(t *rapid.T) bool                  { return rapid.Bool().Draw(t, "flip") }
func rarely(t *rapid.T) bool                { return upTo(t, 3) == 3 }
func pick[T any](t *rapid.T, from []T) T    { return rapid.SampledFrom(from).Draw(t, "pick") }
func shuffle[T any](t *rapid.T, in []T) []T { return rapid.Permutation(in).Draw(t, "order") }
