package failover

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Policy is what failover depends on, apart from the failures themselves.
type Policy struct {
	// MaxAttempts is how many boots a key gets in one apply.
	MaxAttempts int
	// ListsHosts says that each launch names its host, which can then take the blame.
	ListsHosts bool
}

// History is all that one apply has learnt about where not to go.
type History struct {
	policy      Policy
	remembered  map[string]Strikes // by key
	failedHosts []string
	// newestStrikes is what a hang in this apply earns: enough, and more than any before.
	newestStrikes int

	keys map[string]*keyRecord
	// fullZones maps a shape to the zones that had no room for it.
	fullZones map[string]map[string]Closure
	// avoidedZones has those that every key avoids, and provenZones those where a machine came up.
	avoidedZones map[string]avoidance
	provenZones  map[string]bool
	silentZones  map[string]bool
	avoidedHosts []string
	takenHosts   map[string]bool

	invalidSpecs map[string]error // by hash
	denied       error
	quota        quota

	epoch Epoch
	// lastFreed has, by zone, the epoch that began when a removal last freed room there.
	lastFreed map[string]Epoch
}

// avoidance is why a zone is avoided, and how much.
type avoidance struct {
	reason  string
	strikes int
}

// keyRecord is what has gone wrong for one key. Its maps are by zone.
type keyRecord struct {
	attempts    int
	failedBoots map[string]int
	hung        map[string]bool
	unanswered  map[string]bool
}

// Epoch counts the removals that have ended. A refusal for room or quota says
// nothing of what was freed after its launch began.
type Epoch int

// New starts the history of an apply from what earlier ones passed on.
func New(policy Policy, memory Memory) *History {
	h := &History{
		policy:        policy,
		remembered:    memory.Strikes,
		failedHosts:   slices.Clone(memory.FailedHosts),
		keys:          map[string]*keyRecord{},
		fullZones:     map[string]map[string]Closure{},
		newestStrikes: strikeLimit,
		avoidedZones:  map[string]avoidance{},
		provenZones:   map[string]bool{},
		silentZones:   map[string]bool{},
		takenHosts:    map[string]bool{},
		invalidSpecs:  map[string]error{},
		lastFreed:     map[string]Epoch{},
	}
	for zone, strikes := range memory.worst() {
		h.newestStrikes = max(h.newestStrikes, strikes+1)
		if strikes >= strikeLimit {
			h.avoidedZones[zone] = avoidance{reason: "launches failed there in an earlier apply", strikes: strikes}
		}
	}
	return h
}

// recordOf is for reading. Most keys never fail, and cost nothing.
func (h *History) recordOf(key string) keyRecord {
	if record := h.keys[key]; record != nil {
		return *record
	}
	return keyRecord{}
}

// key returns the key's record, to be added to.
func (h *History) key(key string) *keyRecord {
	if h.keys[key] == nil {
		h.keys[key] = &keyRecord{failedBoots: map[string]int{}, hung: map[string]bool{}, unanswered: map[string]bool{}}
	}
	return h.keys[key]
}

// Failure is one launch that did not end in a running machine.
type Failure struct {
	Key string
	// Shape and SpecHash say which other launches would fare the same: those of the
	// same shape for room, and those of the same spec for being refused.
	Shape, SpecHash string
	Spot            placement.Spot
	Began           Epoch
	Cause           Cause
	Err             error
}

// Verdict is what to do about a failure.
type Verdict int

// The verdicts.
const (
	TryAgain Verdict = iota
	GiveUp
)

// Record takes in a failure, and decides from its cause alone whether the key tries again.
func (h *History) Record(f Failure) Verdict {
	record := h.key(f.Key)
	switch f.Cause {
	case NoRoom:
		if h.lastFreed[f.Spot.Zone] <= f.Began {
			h.closeZone(f)
		}
		return TryAgain
	case HostTaken:
		h.takenHosts[f.Spot.Host] = true
		return TryAgain
	case Quota:
		h.quota.refused(f)
		return TryAgain
	case Unscheduled:
		h.closeZone(f)
		h.recordHang(f)
		return TryAgain
	case Hung:
		h.recordHang(f)
		return h.recordAttempt(f)
	case BootFailed:
		record.failedBoots[f.Spot.Zone]++
		return h.recordAttempt(f)
	case Unanswered:
		h.recordSilence(f)
		return TryAgain
	case Unsettled:
		// Trying elsewhere now could give the key two machines.
		h.recordSilence(f)
		return GiveUp
	case Invalid:
		h.invalidSpecs[f.SpecHash] = f.Err
		return GiveUp
	case Denied:
		h.denied = f.Err
		return GiveUp
	default:
		return GiveUp
	}
}

func (h *History) closeZone(f Failure) {
	if h.fullZones[f.Shape] == nil {
		h.fullZones[f.Shape] = map[string]Closure{}
	}
	h.fullZones[f.Shape][f.Spot.Zone] = Closure{
		Cause:         f.Cause,
		Text:          f.Err.Error(),
		CanCompromise: cloud.CanCompromise(f.Err),
	}
}

