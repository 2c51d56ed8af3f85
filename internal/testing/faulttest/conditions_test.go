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

// conditions is what goes wrong during one command. The zero value is calm.
type conditions struct {
	seed    uint64
	percent int // of the calls
	faults  []sim.Fault
	most    int           // faults in all; 0 is no limit
	timeout time.Duration // the resource's, if it is not usualTimeout
	latency time.Duration // the longest that a call takes to reach the cloud
	events  []event
	cut     cut // zero if none is aimed at a stage
}

type eventKind string

const (
	interrupted  eventKind = "interrupt"
	killed       eventKind = "kill"
	timedOut     eventKind = "timeout"
	blackout     eventKind = "blackout"
	interference eventKind = "interference"
	// spell gives the event's fault to every read for a while.
	spell eventKind = "spell"
)

// event happens at the call that comes some calls later than a given write. Write
// 0 is the start of the command.
type event struct {
	kind         eventKind
	write, later int
	fault        sim.Fault     // of that call
	incident     incident      // of an interference
	lasts        time.Duration // of a blackout or a spell
}

func (c conditions) timeLimit() time.Duration { return cmp.Or(c.timeout, usualTimeout) }

func (c conditions) calm() bool {
	return len(c.faults) == 0 && len(c.events) == 0 && c.cut == cut{} && c.timeLimit() >= usualTimeout
}

// severs says that the command may lose touch with the cloud at any call.
func (c conditions) severs() bool {
	cutsOff := func(e event) bool { return e.kind == killed || e.kind == blackout || e.kind == spell }
	isCutOff := c.cut.kind == killed || c.cut.fault != sim.None
	return len(c.faults) > 0 || isCutOff || slices.ContainsFunc(c.events, cutsOff)
}

// emptiesLists says that a listing may come back wrongly empty.
func (c conditions) emptiesLists() bool {
	isEmptySpell := func(e event) bool { return e.fault == sim.Empty }
	return slices.Contains(c.faults, sim.Empty) || slices.ContainsFunc(c.events, isEmptySpell)
}

func (c conditions) String() string {
	var parts []string
	if len(c.faults) > 0 {
		parts = append(parts, fmt.Sprintf("%d%% %q", c.percent, c.faults))
	}
	if c.timeout > 0 {
		parts = append(parts, fmt.Sprint("timeout ", c.timeout))
	}
	if c.latency > 0 {
		parts = append(parts, fmt.Sprint("latency ", c.latency))
	}
	if c.cut != (cut{}) {
		parts = append(parts, c.cut.String())
	}
	for _, e := range c.events {
		what := fmt.Sprintf("%s %q", e.kind, e.fault)
		if e.kind == interference {
			what = e.incident.String()
		}
		parts = append(parts, fmt.Sprintf("at write %d+%d %s", e.write, e.later, what))
	}
	return cmp.Or(strings.Join(parts, "; "), "calm")
}

// process is one Terraform command, as the cloud sees it.
type process struct {
	conditions
	world *world

	mu sync.Mutex
	// signal cuts the command short.
	signal      func(eventKind)
	calls       int
	writes      int
	due         map[int][]event // by call
	byName      map[string]uint64
	injected    int
	lostLaunch  int // launches that took effect, or will, with no answer to say so
	lastLate    time.Time
	outageUntil time.Time
	spellUntil  time.Time
	spellFault  sim.Fault
	emptiness   emptiness
	dead        bool
	delays      *rand.Rand
	idle        idleTimer
	// running says that the product is at work, and wasCut that a signal has come.
	running, wasCut bool
	probes          int // checks and drain commands
	staging
}

// start puts the cloud under the conditions until the process is ended.
func (w *world) start(under conditions) *process {
	p := &process{
		conditions: under, world: w, signal: func(eventKind) {},
		due: map[int][]event{}, byName: map[string]uint64{},
	}
	p.delays = rand.New(rand.NewPCG(under.seed, 0))
	p.idle.lastBusy = time.Now()
	p.emptiness.inARow = map[string]int{}
	w.Do(func(fleet *sim.World) {
		w.beginWatch(fleet)
		w.command.began = time.Now()
		w.command.halfway = time.Now().Add(under.timeLimit() / 2)
	})
	p.schedule(1)
	w.SetScript(p.script)
	return p
}

