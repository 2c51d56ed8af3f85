package provision

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// broker lets the groups of one apply see each other's choices before the cloud
// shows them. Groups are known to it by their IDs.
type broker struct {
	// censusTurn is held by a group that breaks ties by load, from its survey until
	// its launches are answered, so that no launch is missed or counted twice.
	censusTurn chan struct{}
	// choosing is held by a group from asking which hosts are taken until it has claimed
	// or held its own. The solver runs under it, and not under mu.
	choosing sync.Mutex
	// forecast is guarded by choosing.
	forecast hostForecast
	wants    *wantList

	mu sync.Mutex
	// clock counts the launches that have been answered.
	clock    tick
	names    map[string]string    // by group ID
	claims   map[string]claim     // by host
	holds    map[string][]string  // hosts, by group
	launched map[string]string    // zones by machine ID, since reads can lag
	building map[string]time.Time // by zone
	planned  map[string]time.Time // by group name
	created  map[string]bool      // by group name
	adopters map[string]string    // group names, by machine ID
}

type tick int

// claim is a launch on a host. A survey begun before it was answered may still show
// the host as free.
type claim struct {
	group    string
	answered tick
}

const unanswered tick = math.MaxInt

func newBroker() *broker {
	return &broker{
		censusTurn: make(chan struct{}, 1),
		forecast:   hostForecast{isToldShort: map[string]bool{}},
		wants:      newWantList(),
		names:      map[string]string{},
		claims:     map[string]claim{},
		holds:      map[string][]string{},
		launched:   map[string]string{},
		building:   map[string]time.Time{},
		adopters:   map[string]string{},
		planned:    map[string]time.Time{},
		created:    map[string]bool{},
	}
}

// claimName reports whether this is the first group of the apply to be created
// under the name. Two that begin together would both find it free in the cloud.
func (b *broker) claimName(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := !b.created[name]
	b.created[name] = true
	return first
}

// claimCandidate returns the name of the first group of the plan or apply that means to adopt the machine.
func (b *broker) claimCandidate(machineID, name string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.adopters[machineID] == "" {
		b.adopters[machineID] = name
	}
	return b.adopters[machineID]
}

// takeCensusTurn waits for the census turn, and returns the function that gives it up.
func (b *broker) takeCensusTurn(ctx context.Context) (func(), error) {
	select {
	case b.censusTurn <- struct{}{}:
		return func() { <-b.censusTurn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// now returns the tick to note before a survey.
func (b *broker) now() tick {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clock
}

// introduce tells the name of a group, for messages.
func (b *broker) introduce(group, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.names[group] = name
}

// takenHosts returns the hosts that a group must not choose, although its survey, begun
// at the given tick, may show them as free. It maps each to the name of the group that has it.
func (b *broker) takenHosts(group string, surveyed tick) map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := map[string]string{}
	for host, c := range b.claims {
		if c.answered > surveyed {
			taken[host] = b.names[c.group]
		}
	}
	for holder, hosts := range b.holds {
		if holder == group {
			continue
		}
		for _, host := range hosts {
			taken[host] = b.names[holder]
		}
	}
	return taken
}

// everTaken is takenHosts for an inventory of any age.
func (b *broker) everTaken() map[string]string { return b.takenHosts("", 0) }

// notePlanning notes that the group is being planned. Terraform does that again just before its apply, once
// all that it depends on is done.
func (b *broker) notePlanning(name string, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.planned[name] = at
}

// takePlanningTime returns when the group's apply may be said to have begun.
func (b *broker) takePlanningTime(name string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	at, wasPlanned := b.planned[name]
	delete(b.planned, name)
	if !wasPlanned {
		return time.Now()
	}
	return at
}

// claim notes launches that are about to be sent.
func (b *broker) claim(requests []cloud.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, request := range requests {
		if request.Host != "" {
			b.claims[request.Host] = claim{group: request.Marks.GroupID, answered: unanswered}
		}
	}
}

// answered notes the answer to a launch. machineID is empty if nothing was launched.
func (b *broker) answered(request cloud.Request, machineID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock++
	if request.Host != "" {
		b.claims[request.Host] = claim{group: request.Marks.GroupID, answered: b.clock}
	}
	if machineID != "" {
		b.launched[machineID] = request.Zone
	}
}

// unclaim forgets the group's launch on a host whose machine it is removing.
func (b *broker) unclaim(group, host string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.claims[host]; c.group == group && c.answered != unanswered {
		delete(b.claims, host)
	}
}

// hold keeps the hosts from the other groups, in place of those that the group held.
func (b *broker) hold(group string, hosts []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holds[group] = slices.Clone(hosts)
}

// isLaunched reports whether this apply launched the machine, and has not removed it.
func (b *broker) isLaunched(machineID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.launched[machineID] != ""
}

// forget notes that the machine is gone.
func (b *broker) forget(machineID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.launched, machineID)
}

// withLaunched returns the census with the machines that this apply launched.
func (b *broker) withLaunched(census map[string]string) map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := maps.Clone(b.launched)
	maps.Copy(all, census)
	return all
}

// sawBuilding notes that the cloud was building a machine of this apply in the zone.
func (b *broker) sawBuilding(zone string, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.building[zone] = at
}

// lastBuilding returns when sawBuilding was last called for the zone.
func (b *broker) lastBuilding(zone string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.building[zone]
}
