package provision

import (
	"fmt"
	"slices"
	"strings"
)

// mostSubjectsNamed is how many zones or machines a gist names.
const mostSubjectsNamed = 3

// A Gist is the first clause of some lines, and the zones or machines that they began with.
type Gist struct {
	Subjects []string
	Clause   string
}

// GistOf takes a text of the form "z1, z2: why; details", and drops the details.
func GistOf(text string) Gist {
	line, _, _ := strings.Cut(text, "\n")
	line, _, _ = strings.Cut(line, "; ")
	head, clause, hasHead := strings.Cut(line, ": ")
	if !hasHead {
		return Gist{Clause: line}
	}
	return Gist{Subjects: strings.Split(head, ", "), Clause: clause}
}

// Join adds the subjects of a gist with the same clause.
func (g *Gist) Join(other Gist) {
	for _, subject := range other.Subjects {
		if !slices.Contains(g.Subjects, subject) {
			g.Subjects = append(g.Subjects, subject)
		}
	}
}

func (g *Gist) String() string {
	if len(g.Subjects) == 0 {
		return g.Clause
	}
	head := strings.Join(g.Subjects[:min(len(g.Subjects), mostSubjectsNamed)], ", ")
	if unnamed := len(g.Subjects) - mostSubjectsNamed; unnamed > 0 {
		head += fmt.Sprintf(" and %d more", unnamed)
	}
	return head + ": " + g.Clause
}

// Within words the gist in so many bytes, and adds an ellipsis if that cuts it short.
func (g *Gist) Within(bytes int) string {
	text := g.String()
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "..."
}
