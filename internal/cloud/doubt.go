package cloud

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// A list can be well formed and still lack what it should have, as when a proxy or a
// replica answers for the cloud. Nothing in the reply shows that, but other things may.

const (
	firstReread = 500 * time.Millisecond
	mostRereads = 4 // 7.5 seconds in all, as each wait is twice the last
)

// Belief says whether a list can be taken at its word.
type Belief int

// The beliefs.
const (
	Believed Belief = iota
	// Doubted is for a list that lacks something which it is known, or expected, to have.
	Doubted
)

// DoubtIf returns Doubted if the condition holds.
func DoubtIf(condition bool) Belief {
	if condition {
		return Doubted
	}
	return Believed
}

// ReadUntilBelieved repeats a read for some seconds while its answer is Doubted, and
// returns the last belief. It stops at an error.
func ReadUntilBelieved(ctx context.Context, read func() (Belief, error)) (Belief, error) {
	for rereads := 0; ; rereads++ {
		belief, err := read()
		if err != nil || belief == Believed || rereads == mostRereads {
			return belief, err
		}
		tflog.Debug(ctx, "a list lacks something that it should have; reading it again")
		if err := Sleep(ctx, firstReread<<rereads); err != nil {
			return Doubted, Classified(err)
		}
	}
}

// DoubtedListing is the error of a List whose listing of the group stayed Doubted,
// although all the query's IDs were read.
func DoubtedListing(cloudName string) *PartialListing {
	return &PartialListing{Err: Errorf(Transient,
		"%s leaves machines out of its list of the group that it shows when asked for their IDs", cloudName)}
}

// ReadZones returns what read gives, once that has a zone. No cloud that can build
// a machine has none, and believing it would make every zone seem to have gone.
func ReadZones[Z any](ctx context.Context, cloudName string, read func() ([]Z, error)) ([]Z, error) {
	var zones []Z
	belief, err := ReadUntilBelieved(ctx, func() (_ Belief, err error) {
		zones, err = read()
		return DoubtIf(len(zones) == 0), err
	})
	if err != nil {
		return nil, err
	}
	if belief == Doubted {
		return nil, Errorf(Transient, "%s lists no availability zones; check its API and any proxy before it", cloudName)
	}
	return zones, nil
}
