package bundle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// layout says where the units go.
type layout struct {
	// machinesOf has, for each application, the key of each unit's machine.
	machinesOf map[string][]string
	// newMachines has, for each application, the keys of the machines that are made for its units.
	newMachines map[string][]string
	// inContainer says, for each application, whether each unit is in a container on its machine.
	inContainer map[string][]bool
}

// placer places applications after those that their directives name.
type placer struct {
	layout
	bundle     *bundle
	unitCounts map[string]int
	// waiting has the applications that are being placed, each of which needs the next.
	waiting []string
}

// placeUnits places every unit as Juju would in an empty model. A subordinate has no units of its own.
func placeUnits(b *bundle) (*layout, error) {
	counts, err := countUnits(b)
	if err != nil {
		return nil, err
	}
	p := placer{
		layout: layout{
			machinesOf: map[string][]string{}, newMachines: map[string][]string{}, inContainer: map[string][]bool{},
		},
		bundle:     b,
		unitCounts: counts,
	}
	for _, name := range sortedKeys(b.applications) {
		if err := p.place(b.applications[name]); err != nil {
			return nil, err
		}
	}
	return &p.layout, nil
}

func countUnits(b *bundle) (map[string]int, error) {
	counts := map[string]int{}
	total := 0
	largest := ""
	for _, name := range sortedKeys(b.applications) {
		count, err := b.applications[name].unitCount()
		if err != nil {
			return nil, err
		}
		counts[name] = count
		total += count
		if count > counts[largest] {
			largest = name
		}
		if total > MaxUnits {
			return nil, b.applications[largest].units.refuse(
				"with those of the application %s, the bundle has more than the limit of %d units", largest, MaxUnits)
		}
	}
	return counts, nil
}

// unitCount gives any number above MaxUnits as one more than that.
func (a *application) unitCount() (int, error) {
	text, err := a.units.word(a.its("num_units"))
	if err != nil || text == "" {
		return 0, err
	}
	if !plainNumber.MatchString(text) {
		return 0, a.units.refuse("%s must be a whole number, such as 0 or 3", a.its("num_units"))
	}
	count, _ := strconv.Atoi(text) // It saturates.
	return min(count, MaxUnits+1), nil
}

func (p *placer) place(app *application) error {
	if _, isPlaced := p.machinesOf[app.name]; isPlaced {
		return nil
	}
	directives, err := p.directives(app)
	if err != nil {
		return err
	}
	p.waiting = append(p.waiting, app.name)
	for _, d := range directives {
		if err := p.placeTarget(app, d); err != nil {
			return err
		}
	}
	p.waiting = p.waiting[:len(p.waiting)-1]

	machines := make([]string, p.unitCounts[app.name])
	inContainer := make([]bool, len(machines))
	taken := map[string]int{}
	for unit := range machines {
		d := directiveFor(unit, directives)
		inContainer[unit] = d.isContainer
		// A unit that is placed with one in a container joins it there.
		join := func(other int) {
			machines[unit] = p.machinesOf[d.name][other]
			inContainer[unit] = d.isContainer || p.inContainer[d.name][other]
		}
		switch {
		case d.target == listedMachine:
			machines[unit] = d.name
		case d.target == otherUnit:
			join(d.unit)
		case d.target == nextUnit && taken[d.name] < p.unitCounts[d.name]:
			join(taken[d.name])
			taken[d.name]++
		default:
			machines[unit] = fmt.Sprintf("%s/%d", app.name, unit)
			p.newMachines[app.name] = append(p.newMachines[app.name], machines[unit])
		}
	}
	p.machinesOf[app.name] = machines
	p.inContainer[app.name] = inContainer
	return nil
}

func (p *placer) directives(app *application) ([]directive, error) {
	items, err := app.to.items()
	if err != nil {
		return nil, err
	}
	if count := p.unitCounts[app.name]; len(items) > count {
		blamed := app.to
		if app.units.isGiven() && app.units.from.overlay > app.to.from.overlay {
			blamed = app.units
		}
		return nil, blamed.refuse(`the application %s has more items in "to" (%d) than units (%d), which Juju `+
			`refuses too; shorten "to", or raise num_units`, app.name, len(items), count)
	}
	directives := make([]directive, len(items))
	for i, item := range items {
		directives[i], err = p.bundle.readDirective(app, item)
		if err != nil {
			return nil, err
		}
	}
	return directives, nil
}

// longestChain bounds how many applications may each be placed with the next.
const longestChain = 100

// placeTarget places the application that the directive names, if it names one.
func (p *placer) placeTarget(app *application, d directive) error {
	if d.target != otherUnit && d.target != nextUnit {
		return nil
	}
	if start := slices.Index(p.waiting, d.name); start >= 0 {
		return d.at.refuse("the placements go round in a circle: %s on %s; give one of these a machine",
			strings.Join(p.waiting[start:], " on "), d.name)
	}
	if len(p.waiting) > longestChain {
		return d.at.refuse("more than %d applications are each placed with the next", longestChain)
	}
	if count := p.unitCounts[d.name]; d.target == otherUnit && d.unit >= count {
		return d.at.refuse("the application %s is placed on %s/%d, but num_units of %s is %d, and units count from 0",
			app.name, d.name, d.unit, d.name, count)
	}
	return p.place(p.bundle.applications[d.name])
}

func directiveFor(unit int, directives []directive) directive {
	last := len(directives) - 1
	switch {
	case unit <= last:
		return directives[unit]
	case last >= 0 && directives[last].repeats():
		return directives[last]
	default:
		return directive{target: newMachine}
	}
}
