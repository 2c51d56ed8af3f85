package provision

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

func TestErrorsAreAbridgedOnlyWhenLongTogether(t *testing.T) {
	lines := []string{"z0: listed in evacuate"}
	for z := 1; z < 10; z++ {
		lines = append(lines, fmt.Sprintf("z%d: no Ready machine has 8 cores; node%[1]d is Ready with 4 cores", z))
	}
	byZone := strings.Join(lines, "\n")
	long := strings.Repeat("é", 150)
	tests := map[string]struct {
		machines   int
		text, want string
	}{
		"a few":     {10, byZone, byZone},
		"many":      {100, byZone, "z1, z2, z3 and 6 more: no Ready machine has 8 cores; z0: listed in evacuate"},
		"no room":   {100, "z1: full\nz2: " + long, "z1: full; and other reasons"},
		"one, long": {100, "a" + long, "a" + strings.Repeat("é", 79) + "..."},
	}
	for name, tt := range tests {
		s := group.State{Members: map[string]group.Member{}}
		var report Report
		for i := range tt.machines {
			s.Put(group.Member{Key: fmt.Sprint(i), Error: tt.text})
			report.Unfinished = append(report.Unfinished, Shortfall{Key: fmt.Sprint(i)})
		}
		report.abridgeErrors(&s)
		if got := s.Members["0"].Error; got != tt.want {
			t.Errorf("%s: got %q; want %q", name, got, tt.want)
		}
	}
}
