package faulttest

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

var traceCalls = flag.Bool("calls", false, "print every call of a sequence that fails")

// longestLag bounds in time a lag that the simulator counts in reads, and that
// would otherwise outlast any pause.
const longestLag = group.LagWindow / 2

// world is one sequence's cloud, and what the test itself has done to it.
type world struct {
	*simtest.Cloud
	ctx      context.Context
	realTime bool
	tally    *tally
	// renamed is the zone that the cloud now calls newZoneName, if any. It changes only between commands.
	renamed string
	// unreadable is the zone that an outage hides from reads, if any. It too changes only between commands.
	unreadable string
	site       *site  // nil unless the sequence is a serving one
	vault      *vault // nil unless it is a stateful one

	// These are by sim.Machine.Serial, and are guarded by Fleet.Do.
	foreign map[int]sim.Machine // not the group's, as they must remain
	harmed  map[int]bool        // the group's, but deleted or broken by the test
	halted  map[int]bool        // the group's, and powered off by the test at some time

	// These too are guarded by Fleet.Do.
	deletions []deletion
	troubles  troubles
	traffic   traffic
	// disturbances counts the times that the test has changed one of the group's machines.
	disturbances int
	// command is the time that the command under way was given. It is zero between commands.
	command struct{ began, halfway time.Time }

	mu      sync.Mutex
	began   time.Time
	journal []string
}

func newWorld(ctx context.Context, s sequence, counts *tally) *world {
	w := &world{
		Cloud: simtest.New(s.kind, allZones...), ctx: ctx, tally: counts, began: time.Now(),
		foreign: map[int]sim.Machine{}, harmed: map[int]bool{}, halted: map[int]bool{},
		site: s.site, troubles: troubles{},
	}
	if w.MAAS != nil {
		w.MAAS.Lean = true
		w.MAAS.Version = s.version
	}
	if w.Nova != nil && w.site != nil {
		w.Nova.Configure(func(s *novaapi.Settings) { s.Octavia.ChangeTime = w.site.changeTime })
	}
	if s.storage != nil {
		w.openVault(*s.storage)
	}
	w.Do(func(fleet *sim.World) {
		fleet.BootTime = s.bootTime
		fleet.DeleteTime = s.deleteTime
		fleet.OnDelete = w.noteDeletion
		if w.site != nil {
			w.openSite(fleet)
		}
		hosts := s.hosts
		if hosts == nil {
			for _, zone := range allZones {
				hosts = append(hosts, host{zone, false}, host{zone, true}, host{zone, true})
			}
		}
		for _, h := range hosts {
			w.addHost(fleet, h)
		}
	})
	return w
}

func (w *world) addHost(fleet *sim.World, h host) {
	cores := int64(1)
	if h.big {
		cores = bigCores
	}
	if id := fmt.Sprintf("h%05d", len(fleet.Hosts)); w.MAAS != nil {
		fleet.Hosts = append(fleet.Hosts, &sim.Host{
			ID: id, Name: id, Zone: w.nameOf(h.zone), Cores: cores, MemMiB: 8 << 10, DiskGB: 100,
		})
	}
}

// makeRoom gives every zone that the group may use a free host for each member.
func (w *world) makeRoom(c config) {
	w.Do(func(fleet *sim.World) {
		for _, zone := range allZones {
			missing := c.count()
			if c.members == nil && !c.allows("", zone) {
				continue
			}
			for _, h := range fleet.Hosts {
				if h.Zone == w.nameOf(zone) && h.Cores >= bigCores && h.Holder() == nil && !c.taints(h.ID) {
					missing--
				}
			}
			for range missing {
				w.addHost(fleet, host{zone, true})
			}
		}
	})
}

func (w *world) boundLag() { w.endLag(longestLag) }

// endLag makes every read show the machines of at least that age.
func (w *world) endLag(age time.Duration) {
	if w.EC2 == nil {
		return
	}
	w.Do(func(fleet *sim.World) {
		for _, m := range fleet.Machines {
			for time.Since(m.Launched) >= age && !m.Seen() {
				continue
			}
		}
	})
}

func (w *world) log(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.journal = append(w.journal, fmt.Sprintf("%10.3fs ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) trace(call sim.Call, fault sim.Fault) {
	if *traceCalls {
		w.log("    %s %q %.160s", call.Name, fault, call.Text)
	}
}

func (w *world) traceProbe(what, id string, err error) {
	if *traceCalls {
		w.log("    %s %s: %v", what, id, err)
	}
}

func (w *world) story() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.journal, "\n")
}

// tally counts what a run has covered.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func newTally() *tally { return &tally{counts: map[string]int{}} }

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) of(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

// String puts the totals first, and then each "heading: kind" on its heading's line.
func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := map[string][]string{}
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		heading, kind, ok := strings.Cut(what, ": ")
		if !ok {
			heading = "all"
			kind = what
		}
		lines[heading] = append(lines[heading], fmt.Sprint(kind, " ", t.counts[what]))
	}
	var text string
	for _, heading := range slices.Sorted(maps.Keys(lines)) {
		text += fmt.Sprintf("\n%-9s %s", heading+":", strings.Join(lines[heading], ", "))
	}
	return text
}