func (p *process) onSignal(signal func(eventKind)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signal = signal
	p.running = true
}

// noteReturn is called when the product has returned, and so can no longer be cut short.
func (p *process) noteReturn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = false
}

// end waits for late requests to land, and reports whether the process was killed.
func (p *process) end() (dead bool, err error) {
	p.mu.Lock()
	wait := time.Until(p.lastLate.Add(sim.LateBy + 50*time.Millisecond))
	calls := p.calls
	dead = p.dead
	p.dead = true
	p.idle.look(p.world, sim.Read)
	p.mu.Unlock()
	time.Sleep(wait)
	p.world.SetScript(nil)
	p.world.TakeCalls()
	p.world.Do(func(fleet *sim.World) {
		p.world.noteStuck(fleet)
		p.world.command.began = time.Time{}
	})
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

func (p *process) nextDelay() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Duration(p.delays.Int64N(int64(p.latency)))
}

func (p *process) script(call sim.Call) sim.Fault {
	if p.latency > 0 {
		time.Sleep(p.nextDelay())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		return sim.Drop
	}
	p.calls++
	if p.calls > mostCalls {
		p.signal(interrupted)
	}
	if call.Op != sim.Read && call.Op != sim.Auth {
		p.writes++
		p.schedule(p.calls)
	}
	p.world.boundLag()
	p.world.Do(p.world.watch)
	p.world.watchCall(call)
	p.idle.look(p.world, call.Op)

	fault := p.draw(call)
	fault = cmp.Or(p.enter(p.stageOfCall(call)), fault)
	for _, e := range p.due[p.calls] {
		p.happen(e)
		fault = cmp.Or(e.fault, fault)
	}
	if p.world.isDeniedByAWS(call) {
		p.world.denyOnAWS(call)
		fault = sim.None
	}
	p.note(call, fault)
	return fault
}

// draw counts the calls of each name apart, so that their order matters little.
func (p *process) draw(call sim.Call) sim.Fault {
	if time.Now().Before(p.outageUntil) {
		return sim.Outage
	}
	if call.Op == sim.Read && time.Now().Before(p.spellUntil) {
		return p.spellFault
	}
	hasHadEnough := p.most > 0 && p.injected >= p.most
	if len(p.faults) == 0 || hasHadEnough {
		return sim.None
	}
	name := fnv.New64()
	name.Write([]byte(call.Name))
	p.byName[call.Name]++
	roll := rand.New(rand.NewPCG(p.seed^name.Sum64(), p.byName[call.Name]))
	if roll.IntN(100) >= p.percent {
		return sim.None
	}
	fault := p.faults[roll.IntN(len(p.faults))]
	if fault == sim.Empty && !p.emptiness.allows(call) {
		return sim.None
	}
	return fault
}

func (p *process) happen(e event) {
	p.world.log("at call %d: %s", p.calls, e.kind)
	switch e.kind {
	case interference:
		p.interfere(e.incident)
		return
	case blackout:
		p.outageUntil = time.Now().Add(e.lasts)
	case spell:
		p.spellUntil = time.Now().Add(e.lasts)
		p.spellFault = e.fault
	case interrupted, timedOut, killed:
		if p.world.site != nil && p.stage != "" && !p.wasCut {
			p.world.tally.add(cutsIn(p.stage, e.kind), 1)
		}
		p.wasCut = true
		p.dead = p.dead || e.kind == killed
		p.signal(e.kind)
	}
	// The model counts timeouts, since most come by themselves.
	if e.kind != timedOut {
		p.world.tally.add("fault: "+string(e.kind), 1)
	}
}

// interfere lets an incident strike while the command runs. No cloud can make a write
// depend on a machine's marks, so a machine that changes hands within the account
// between a check and its write is beyond saving. Such a change is made only where
// IDs are reused, and only while no call is under way.
func (p *process) interfere(m incident) {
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
	p.emptiness.note(p.world, call, fault)
	if fault == sim.None {
		return
	}
	p.injected++
	p.world.tally.add("fault: "+string(fault), 1)
	if fault == sim.SlowLost {
		p.lastLate = time.Now()
	}
	answeredOrRefused := []sim.Fault{sim.Throttle, sim.Outage, sim.Drop, sim.Empty}
	if call.Op == sim.Launch && !slices.Contains(answeredOrRefused, fault) {
		p.lostLaunch++
	}
}
