package failover

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

var errRefused = errors.New("refused")

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v; want %+v", what, got, want)
	}
}

func newHistory() *History { return New(Policy{MaxAttempts: 3}, Memory{}) }

// failure is a launch of the key "k" that began in the first epoch.
func failure(cause Cause, zone string) Failure {
	spot := placement.Spot{Zone: zone, Host: "host-" + zone}
	return Failure{Key: "k", Shape: "small", SpecHash: "spec", Spot: spot, Cause: cause, Err: errRefused}
}

// describe words the exclusions, as in "closed a, avoid b".
func describe(e Exclusions) string {
	var words []string
	for _, zone := range slices.Sorted(maps.Keys(e.Closed)) {
		words = append(words, "closed "+zone)
	}
	for _, zone := range e.Avoid {
		words = append(words, "avoid "+zone)
	}
	return strings.Join(words, ", ")
}

func TestCauseOf(t *testing.T) {
	for kind, want := range map[cloud.ErrorKind]Cause{
		cloud.NoCapacity: NoRoom, cloud.HostTaken: HostTaken, cloud.BootFailed: BootFailed,
		cloud.Throttled: Throttled, cloud.Transient: Unanswered, cloud.Unsettled: Unsettled,
		cloud.Quota: Quota, cloud.Invalid: Invalid, cloud.Denied: Denied,
	} {
		equal(t, string(kind), CauseOf(fmt.Errorf("wrapped: %w", cloud.Errorf(kind, "no"))), want)
	}
	equal(t, "unclassified", CauseOf(errRefused), Unanswered)
}

func TestHeldRoom(t *testing.T) {
	for cause, want := range map[Cause]bool{BootFailed: true, Hung: true, NoRoom: false, Unscheduled: false, Quota: false} {
		equal(t, string(cause), cause.HeldRoom(), want)
	}
}

func TestWhatEachCauseLeadsTo(t *testing.T) {
	tests := map[Cause]struct {
		verdict                       Verdict
		sameKey, sameShape, elsewhere string
		strikes                       int
		usesAnAttempt                 bool
	}{
		NoRoom:      {TryAgain, "closed a", "closed a", "", 0, false},
		HostTaken:   {TryAgain, "", "", "", 0, false},
		Quota:       {TryAgain, "", "", "", 0, false},
		BootFailed:  {TryAgain, "avoid a", "", "", 1, true},
		Hung:        {TryAgain, "avoid a", "avoid a", "avoid a", strikeLimit, true},
		Unscheduled: {TryAgain, "closed a, avoid a", "closed a, avoid a", "avoid a", strikeLimit, false},
		Unanswered:  {TryAgain, "closed a, avoid a", "avoid a", "avoid a", strikeLimit, false},
		Unsettled:   {GiveUp, "closed a, avoid a", "avoid a", "avoid a", strikeLimit, false},
		Throttled:   {GiveUp, "", "", "", 0, false},
		Invalid:     {GiveUp, "", "", "", 0, false},
		Denied:      {GiveUp, "", "", "", 0, false},
	}
	for cause, tt := range tests {
		t.Run(string(cause), func(t *testing.T) {
			h := New(Policy{MaxAttempts: 2}, Memory{})
			equal(t, "verdict", h.Record(failure(cause, "a")), tt.verdict)
			equal(t, "for the key", describe(h.Exclusions("k", "small")), tt.sameKey)
			equal(t, "for its shape", describe(h.Exclusions("like", "small")), tt.sameShape)
			equal(t, "for another shape", describe(h.Exclusions("unlike", "large")), tt.elsewhere)
			equal(t, "has a reason to avoid", h.WhyAvoided("a") != "", tt.elsewhere != "")
			equal(t, "strikes", h.Strikes("k")["a"], tt.strikes)
			equal(t, "host taken", h.IsTaken("host-a"), cause == HostTaken)
			equal(t, "spec refused", h.Refusal("spec") != nil, cause == Invalid || cause == Denied)
			equal(t, "another spec refused", h.Refusal("other") != nil, cause == Denied)
			equal(t, "hosts blamed where none is listed", len(h.AvoidedHosts())+len(h.FailedHosts()), 0)
			equal(t, "a failed boot is then the last", h.Record(failure(BootFailed, "b")) == GiveUp, tt.usesAnAttempt)
		})
	}
}

func TestAttemptsAreCountedByKey(t *testing.T) {
	h := New(Policy{MaxAttempts: 2}, Memory{})
	other := failure(BootFailed, "a")
	other.Key = "other"
	h.Record(other)
	equal(t, "first", h.Record(failure(BootFailed, "a")), TryAgain)
	equal(t, "second", h.Record(failure(Hung, "b")), GiveUp)
}