func (h *History) recordHang(f Failure) {
	h.key(f.Key).hung[f.Spot.Zone] = true
	h.Avoid(f.Spot.Zone, "a launch hung there")
}

func (h *History) recordSilence(f Failure) {
	h.key(f.Key).unanswered[f.Spot.Zone] = true
	h.silentZones[f.Spot.Zone] = true
	h.Avoid(f.Spot.Zone, "a launch went unanswered there")
}

func (h *History) recordAttempt(f Failure) Verdict {
	if h.policy.ListsHosts {
		h.avoidedHosts = append(h.avoidedHosts, f.Spot.Host)
		h.HostFailed(f.Spot.Host)
	}
	h.key(f.Key).attempts++
	if h.IsOutOfAttempts(f.Key) {
		return GiveUp
	}
	return TryAgain
}

// IsOutOfAttempts reports whether all the boots that the key gets have failed or hung.
func (h *History) IsOutOfAttempts(key string) bool {
	return h.recordOf(key).attempts >= h.policy.MaxAttempts
}

// CameUp notes that a machine runs in the spot, which clears its host and its zone.
// It also ends a series of refusals for quota, since a surge with quota for only one
// more machine is refused once for each that it builds.
func (h *History) CameUp(spot placement.Spot) {
	h.forgetHost(spot.Host)
	delete(h.avoidedZones, spot.Zone)
	h.provenZones[spot.Zone] = true
	h.quota.refusals = 0
}

// Avoid makes the zone a last resort for every key.
func (h *History) Avoid(zone, reason string) {
	h.avoidedZones[zone] = avoidance{reason: reason, strikes: h.newestStrikes}
}

// WhyAvoided says why every key avoids the zone. It is empty if they do not.
func (h *History) WhyAvoided(zone string) string { return h.avoidedZones[zone].reason }

// Epoch returns the present epoch, for a launch that begins.
func (h *History) Epoch() Epoch { return h.epoch }

// Removed notes that a machine has gone. That frees quota and, if the machine held
// room, opens its zone again.
func (h *History) Removed(zone string, heldRoom bool) {
	h.epoch++
	if !heldRoom {
		return
	}
	h.lastFreed[zone] = h.epoch
	for _, zones := range h.fullZones {
		delete(zones, zone)
	}
}

// Closure is why a key must not use a zone.
type Closure struct {
	Cause Cause
	Text  string
	// CanCompromise says that the zone may still take a machine that depends on another.
	CanCompromise bool
}

// Exclusions is where one key should not go next.
type Exclusions struct {
	Closed map[string]Closure // by zone
	// Avoid lists, in order, the zones to use only if no other can take the machine.
	Avoid []string
	// AvoidMost lists those of Avoid that failed last. The others may have been mended since.
	AvoidMost []string
}

// Exclusions returns where a key of the given shape should not go next.
func (h *History) Exclusions(key, shape string) Exclusions {
	record := h.recordOf(key)
	closed := map[string]Closure{}
	maps.Copy(closed, h.fullZones[shape])
	for zone := range record.unanswered {
		closed[zone] = Closure{Cause: Unanswered, Text: "the launch there went unanswered"}
	}

	strikes := Strikes{}
	for zone, avoided := range h.avoidedZones {
		strikes[zone] = avoided.strikes
	}
	for zone := range record.hung {
		strikes[zone] = h.newestStrikes
	}
	for zone, failures := range record.failedBoots {
		// Where launches name their host, the first failure is held against the host alone.
		if failures > 1 || !h.policy.ListsHosts {
			strikes[zone] = h.newestStrikes
		}
	}
	return Exclusions{Closed: closed, Avoid: slices.Sorted(maps.Keys(strikes)), AvoidMost: strikes.mostStruck()}
}

// mostStruck lists, in order, the zones that have the most strikes.
func (s Strikes) mostStruck() []string {
	if len(s) == 0 {
		return nil
	}
	most := slices.Max(slices.Collect(maps.Values(s)))
	return cloud.Keep(slices.Sorted(maps.Keys(s)), func(zone string) bool { return s[zone] == most })
}

// Request asks for a place for the key that heeds the exclusions.
func (e Exclusions) Request(key string) schedule.Request {
	closed := make(map[string]string, len(e.Closed))
	for zone, closure := range e.Closed {
		closed[zone] = closure.Text
	}
	return schedule.Request{Key: key, Avoid: e.Avoid, AvoidMost: e.AvoidMost, Closed: closed}
}

// AvoidedHosts lists the hosts that failed a boot in this apply. They are a last resort.
func (h *History) AvoidedHosts() []string { return slices.Clone(h.avoidedHosts) }

// IsTaken reports whether the cloud refused the host to this apply.
func (h *History) IsTaken(host string) bool { return h.takenHosts[host] }

// Refusal returns the error with which the cloud would refuse any launch of the spec, or nil.
func (h *History) Refusal(specHash string) error {
	if h.denied != nil {
		return h.denied
	}
	return h.invalidSpecs[specHash]
}
