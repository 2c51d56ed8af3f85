package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// mostNearMisses is how many hosts a message names as nearly fitting.
const mostNearMisses = 3

func (inv Inventory) freeStatus() string { return cmp.Or(inv.FreeStatus, "free") }

// detail is how much a wording tells.
type detail int

const (
	inDetail detail = iota
	// inGist names no host and gives no count, so that many zones can share the words.
	inGist
)

// A wording tells how the hosts of one zone suit one shape.
type wording struct {
	*fit
	zone       string
	detail     detail
	group      string // the name of the group that asks
	freeStatus string
	// mayLackMisfits says that the zone may have free hosts that do not fit, and that were not read.
	mayLackMisfits bool
}

func (s *Scheduler) wording(demand Demand, zone string, d detail) wording {
	return wording{
		fit:            s.fit(demand),
		zone:           zone,
		detail:         d,
		group:          s.group.Name,
		freeStatus:     s.inventory.freeStatus(),
		mayLackMisfits: slices.Contains(s.inventory.PartlyRead, zone),
	}
}

// shortage says why no free host of the zone fits.
func (w wording) shortage() string {
	text := "no machine is " + w.freeStatus
	if misses := w.nearMisses(); misses != "" {
		text = "no " + w.freeStatus + " machine " + misses
	} else if w.mayLackMisfits && len(w.needs) > 0 {
		text = "no " + w.freeStatus + " machine " + w.wanted()
	}
	return text + w.busyHosts(func(*HostClass) bool { return true })
}

// otherHosts continues the reason of a zone that has free hosts which fit, with what its other free
// hosts lack, and which other groups hold any more that fit.
func (w wording) otherHosts() string {
	if w.in(w.zone).free == 0 {
		return ""
	}
	text := w.busyHosts(w.isOfOtherGroup)
	if misses := w.nearMisses(); misses != "" {
		text = ", and no other " + w.freeStatus + " machine " + misses + text
	}
	return text
}

func (w wording) isOfOtherGroup(class *HostClass) bool {
	return class.Group != "" && class.Group != w.group
}

// busyHosts continues a reason by counting the hosts that fit and are of interest, by their status and
// any other group that holds them.
func (w wording) busyHosts(isOfInterest func(*HostClass) bool) (text string) {
	busy := map[string]int{}
	for _, i := range w.table.inZone[w.zone] {
		class := &w.table.hosts[i]
		if w.unmet(i) > 0 || !isOfInterest(class) {
			continue
		}
		status := class.Busy
		if w.isOfOtherGroup(class) {
			status += " for the group " + class.Group
		}
		busy[status] += class.Count
	}
	for _, status := range placement.SortedKeys(busy) {
		switch {
		case w.detail == inGist:
			text += "; some that fit are " + status
		case busy[status] == 1:
			text += "; 1 that fits is " + status
		default:
			text += fmt.Sprintf("; %d that fit are %s", busy[status], status)
		}
	}
	return text
}

// nearMisses completes "no free machine ..." with the needs and, in detail, the free
// hosts of the zone that come nearest to them. It is empty if none falls short.
func (w wording) nearMisses() string {
	if !slices.ContainsFunc(w.table.inZone[w.zone], w.fallsShort) {
		return ""
	}
	text := w.wanted()
	if w.detail == inDetail {
		text += "; " + strings.Join(w.nearest(), "; ")
	}
	return text
}

// wanted completes "no free machine ..." with the needs.
func (w wording) wanted() string {
	texts := make([]string, len(w.needs))
	for i, need := range w.needs {
		texts[i] = need.Text
	}
	return joinPhrases(texts, "has ")
}

// example continues the gist of many zones with one host of this zone that nearly fits, if it has any.
func (w wording) example() string {
	nearest := w.nearest()
	if len(nearest) == 0 {
		return ""
	}
	return "; in " + w.zone + ", for example, " + nearest[0]
}

// fallsShort reports whether host i is free, and is known not to fit.
func (w wording) fallsShort(i int) bool {
	class := &w.table.hosts[i]
	return w.unmet(i) > 0 && class.Busy == "" && !class.unsurveyed
}

// nearest describes, in order, the first few of the free hosts that miss the fewest needs.
func (w wording) nearest() []string {
	var nearest []string
	fewestUnmet := len(w.needs)
	for _, i := range w.table.inZone[w.zone] {
		unmet := w.unmet(i)
		if unmet > fewestUnmet || !w.fallsShort(i) {
			continue
		}
		if unmet < fewestUnmet {
			fewestUnmet = unmet
			nearest = nil
		}
		// A description begins with the host's name, so most need not be made.
		comesTooLate := len(nearest) == mostNearMisses && w.table.hosts[i].Name > nearest[mostNearMisses-1]
		if !comesTooLate {
			nearest = append(nearest, w.nearMiss(w.table.hosts[i].Host))
			slices.Sort(nearest)
			nearest = nearest[:min(mostNearMisses, len(nearest))]
		}
	}
	return nearest
}

// nearMiss names the host, and says how it falls short of the needs.
func (w wording) nearMiss(host cloud.Host) string {
	unmet := cloud.Keep(w.needs, func(need cloud.Need) bool { return !need.Met(host) })
	lacks := make([]string, len(unmet))
	for i, need := range unmet {
		lacks[i] = need.Lack(host)
		if len(w.needs) == 1 {
			lacks[i] = cmp.Or(need.ShortLack, lacks[i])
		}
	}
	return cmp.Or(host.Name, "one") + " is " + w.freeStatus + " " + joinPhrases(lacks, "with ")
}

// joinPhrases lists the phrases, and says a prefix that several share only once, where the first
// of them stood: "has tag gpu and 8 cores, and is in pool lab".
func joinPhrases(phrases []string, prefix string) string {
	var clauses, shared []string
	sharedAt := 0
	for _, phrase := range phrases {
		rest, hasPrefix := strings.CutPrefix(phrase, prefix)
		if !hasPrefix {
			clauses = append(clauses, phrase)
			continue
		}
		if len(shared) == 0 {
			sharedAt = len(clauses)
		}
		shared = append(shared, rest)
	}
	if len(shared) > 0 {
		clauses = slices.Insert(clauses, sharedAt, prefix+joinList(shared, " and "))
	}
	if len(shared) > 1 {
		return joinList(clauses, ", and ")
	}
	return joinList(clauses, " and ")
}

// joinList gives the likes of "a, b and c".
func joinList(items []string, lastSeparator string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + lastSeparator + items[last]
}
