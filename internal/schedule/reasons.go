package schedule

import (
	"slices"
	"strings"
)

// Obstacle is the kind of thing that keeps a machine out of a zone.
type Obstacle string

// The obstacles.
const (
	RuledOut    Obstacle = "ruled out"   // by the configuration
	Unavailable Obstacle = "unavailable" // the cloud says that the zone takes no machines
	NoRoom      Obstacle = "no room"
)

// Reason says why some zones do not take a machine.
type Reason struct {
	Zones    []string
	Obstacle Obstacle
	Text     string
}

// String words the reason, as in "z1, z2: not among zones=z3".
func (r Reason) String() string {
	if len(r.Zones) == 0 {
		return r.Text
	}
	return strings.Join(r.Zones, ", ") + ": " + r.Text
}

// Reasons has the zones that share a reason together.
type Reasons []Reason

// Lines words each reason.
func (rs Reasons) Lines() []string {
	lines := make([]string, len(rs))
	for i, reason := range rs {
		lines[i] = reason.String()
	}
	return lines
}

// String has a line for each reason.
func (rs Reasons) String() string { return strings.Join(rs.Lines(), "\n") }

// with returns the reasons with one more zone.
func (rs Reasons) with(zone string, obstacle Obstacle, text string) Reasons {
	i := slices.IndexFunc(rs, func(r Reason) bool { return r.Text == text })
	if i < 0 {
		return append(rs, Reason{Zones: []string{zone}, Obstacle: obstacle, Text: text})
	}
	rs[i].Zones = append(rs[i].Zones, zone)
	return rs
}
