package provision

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

func TestErrorsAreAbridgedOnlyWhenLongTogether(t *testing.T) {
	noRoom := func(text string) Problem { return Problem{Cause: failover.NoRoom, Text: text} }
	byZone := []Problem{{Zone: "z0", Text: "z0: listed in evacuate"}}
	for z := 1; z < 10; z++ {
		byZone = append(byZone, noRoom(fmt.Sprintf("z%d: no Ready machine has 8 cores; node%[1]d is Ready with 4", z)))
	}
	ruledOut := Problem{Text: "z2, z3, z4, z5, z6: not listed in zones"}
	long := strings.Repeat("x", 300)
	tests := map[string]struct {
		machines int
		problems []Problem
		want     string
	}{
		"a few":     {10, byZone, Lines(byZone)},
		"many":      {100, byZone, "z1, z2, z3 and 6 more: no Ready machine has 8 cores; z0: listed in evacuate"},
		"one, long": {100, []Problem{noRoom("a" + strings.Repeat("é", 150))}, "a" + strings.Repeat("é", 79) + "..."},
		"confined to a full zone": {
			70, []Problem{ruledOut, noRoom("z1: " + long)}, "z1: " + long[:156] + "...; and other reasons",
		},
		"two long causes": {
			100, []Problem{noRoom("z1: a" + long), noRoom("z2: b" + long)},
			"z1: a" + long[:75] + "...; z2: b" + long[:70] + "...",
		},
		"ruled-out zones last": {
			100, []Problem{ruledOut, {Text: "time ran out"}, noRoom("z1: full; " + long)},
			"z1: full; time ran out; z2, z3, z4 and 2 more: not listed in zones",
		},
	}
	for name, tt := range tests {
		s := group.State{Members: map[string]group.Member{}}
		var report Report
		for i := range tt.machines {
			s.Put(group.Member{Key: fmt.Sprint(i), Error: Lines(tt.problems)})
			report.Unfinished = append(report.Unfinished, Shortfall{Key: fmt.Sprint(i), Problems: tt.problems})
		}
		report.abridgeErrors(&s)
		if got := s.Members["0"].Error; got != tt.want {
			t.Errorf("%s: got %q; want %q", name, got, tt.want)
		}
	}
}
