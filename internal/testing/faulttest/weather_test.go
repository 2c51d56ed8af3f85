package faulttest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	// A short blackout outlasts the drivers' patience with one call, and a long one
	// also their attempt to learn its outcome.
	shortBlackout = cloud.OutageLimit + 30*time.Second
	longBlackout  = 2 * shortBlackout
	// mostCalls is far more than any command needs, and so catches a loop without a wait.
	mostCalls = 20_000
)

// weather is what goes wrong during one command. The zero weather is calm.
type weather struct {
	seed    uint64
	percent int // of the calls
	faults  []sim.Fault
	most    int           // faults in all; 0 is no limit
	timeout time.Duration // the resource's, if it is short
	events  []event
}

type eventKind string

const (
	interrupted eventKind = "interrupt"
	killed      eventKind = "kill"
	blackout    eventKind = "blackout"
	meddling    eventKind = "meddling"
)

// event happens at the call that comes some calls later than a given write. Write
// 0 is the start of the command.
type event struct {
	kind         eventKind
	write, later int
	fault        sim.Fault     // of that call
	mishap       mishap        // of a meddling
	lasts        time.Duration // of a blackout
}

func (w weather) calm() bool { return len(w.faults) == 0 && len(w.events) == 0 && w.timeout == 0 }

// severs says that the command may lose touch with the cloud at any call.
func (w weather) severs() bool {
	return len(w.faults) > 0 || slices.ContainsFunc(w.events, func(e event) bool { return e.kind == killed || e.kind == blackout })
}

func (w weather) String() string {
	var parts []string
	if len(w.faults) > 0 {
		parts = append(parts, fmt.Sprintf("%d%% %q", w.percent, w.faults))
	}
	if w.timeout > 0 {
		parts = append(parts, fmt.Sprint("timeout ", w.timeout))
	}
	for _, e := range w.events {
		what := fmt.Sprintf("%s %q", e.kind, e.fault)
		if e.kind == meddling {
			what = e.mishap.String()
		}
		parts = append(parts, fmt.Sprintf("at write %d+%d %s", e.write, e.later, what))
	}
	return cmp.Or(strings.Join(parts, "; "), "calm")
}

// process is one Terraform command, as the cloud sees it.
type process struct {
	weather
	world *world

	mu sync.Mutex
	// signal interrupts or kills the command.
	signal      func(eventKind)
	calls       int
	writes      int
	due         map[int][]event // by call
	byName      map[string]uint64
	injected    int
	lostLaunch  int // launches that took effect, or will, with no answer to say so
	lastLate    time.Time
	outageUntil time.Time
	dead        bool
}

// start puts the cloud under the weather until the process is ended.
func (w *world) start(under weather) *process {
	p := &process{weather: under, world: w, signal: func(eventKind) {}, due: map[int][]event{}, byName: map[string]uint64{}}
	p.schedule(1)
	w.SetScript(p.script)
	return p
}

func (p *process) onSignal(signal func(eventKind)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signal = signal
}

// end waits for late requests to land, and reports whether the process was killed.
func (p *process) end() (dead bool, err error) {
	p.mu.Lock()
	wait, calls := time.Until(p.lastLate.Add(sim.LateBy+50*time.Millisecond)), p.calls
	dead, p.dead = p.dead, true
	p.mu.Unlock()
	time.Sleep(wait)
	p.world.SetScript(nil)
	p.world.TakeCalls()
	p.world.tally.add("calls", calls)
	if calls > mostCalls {
		err = fmt.Errorf("%w: one command made %d calls", errRunaway, calls)
	}
	return dead, err
}

func (p *process) lostLaunches() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lostLaunch
}

func (p *process) schedule(call int) {
	for _, e := range p.events {
		if e.write == p.writes {
			p.due[call+e.later] = append(p.due[call+e.later], e)
		}
	}
}

func (p *process) script(call sim.Call) sim.Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		return sim.Drop
	}
	if p.calls++; p.calls > mostCalls {
		p.signal(interrupted)
	}
	if call.Op != sim.Read && call.Op != sim.Auth {
		p.writes++
		p.schedule(p.calls)
	}
	p.world.boundLag()

	fault := p.draw(call)
	for _, e := range p.due[p.calls] {
		p.happen(e)
		fault = cmp.Or(e.fault, fault)
	}
	p.note(call, fault)
	return fault
}

// draw counts the calls of each name apart, so that their order matters little.
func (p *process) draw(call sim.Call) sim.Fault {
	if time.Now().Before(p.outageUntil) {
		return sim.Outage
	}
	if len(p.faults) == 0 || p.most > 0 && p.injected >= p.most {
		return sim.None
	}
	name := fnv.New64()
	name.Write([]byte(call.Name))
	p.byName[call.Name]++
	roll := rand.New(rand.NewPCG(p.seed^name.Sum64(), p.byName[call.Name]))
	if roll.IntN(100) >= p.percent {
		return sim.None
	}
	return p.faults[roll.IntN(len(p.faults))]
}

func (p *process) happen(e event) {
	p.world.log("at call %d: %s", p.calls, e.kind)
	switch e.kind {
	case meddling:
		p.meddle(e.mishap)
		return
	case blackout:
		p.outageUntil = time.Now().Add(e.lasts)
	case interrupted, killed:
		p.dead = p.dead || e.kind == killed
		p.signal(e.kind)
	}
	p.world.tally.add("fault: "+string(e.kind), 1)
}

// meddle lets a mishap strike while the command runs. No cloud can make a write
// depend on a machine's marks, so a machine that changes hands within the account
// between a check and its write is beyond saving. Such a change is made only where
// IDs are reused, and only while no call is under way.
func (p *process) meddle(m mishap) {
	switch {
	case m.kind == namesakeLaunched || m.kind == strangerLaunched:
	case m.kind != takenInAccount && m.kind != takenByNamesake:
		p.world.strike(m)
	case p.world.MAAS != nil && !p.world.realTime:
		time.AfterFunc(time.Nanosecond, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !p.dead && time.Since(p.lastLate) > sim.LateBy {
				p.world.strike(m)
			}
		})
	}
}

func (p *process) note(call sim.Call, fault sim.Fault) {
	p.world.trace(call, fault)
	if fault == sim.None {
		return
	}
	p.injected++
	p.world.tally.add("fault: "+string(fault), 1)
	if fault == sim.SlowLost {
		p.lastLate = time.Now()
	}
	if call.Op == sim.Launch && fault != sim.Throttle && fault != sim.Outage && fault != sim.Drop {
		p.lostLaunch++
	}
}
