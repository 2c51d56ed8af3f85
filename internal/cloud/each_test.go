package cloud

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

const testWorkers = 4

// launchOutcome is what LaunchEach reported for one request, and when.
type launchOutcome struct {
	begun   bool
	reports int
	after   time.Duration
	machine Machine
	err     error
}

func requestsInZone(zone string, count int) []Request {
	return slices.Repeat([]Request{{Zone: zone}}, count)
}

// launchOnFakeClock runs LaunchEach, and gives launch the index of each request.
func launchOnFakeClock(t *testing.T, requests []Request, launch func(int) (Machine, error)) []launchOutcome {
	t.Helper()
	for i := range requests {
		requests[i].Marks.Key = strconv.Itoa(i)
	}
	outcomes := make([]launchOutcome, len(requests))
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		LaunchEach(t.Context(), requests, testWorkers, func(req Request) (Machine, error) {
			i, _ := strconv.Atoi(req.Marks.Key)
			outcomes[i].begun = true
			return launch(i)
		}, func(i int, m Machine, err error) {
			outcomes[i].reports++
			outcomes[i].after = time.Since(start)
			outcomes[i].machine = m
			outcomes[i].err = err
		})
	})
	for i, outcome := range outcomes {
		if outcome.reports != 1 {
			t.Fatalf("request %d was reported %d times", i, outcome.reports)
		}
	}
	return outcomes
}

func launchInASecond(int) (Machine, error) {
	time.Sleep(time.Second)
	return Machine{ID: "made"}, nil
}

func TestASilentZoneHoldsUpNoOtherAndIsTriedOnlyOnce(t *testing.T) {
	for _, kind := range []ErrorKind{Transient, Unsettled} {
		requests := slices.Concat(requestsInZone("silent", 20), requestsInZone("sound", 20))
		outcomes := launchOnFakeClock(t, requests, func(i int) (Machine, error) {
			if requests[i].Zone == "sound" {
				return launchInASecond(i)
			}
			time.Sleep(OutageLimit)
			return Machine{}, Errorf(kind, "no answer")
		})
		for i, got := range outcomes[20:] {
			if got.err != nil || got.after > 10*time.Second {
				t.Errorf("%s: launch %d of the sound zone: %+v", kind, i, got)
			}
		}
		for i, got := range outcomes[testWorkers:20] {
			if got.begun || got.machine.ID != "" || KindOf(got.err) != Transient || got.after != OutageLimit {
				t.Errorf("%s: waiting launch %d of the silent zone: %+v", kind, i, got)
			}
		}
	}
}

func TestSoundZonesKeepEveryWorkerBusy(t *testing.T) {
	for name, requests := range map[string][]Request{
		"one zone":     requestsInZone("a", 20),
		"uneven zones": slices.Concat(requestsInZone("a", 17), requestsInZone("b", 2), requestsInZone("c", 1)),
	} {
		var last time.Duration
		for _, outcome := range launchOnFakeClock(t, requests, launchInASecond) {
			last = max(last, outcome.after)
		}
		if want := 20 / testWorkers * time.Second; last != want {
			t.Errorf("%s took %s, want %s", name, last, want)
		}
	}
}

func TestFailuresThatAreNoSignOfASilentZone(t *testing.T) {
	tests := map[string]struct {
		host    string
		machine Machine
		kind    ErrorKind
	}{
		"a machine is reported":   {machine: Machine{ID: "taken"}, kind: Transient},
		"the zone refuses":        {kind: NoCapacity},
		"the launch names a host": {host: "some host", kind: Unsettled},
	}
	for name, tt := range tests {
		requests := slices.Repeat([]Request{{Zone: "a", Host: tt.host}}, 20)
		outcomes := launchOnFakeClock(t, requests, func(i int) (Machine, error) {
			if i > 0 {
				return launchInASecond(i)
			}
			time.Sleep(1500 * time.Millisecond)
			return tt.machine, Errorf(tt.kind, "failed")
		})
		for _, got := range outcomes[1:] {
			if got.err != nil {
				t.Errorf("%s: another launch failed: %v", name, got.err)
			}
		}
	}
}
