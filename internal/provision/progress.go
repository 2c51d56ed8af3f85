package provision

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

type zoneTally struct{ running, building, failed, removing int }

// logProgress logs the group's condition by zone, now and then during a long wait.
func (r *run) logProgress(ctx context.Context) {
	if time.Since(r.pacer.lastProgress) < progressEvery {
		return
	}
	r.pacer.lastProgress = time.Now()

	tallies := r.tallyByZone()
	var parts []string
	for _, zone := range placement.SortedKeys(tallies) {
		t := tallies[zone]
		parts = append(parts, fmt.Sprintf("%s: %d running, %d building, %d failed, %d being removed",
			zone, t.running, t.building, t.failed, t.removing))
	}
	tflog.Info(ctx, "still waiting; "+strings.Join(parts, "; "))
}

func (r *run) tallyByZone() map[string]*zoneTally {
	tallies := map[string]*zoneTally{}
	in := func(zone string) *zoneTally {
		if tallies[zone] == nil {
			tallies[zone] = &zoneTally{}
		}
		return tallies[zone]
	}
	for _, member := range r.state.Members {
		if member.Status == group.Running {
			in(member.Machine.Zone).running++
		}
	}
	for _, l := range r.launches {
		if l.in(underWay...) {
			in(l.spot.Zone).building++
		}
		for _, failure := range l.failures {
			in(failure.Zone).failed++
		}
	}
	for _, rm := range r.removals {
		if !rm.in(gone, refused) {
			in(rm.Machine.Zone).removing++
		}
	}
	return tallies
}
