package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

func TestAListOfReasonsIsBoundedAndCountsWhatItLeavesOut(t *testing.T) {
	reasons := map[string][]string{}
	for i := range 1000 {
		reasons[fmt.Sprint("m", i)] = []string{fmt.Sprint(i, strings.Repeat(" why", 1000))}
	}
	text := byReason(reasons)
	equal(t, "it is under 32 KB", len(text) < 32<<10, true)
	contains(t, "the list", text, "machine m3:")
	contains(t, "the list", text, "and 996 more, in brief:\n  machine m4:")
	contains(t, "the list", text, "and, for other reasons, 9")
}

func TestEveryVictimIsNamedInAListThatStaysShort(t *testing.T) {
	var victims []group.Victim
	for i := range 10_000 {
		victim := group.Victim{Key: fmt.Sprint("web-", i), Machine: group.Record{ID: "id"}, Reason: group.WasOutdated}
		if i == 500 {
			victim.Reason = group.WasTainted
		}
		victims = append(victims, victim)
	}
	text := strings.Join(strings.Fields(victimList(victims)), " ")
	equal(t, "it is under 10 KB", len(text) < 10<<10, true)
	contains(t, "the list", text, "and 9899 more, web-100 to web-499, web-501 to web-9999: it is outdated")
	contains(t, "the list", text, "and 1 more, web-500: it is tainted")
}

func TestRangesHideNoName(t *testing.T) {
	got := inRanges(strings.Fields("a a1 a2 b08 b09 b10 b12 c1 d2 e3"))
	equal(t, "ranges", strings.Join(got, ", "), "a, a1, a2, b08 to b10, b12, c1, d2, e3")
}
