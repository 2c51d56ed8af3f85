package provision

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Terraform starts independent groups at the same moment, and tells none of them about the others.
// So before a group first takes hosts, it gives the others a moment to say what they want.
const (
	// arrivalGap is how long after one group has appeared another may still be about to.
	arrivalGap = time.Second
	// gatherLimit bounds the wait for groups that are slow to read the cloud, or that keep coming.
	gatherLimit = 15 * time.Second
	gatherEvery = 50 * time.Millisecond
)

// wantList has the hosts that the groups of one plan or apply have yet to find. It knows groups
// by name, since a new one has no ID while it is planned.
type wantList struct {
	mu    sync.Mutex
	wants map[string]schedule.Want
	// reading counts the groups that are still working out what they want.
	reading     int
	hasAppeared map[string]bool
	lastArrival time.Time
}

func newWantList() *wantList {
	return &wantList{wants: map[string]schedule.Want{}, hasAppeared: map[string]bool{}}
}

// expect makes gather wait for the group, until the function that it returns is first called.
func (w *wantList) expect(name string) (hasSpoken func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reading++
	if !w.hasAppeared[name] {
		w.hasAppeared[name] = true
		w.lastArrival = time.Now()
	}
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.reading--
	})
}

// gather returns once the groups that are starting have all said what they want, or ctx has ended.
func (w *wantList) gather(ctx context.Context) {
	backOff{first: gatherEvery, longest: gatherEvery, limit: gatherLimit}.await(ctx, w.isComplete)
}

func (w *wantList) isComplete() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reading == 0 && time.Since(w.lastArrival) >= arrivalGap
}

// put replaces the group's want.
func (w *wantList) put(want schedule.Want) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wants[want.Group.Name] = want
}

func (w *wantList) withdraw(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.wants, name)
}

// ofOthers lists the wants of the other groups that want anything, by name.
func (w *wantList) ofOthers(name string) []schedule.Want {
	w.mu.Lock()
	defer w.mu.Unlock()
	var others []schedule.Want
	for _, other := range slices.Sorted(maps.Keys(w.wants)) {
		if other != name && len(w.wants[other].Requests) > 0 {
			others = append(others, w.wants[other])
		}
	}
	return others
}
