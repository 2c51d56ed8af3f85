package provision

import (
	"context"
	"maps"
	"math"
	"sync"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// broker lets the groups of one apply see each other's choices before the cloud
// shows them.
type broker struct {
	// censusTurn is held by a group that breaks ties by load, from its survey until
	// its launches are answered, so that no launch is missed or counted twice.
	censusTurn chan struct{}

	mu    sync.Mutex
	clock int
	// reservedUntil maps a host to the tick at which its launch was answered. A
	// survey begun before then may still show it as free.
	reservedUntil map[string]int
	launched      map[string]string // zone by machine ID, since reads can lag
	created       map[string]bool   // by group name
}

func newBroker() *broker {
	return &broker{
		censusTurn: make(chan struct{}, 1), reservedUntil: map[string]int{},
		launched: map[string]string{}, created: map[string]bool{},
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

// takeTurn waits for the census turn, and returns the function that gives it up.
func (b *broker) takeTurn(ctx context.Context) (func(), error) {
	select {
	case b.censusTurn <- struct{}{}:
		return func() { <-b.censusTurn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// now returns the tick to note before a survey.
func (b *broker) now() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clock
}

// reserve runs choose on the facts of a survey begun at the given tick, less the
// hosts that it cannot know are taken, and reserves the hosts chosen.
func (b *broker) reserve(facts group.Facts, surveyed int, choose func(group.Facts) map[string]placement.Spot) map[string]placement.Spot {
	b.mu.Lock()
	defer b.mu.Unlock()
	spots := choose(facts.Reserving(func(host string) bool { return b.reservedUntil[host] > surveyed }))
	for _, spot := range spots {
		if spot.Host != "" {
			b.reservedUntil[spot.Host] = math.MaxInt
		}
	}
	return spots
}

// answered ends the reservation of a spot. machineID is empty if nothing was launched.
func (b *broker) answered(spot placement.Spot, machineID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock++
	if spot.Host != "" {
		b.reservedUntil[spot.Host] = b.clock
	}
	if machineID != "" {
		b.launched[machineID] = spot.Zone
	}
}

// holds reports whether this apply launched the machine, and has not removed it.
func (b *broker) holds(machineID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.launched[machineID] != ""
}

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
