package faulttest

import (
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// The writes of one launch on MAAS are allocate, annotate and deploy.
const deployWrite = 3

// single is a group of one machine that rolls with a surge.
func single(image string) edit {
	return edit{config{size: 1, image: image, rolling: new(group.DefaultPace())}}
}

func during(events ...event) conditions { return conditions{events: events} }

// wantPass plays the steps on a cloud whose machines take a second to boot.
func wantPass(t *testing.T, kind simtest.Kind, steps ...step) {
	t.Helper()
	if err := simulate(t, sequence{kind: kind, bootTime: time.Second, steps: steps}, newTally(), nil); err != nil {
		t.Errorf("%s: %v", kind, err)
	}
}

// halfRolled leaves the one key with its old machine and, unrecorded, a running new one.
func halfRolled(kind simtest.Kind) []step {
	kill := killAfterLaunch(kind)
	return []step{single("jammy"), plan{}, apply{}, single("noble"), plan{}, apply{during(kill)}, pause(time.Minute)}
}

// With two machines, these pick one of them.
const newer, older = 1, 2

func TestHostReleasedJustBeforeItsDeployIsNotLeaked(t *testing.T) {
	for _, fault := range []sim.Fault{sim.None, sim.LostReply} {
		release := event{kind: interference, write: deployWrite, fault: fault, incident: incident{kind: deleted, n: 1}}
		wantPass(t, simtest.MAAS, single("jammy"), plan{},
			apply{during(release, event{kind: interrupted, write: deployWrite})})
	}
}

func TestDeployThatWentUnansweredIsAwaited(t *testing.T) {
	silence := event{kind: blackout, write: deployWrite, fault: sim.LostReply, lasts: shortBlackout}
	wantPass(t, simtest.MAAS, single("jammy"), plan{}, apply{during(silence)})
}

func TestStoppedSpareIsNamedBeforeItGoes(t *testing.T) {
	stop := incident{kind: stopped, n: newer}
	for _, kind := range simtest.Kinds() {
		wantPass(t, kind, append(halfRolled(kind), stop, plan{}, apply{})...)
		wantPass(t, kind, append(halfRolled(kind), plan{}, stop, apply{})...)
	}
}

func TestSpareThatAnUnknownInputMayRuleOutIsNamed(t *testing.T) {
	for _, kind := range []simtest.Kind{simtest.MAAS, simtest.OpenStack} { // EC2 keeps no failed machine.
		wantPass(t, kind, append(halfRolled(kind),
			incident{kind: failed, n: older}, single("jammy"), plan{unknown: []input{imageInput}}, apply{})...)
	}
}

func TestRollCountsAMachineWhereItIsGoing(t *testing.T) {
	pinnedTo := func(image, first, second string) edit {
		members := map[string]member{"web-0": {zone: first}, "web-1": {zone: second}}
		return edit{
			config{members: members, image: image, zones: "z2,z3", rolling: new(group.DefaultPace()), rebalance: true},
		}
	}
	for _, kind := range simtest.Kinds() {
		wantPass(t, kind, pinnedTo("jammy", "z2", "z2"), plan{}, apply{},
			pinnedTo("noble", "", "z3"), plan{}, apply{}, emptyPlan{})
	}
}

// emptyPlan demands that there is nothing left to do.
type emptyPlan struct{}

func (emptyPlan) run(t *trial) error {
	if err := t.do(plan{}); err != nil || t.proposal.empty {
		return err
	}
	return errUnsettled
}
