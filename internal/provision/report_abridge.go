package provision

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

const (
	// mostWholeErrorBytes is how long the errors of a group's members may be together, and all be kept whole.
	mostWholeErrorBytes = 16 << 10
	// mostAbridgedBytes is how long each is otherwise, but for the words that say that some is left out.
	mostAbridgedBytes = 160
	// mostZonesNamed is how many zones an abridged error names for one reason.
	mostZonesNamed = 3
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
			member.Error = abridged(member.Error)
			s.Put(member)
		}
	}
}

// A gist is the first clause of some lines, and the zones or machines that they began with.
type gist struct {
	subjects []string
	clause   string
}

// abridged cuts each line of the form "z1, z2: why; details" to its gist, and joins those that are then
// alike. It keeps as many as there is room for, those of the most zones first. The result is one line,
// which a plan shows in less room than several.
func abridged(text string) string {
	gists := gistsOf(text)
	slices.SortStableFunc(gists, func(a, b gist) int { return cmp.Compare(len(b.subjects), len(a.subjects)) })
	short := gists[0].String()
	if len(short) > mostAbridgedBytes {
		short = strings.ToValidUTF8(short[:mostAbridgedBytes], "") + "..."
	}
	for _, g := range gists[1:] {
		longer := short + "; " + g.String()
		if len(longer) > mostAbridgedBytes {
			return short + "; and other reasons"
		}
		short = longer
	}
	return short
}

func gistsOf(text string) []gist {
	var gists []gist
	for line := range strings.SplitSeq(text, "\n") {
		clause, _, _ := strings.Cut(line, "; ")
		var subjects []string
		if head, rest, hasHead := strings.Cut(clause, ": "); hasHead {
			subjects = strings.Split(head, ", ")
			clause = rest
		}
		if i := slices.IndexFunc(gists, func(g gist) bool { return g.clause == clause }); i >= 0 {
			gists[i].subjects = append(gists[i].subjects, subjects...)
		} else {
			gists = append(gists, gist{subjects: subjects, clause: clause})
		}
	}
	return gists
}

func (g gist) String() string {
	if len(g.subjects) == 0 {
		return g.clause
	}
	head := strings.Join(g.subjects[:min(len(g.subjects), mostZonesNamed)], ", ")
	if unnamed := len(g.subjects) - mostZonesNamed; unnamed > 0 {
		head += fmt.Sprintf(" and %d more", unnamed)
	}
	return head + ": " + g.clause
}
