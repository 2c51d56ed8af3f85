package bundle

import (
	"fmt"
	"strings"
	"testing"
)

// repeated formats the text n times, each time with its number as the only argument.
func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// applicationsOnAll returns applications that each have a unit on every listed machine.
func applicationsOnAll(applications, machines int) string {
	settings := fmt.Sprintf("    charm: a\n    num_units: %d\n    to:\n%s", machines, repeated(machines, "    - '%d'\n"))
	return "applications:\n" + repeated(applications, "  a%d:\n"+settings)
}

// largeBundles are ways to write a bundle of n machines, each of which comes near a different limit.
var largeBundles = map[string]func(n int) string{
	"one application": func(n int) string {
		return fmt.Sprintf("applications: {a: {charm: a, num_units: %d}}", n)
	},
	"an application for each": func(n int) string {
		return "applications:\n" + repeated(n, "  a%d: {charm: a, num_units: 1, constraints: cores=4 mem=8G}\n")
	},
	"listed, with units of three applications": func(n int) string {
		machines := repeated(n, "  '%d':\n    constraints: arch=amd64 cores=16 mem=64G tags=compute,ssd zones=az1\n"+
			"    base: ubuntu@22.04\n")
		return "machines:\n" + machines + applicationsOnAll(3, n)
	},
	"merged from an anchor, with units of ten": func(n int) string {
		return "big: &big {constraints: arch=amd64 cores=16 mem=64G tags=compute, base: ubuntu@22.04, annotations: {}}\n" +
			"machines:\n" + repeated(n, "  '%d': {<<: *big}\n") + applicationsOnAll(10, n)
	},
}

func TestLimitsLeaveRoomForTheLargestGroup(t *testing.T) {
	for name, write := range largeBundles {
		members, err := Members(rules, write(rules.MaxMachines))
		if err != nil || len(members) != rules.MaxMachines {
			t.Errorf("%s: got %d machines and %v; want %d", name, len(members), err, rules.MaxMachines)
		}
	}
}

func BenchmarkMembers(b *testing.B) {
	for _, name := range sortedKeys(largeBundles) {
		for _, machines := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d", name, machines), func(b *testing.B) {
				text := largeBundles[name](machines)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Members(rules, text); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
