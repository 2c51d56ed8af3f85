package provision

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

const (
	// mostWholeErrorBytes is how long the errors of a group's members may be together, and all be kept whole.
	mostWholeErrorBytes = 16 << 10
	// mostAbridgedBytes is how long each is otherwise, but for the words that say that some is left out.
	mostAbridgedBytes = 160
	// leastCutBytes is the shortest that a cause is cut to. Less would say nothing.
	leastCutBytes = 48
)

// abridgeErrors shortens the errors of the keys that the apply left unfinished, if they are long together.
// Each is in the state and in every plan that retries its key. The report keeps the whole text.
func (r Report) abridgeErrors(s *group.State) {
	total := 0
	for _, shortfall := range r.Unfinished {
		total += len(s.Members[shortfall.Key].Error)
	}
	if total <= mostWholeErrorBytes {
		return
	}
	for _, shortfall := range r.Unfinished {
		member := s.Members[shortfall.Key]
		if len(member.Error) > mostAbridgedBytes {
			member.Error = abridged(shortfall.Problems)
			s.Put(member)
		}
	}
}

// A rank orders the gists of an error by how much they tell of the failure.
type rank int

const (
	hasCause rank = iota
	hasNoCause
	ruledOut // the configuration keeps the machine out of these zones
)

type rankedGist struct {
	Gist
	rank rank
}

// abridged has the gists of the problems, the most telling first, for as long as there is room.
// The result is one line, which a plan shows in less room than several.
func abridged(problems []Problem) string {
	const separator = "; "
	gists := rankedGists(problems)
	var parts []string
	room := mostAbridgedBytes
	for i, g := range gists {
		fits := len(g.String()) <= room
		mayBeCut := i == 0 || (g.rank != ruledOut && room >= leastCutBytes)
		if !fits && !mayBeCut {
			parts = append(parts, "and other reasons")
			break
		}
		part := g.Within(shareOf(room, gists[i+1:]))
		parts = append(parts, part)
		room -= len(part) + len(separator)
	}
	return strings.Join(parts, separator)
}

// shareOf is how much of the room one gist may take, so that a long cause does not crowd out the later ones.
func shareOf(room int, later []rankedGist) int {
	causes := 1
	spare := room
	for _, g := range later {
		if g.rank == hasCause {
			causes++
			spare -= len("; " + g.String())
		}
	}
	return min(room, max(spare, room/causes, leastCutBytes))
}

// rankedGists joins the gists that are alike. Within a rank, those of the most zones come first.
func rankedGists(problems []Problem) []rankedGist {
	var gists []rankedGist
	for _, problem := range problems {
		gist := GistOf(problem.Text)
		next := rankedGist{Gist: gist, rank: rankOf(problem, gist)}
		isAlike := func(g rankedGist) bool { return g.Clause == next.Clause && g.rank == next.rank }
		if i := slices.IndexFunc(gists, isAlike); i >= 0 {
			gists[i].Join(gist)
		} else {
			gists = append(gists, next)
		}
	}
	slices.SortStableFunc(gists, func(a, b rankedGist) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(b.Subjects), len(a.Subjects)))
	})
	return gists
}

// rankOf relies on problemOf, which gives a cause to every reason about zones but those that rule them out.
func rankOf(problem Problem, gist Gist) rank {
	isAboutZones := len(gist.Subjects) > 1 || slices.Contains(gist.Subjects, problem.Zone)
	switch {
	case problem.Cause != "":
		return hasCause
	case isAboutZones:
		return ruledOut
	default:
		return hasNoCause
	}
}
