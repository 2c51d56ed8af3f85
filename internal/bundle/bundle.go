// Package bundle works out which machines a Juju bundle needs. It does no I/O.
//
// It reads only what bears on machines. Charm options, which hold secrets, are never looked at.
package bundle

import (
	"fmt"
	"slices"
)

// Limits on one call of Members. Lowering one would break configurations.
const (
	// MaxBytes bounds the bundle and its overlays together.
	MaxBytes = 2 << 20
	// MaxOverlays bounds the overlays, whether they have texts of their own or follow another document.
	MaxOverlays = 100
	// MaxUnits bounds the units of all applications, those that share a machine included.
	MaxUnits = 100_000
	// MaxValues bounds the keys and values that are read, counting an alias's each time it is used.
	MaxValues = 1_000_000
	// MaxNameLength bounds an application's name, in bytes, so that it can name a spread group.
	MaxNameLength = 256
)

// Rules are what the packages above this one know of a group.
type Rules struct {
	MaxMachines int
	// CheckKey says why a member may not have the key.
	CheckKey func(key string) error
	// Release is equal for the series and the base of one release, and empty for a name that it does not know.
	Release func(image string) string
}

// Member is one machine to build. An empty field leaves the matter to the group.
type Member struct {
	Constraints string
	Image       string
	SpreadGroup string
}

// Members returns the machines of a bundle by key: those under "machines" by their own keys, and one
// called app/N for each unit N of app that needs a new machine. Every error is an *Error.
func Members(rules Rules, text string, overlays ...string) (map[string]Member, error) {
	documents, err := readDocuments(slices.Concat([]string{text}, overlays))
	if err != nil {
		return nil, err
	}
	merged, err := merge(documents)
	if err != nil {
		return nil, err
	}
	placed, err := placeUnits(merged)
	if err != nil {
		return nil, err
	}
	if err := checkMachineCount(merged, placed, rules.MaxMachines); err != nil {
		return nil, err
	}
	members, err := describeMachines(merged, placed, rules)
	if err != nil {
		return nil, err
	}
	for key, name := range spreadGroups(placed.machinesOf) {
		if member := members[key]; member.SpreadGroup == "" {
			member.SpreadGroup = name
			members[key] = member
		}
	}
	return members, nil
}

func checkMachineCount(b *bundle, placed *layout, most int) error {
	count := len(b.machines)
	// The blame goes to whatever asks for the most.
	largest := b.machinesSection
	largestShare := count
	for _, name := range sortedKeys(placed.newMachines) {
		share := len(placed.newMachines[name])
		count += share
		if share > largestShare {
			largest = b.applications[name].units
			largestShare = share
		}
	}
	switch {
	case count == 0:
		return &Error{Problem: `the bundle has no machines to build: with any overlays merged, it has nothing ` +
			`under a top-level "machines", and nothing under a top-level "applications" has num_units above 0`}
	case count > most:
		return largest.refuse("the bundle needs %d machines, %d of them for this, and a group may have %d; "+
			"split the bundle", count, largestShare, most)
	default:
		return nil
	}
}

// Error says what is wrong with a bundle, and where.
type Error struct {
	// Overlay is 0 for the bundle's text, and otherwise counts the overlays' texts from 1.
	Overlay int
	// Document and Line count from 1 within that text. Each is 0 if it is not known.
	Document, Line int
	Problem        string
}

func (e *Error) Error() string {
	place := "the bundle"
	if e.Overlay > 0 {
		place = fmt.Sprintf("overlay %d", e.Overlay)
	}
	if e.Document > 1 {
		place = fmt.Sprintf("document %d of %s", e.Document, place)
	}
	switch {
	case e.Line > 0:
		return fmt.Sprintf("at line %d, in %s: %s", e.Line, place, e.Problem)
	case e.Overlay > 0 || e.Document > 1:
		return fmt.Sprintf("in %s: %s", place, e.Problem)
	default:
		return e.Problem
	}
}
