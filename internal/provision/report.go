package provision

import (
	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Report says what fell short in an apply. The reason for each member is in its
// Error, in the state.
type Report struct {
	// Unfinished lists the keys that were to be built or awaited, and are tainted
	// or pending. Causes has the kinds of failure behind them.
	Unfinished []string
	Causes     map[cloud.ErrorKind]bool

	// Unremoved has a line for each machine or resource whose removal did not finish.
	Unremoved []string
	// Unlabelled has a line for each machine whose labels could not be changed.
	Unlabelled []string

	// RollFailure says why a batch failed and ended the roll.
	RollFailure string
	// RollPostponed says why replacements that were planned were not begun.
	RollPostponed string
	// MovesBlocked says why some machines were not moved: there is no room for them.
	MovesBlocked string
	// Uneven says, zone by zone, why machines had to spill.
	Uneven string

	// Stopped is why the apply ended early: the context's error, or a refusal that
	// made waiting pointless.
	Stopped error
}

// Failed reports whether an update with this report is an error, given whether
// the group is healthy.
func (r Report) Failed(healthy bool) bool {
	return len(r.Unfinished) > 0 && !healthy || len(r.Unremoved) > 0 || len(r.Unlabelled) > 0 || r.RollFailure != ""
}
