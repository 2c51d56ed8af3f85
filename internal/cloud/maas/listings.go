package maas

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// listings remembers which hosts the driver has listed, so that a survey lists only the others.
// It does no I/O, and is not safe for concurrent use.
type listings []listing

// listing says that every host of the filter has been seen, by reads that began no earlier than at.
type listing struct {
	filter hostFilter
	at     time.Time
}

// lacking returns filters for the hosts of wanted that no listing begun after the given time has, and
// when the oldest listing began that has any of the others. That is now if there is none.
func (ls listings) lacking(wanted hostFilter, after, now time.Time) (rest []hostFilter, oldest time.Time) {
	rest = []hostFilter{wanted}
	oldest = now
	for _, l := range slices.Backward(ls) {
		if !l.at.After(after) {
			continue
		}
		if left, isOfUse := l.takeFrom(rest); isOfUse && len(left) <= mostListings {
			rest = left
			oldest = earlier(oldest, l.at)
		}
	}
	return rest, oldest
}

// takeFrom returns the filters without the listing's hosts, and whether it has any of theirs.
func (l listing) takeFrom(filters []hostFilter) (left []hostFilter, isOfUse bool) {
	for _, f := range filters {
		rest, hasSome := f.without(l.filter)
		if !hasSome {
			rest = []hostFilter{f}
		}
		left = append(left, rest...)
		isOfUse = isOfUse || hasSome
	}
	return left, isOfUse
}

// with adds a listing, in place of those that then tell nothing more.
func (ls listings) with(added listing) listings {
	isOutdone := func(l listing) bool { return added.filter.includes(l.filter) && !l.at.After(added.at) }
	return append(slices.DeleteFunc(ls, isOutdone), added)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// sharedHardware is the hardware that listings of one status ask for, on behalf of all groups. A listing cannot
// leave out the hosts of one that asked for more, so every change of it lists those again.
type sharedHardware struct {
	hardware
	use hardwareUse
}

type hardwareUse int

const (
	unasked hardwareUse = iota
	gathering
	listedWith
)

// including returns what also serves a group that asks for wanted. Once it has been listed with, it
// changes only once more, to any hardware.
func (s sharedHardware) including(wanted hardware) sharedHardware {
	switch {
	case s.use == unasked:
		return sharedHardware{hardware: wanted, use: gathering}
	case s.use == gathering:
		return sharedHardware{hardware: s.or(wanted), use: gathering}
	case s.includes(wanted):
		return s
	default:
		return sharedHardware{use: listedWith}
	}
}

// isShared says whether the selection's listings are made to serve other groups too. One that wants fresh
// reads is a group's own question, and asks for no more hosts than it must.
func isShared(selection cloud.HostSelection) bool {
	return selection.After.IsZero() && len(selection.Specs) > 0
}