func TestAListedHostTakesTheBlameForTheFirstFailedBoot(t *testing.T) {
	h := New(Policy{MaxAttempts: 3, ListsHosts: true}, Memory{FailedHosts: []string{"host-a", "earlier"}})
	h.Record(failure(BootFailed, "a"))
	equal(t, "after one", describe(h.Exclusions("k", "small")), "")
	equal(t, "avoided hosts", h.AvoidedHosts(), []string{"host-a"})
	equal(t, "failed hosts, oldest first", h.FailedHosts(), []string{"earlier", "host-a"})
	h.Record(failure(BootFailed, "a"))
	equal(t, "after two", describe(h.Exclusions("k", "small")), "avoid a")
	h.CameUp(placement.Spot{Zone: "b", Host: "earlier"})
	equal(t, "failed hosts after one has booted", h.FailedHosts(), []string{"host-a"})
}

func TestTheOldestFailedHostIsForgotten(t *testing.T) {
	h := newHistory()
	for n := range mostFailedHosts + 1 {
		h.HostFailed(fmt.Sprint(n))
	}
	equal(t, "count", len(h.FailedHosts()), mostFailedHosts)
	equal(t, "oldest", h.FailedHosts()[0], "1")
}

func TestOnlyRoomFreedInAZoneOpensItAgain(t *testing.T) {
	h := newHistory()
	h.Record(failure(NoRoom, "a"))
	h.Removed("a", false)
	h.Removed("b", true)
	equal(t, "with no room freed there", h.Exclusions("k", "small").Request("k"),
		schedule.Request{Key: "k", Closed: map[string]string{"a": "refused"}})
	h.Removed("a", true)
	equal(t, "with room freed", describe(h.Exclusions("k", "small")), "")

	refusal := failure(NoRoom, "a")
	h.Record(refusal)
	equal(t, "after a refusal of an earlier launch", describe(h.Exclusions("k", "small")), "")
	refusal.Began = h.Epoch()
	h.Record(refusal)
	equal(t, "after a refusal of a later one", describe(h.Exclusions("k", "small")), "closed a")
}

func TestStrikesBetweenApplies(t *testing.T) {
	type apply = []Failure
	boot := failure(BootFailed, "a")
	silence := apply{failure(Unanswered, "a"), failure(Unanswered, "b")}
	hangs := func(zone string) apply { return apply{failure(Hung, zone)} }
	tests := map[string]struct {
		applies          []apply
		avoid, avoidMost string
	}{
		"a full zone":                     {[]apply{{failure(NoRoom, "a")}, {failure(NoRoom, "a")}}, "", ""},
		"failed boots in one apply":       {[]apply{{boot, boot}}, "", ""},
		"failed boots in two":             {[]apply{{boot}, {boot}}, "a", "a"},
		"a hang, some applies ago":        {[]apply{hangs("a"), {}, {}}, "a", "a"},
		"silence in one zone":             {[]apply{{failure(Unsettled, "a")}}, "a", "a"},
		"silence in several":              {[]apply{silence}, "", ""},
		"silence in several, twice":       {[]apply{silence, silence}, "a b", "a b"},
		"the last hang counts most":       {[]apply{hangs("a"), hangs("b")}, "a b", "b"},
		"also where there was one before": {[]apply{hangs("a"), hangs("b"), hangs("a")}, "a b", "a"},
	}
	for name, tt := range tests {
		h := newHistory()
		for _, failures := range tt.applies {
			for _, f := range failures {
				h.Record(f)
			}
			h = New(Policy{MaxAttempts: 3}, Memory{Strikes: map[string]Strikes{"k": h.Strikes("k")}})
		}
		request := h.Exclusions("another key", "large").Request("another key")
		equal(t, name+", avoided", strings.Join(request.Avoid, " "), tt.avoid)
		equal(t, name+", avoided most", strings.Join(request.AvoidMost, " "), tt.avoidMost)
		equal(t, name+", closed", len(request.Closed), 0)
	}
}

func TestSingleStrikesOfSeveralKeysDoNotAddUp(t *testing.T) {
	h := New(Policy{}, Memory{Strikes: map[string]Strikes{"k": {"a": 1}, "other": {"a": 1}}})
	equal(t, "exclusions", describe(h.Exclusions("k", "small")), "")
}

func TestAMachineThatComesUpClearsItsZoneOfEarlierStrikes(t *testing.T) {
	memory := Memory{Strikes: map[string]Strikes{"k": {"a": 2, "b": 2}}}
	h := New(Policy{}, memory)
	h.CameUp(placement.Spot{Zone: "a"})
	equal(t, "exclusions", describe(h.Exclusions("k", "small")), "avoid b")
	equal(t, "strikes", h.Strikes("k"), Strikes{"b": 2})
	equal(t, "the caller's memory", memory.Strikes["k"], Strikes{"a": 2, "b": 2})
}
