package bundle

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// target is the kind of place that a directive names.
type target int

const (
	newMachine    target = iota
	listedMachine        // one under "machines"
	otherUnit
	nextUnit // the first unit of another application that no such directive has taken yet
)

// directive is one item of "to". For a container, it names the host, since only that is built.
type directive struct {
	target      target
	name        string // of the machine or the application
	unit        int
	at          value
	isContainer bool
}

// repeats reports whether a last directive also places the units after it. Juju gives those new
// machines if it names one machine or one unit.
func (d directive) repeats() bool { return d.target == nextUnit }

var (
	containerTypes = []string{"lxd", "lxc", "kvm"}
	plainNumber    = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)
)

func (b *bundle) readDirective(app *application, item value) (directive, error) {
	text, err := item.word("each item in " + app.its("to"))
	if err != nil {
		return directive{}, err
	}
	place := text
	if container, host, ok := strings.Cut(text, ":"); ok && slices.Contains(containerTypes, container) {
		place = strings.TrimSpace(host)
	}
	name, number, _ := strings.Cut(place, "/")
	unit, numberErr := strconv.Atoi(number)
	namesUnit := numberErr == nil && plainNumber.MatchString(number) && applicationName.MatchString(name)
	_, isListed := b.machines[place]
	refuse := func(reason string) (directive, error) {
		return directive{}, item.refuse("the application %s is placed on %.80q, %s", app.name, text, reason)
	}

	isContainer := place != text
	switch {
	case place == "new":
		return directive{target: newMachine, at: item, isContainer: isContainer}, nil
	case b.applications[place] != nil:
		return directive{target: nextUnit, name: place, at: item, isContainer: isContainer}, nil
	case namesUnit && b.applications[name] != nil:
		return directive{target: otherUnit, name: name, unit: unit, at: item, isContainer: isContainer}, nil
	case isListed:
		return directive{target: listedMachine, name: place, at: item, isContainer: isContainer}, nil
	case slices.Contains(containerTypes, text):
		return directive{target: newMachine, at: item, isContainer: true}, nil
	case plainNumber.MatchString(place):
		return refuse(`but "machines" has no such machine` + b.whyMachinesAreMissing(item))
	case namesUnit || applicationName.MatchString(place):
		return refuse("but the bundle has no such application, or an overlay has removed it")
	case strings.HasPrefix(place, "zone="):
		return refuse(`which a bundle's "to" does not take; use the constraint zones=`)
	default:
		return refuse(`which is not a placement; write a machine's number, "new", an application or a unit ` +
			`such as mysql/0, with "lxd:" or "kvm:" before it for a container`)
	}
}

func (b *bundle) whyMachinesAreMissing(item value) string {
	if b.machinesSection.isGiven() && b.machinesSection.from != item.from {
		return `; the last document that has "machines" must list them all`
	}
	return ""
}
