package faulttest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// This file has what others, and the user, do to a stateful group.

const (
	volumesFull    incidentKind = "no room for volumes"
	hostDown       incidentKind = "host down"
	volumeDeleted  incidentKind = "volume deleted"
	volumeDetached incidentKind = "volume detached"
	volumeTaken    incidentKind = "volume attached elsewhere"
	addressDeleted incidentKind = "address deleted"
)

// strangerPrefix begins the ID of a machine to which someone attaches one of the group's volumes.
const strangerPrefix = "stranger-"

var belongingIncidents = []incidentKind{volumesFull, volumeDeleted, volumeDetached, volumeTaken, addressDeleted}

func (w *world) strikeBelongings(fleet *sim.World, what incident) {
	w.watchBelongings(fleet)
	switch what.kind {
	case volumesFull:
		fleet.Zone(what.zone).VolumesFull = true
		w.vault.wasFull[what.zone] = true
	case addressDeleted:
		free := cloud.Keep(fleet.Addresses, func(a *sim.Address) bool { return !a.Deleted && a.Holder() == nil })
		if len(free) > 0 {
			a := free[what.n%len(free)]
			w.log("  %s: %s", what.kind, a.ID)
			a.Deleted = true
			w.vault.tampered[a.ID] = true
		}
	default:
		written := cloud.Keep(fleet.Volumes, func(v *sim.Volume) bool { return !v.Deleted && len(v.Writers) > 0 })
		if len(written) > 0 {
			w.strikeVolume(fleet, written[what.n%len(written)], what.kind)
		}
	}
}

func (w *world) strikeVolume(fleet *sim.World, v *sim.Volume, kind incidentKind) {
	w.log("  %s: %s", kind, v.ID)
	w.disturbances++
	w.vault.tampered[v.ID] = true
	delete(w.vault.guests, v.ID)
	fleet.DetachVolume(v)
	switch kind {
	case volumeDeleted:
		v.Deleted = true
	case volumeTaken:
		id := fmt.Sprint(strangerPrefix, len(fleet.Machines))
		stranger := fleet.Add(sim.Machine{ID: id, Zone: v.Zone, Owner: "another"}, nil)
		w.disown(stranger)
		fleet.AttachVolume(v, stranger)
	}
}

// mendBelongings has strangers give volumes back. A host that returns ends the guests of its deleted machines.
func (w *world) mendBelongings(fleet *sim.World) {
	if w.vault == nil {
		return
	}
	clear(w.vault.unfenced)
	for _, m := range fleet.Machines {
		m.HostIsDown = false
	}
	for _, v := range fleet.Volumes {
		if _, isTaken := w.foreign[serialOf(v.Holder())]; isTaken {
			delete(w.vault.guests, v.ID)
			fleet.DetachVolume(v)
		}
	}
}

// giveUp adds a volume or an address to taint_ids, where it stays. The number picks it.
type giveUp int

func (n giveUp) String() string { return fmt.Sprintf("give up a volume or an address (%d)", int(n)) }

func (n giveUp) run(t *trial) error {
	s := t.terraform.state()
	ids := s.volumeIDs
	if len(ids) == 0 || n%4 == 0 {
		ids = s.addressIDs
	}
	if len(ids) > 0 && !t.config.taints(ids[int(n)%len(ids)]) {
		t.addToTaintIDs(ids[int(n)%len(ids)])
	}
	return nil
}

// The sizes of new volumes, in GiB.
const (
	firstVolumeSize = 10
	usersVolumeSize = 1
)

// bringVolume has the user make a volume, and name it in existing.
type bringVolume struct {
	slot
	zone string
	// isMarked leaves it with the marks of another group, as after a rename.
	isMarked bool
}

func (b bringVolume) String() string {
	return fmt.Sprintf("bring a volume as %v, in %s, marked=%t", b.slot, b.zone, b.isMarked)
}

func (b bringVolume) run(t *trial) error {
	var isFull bool
	t.Do(func(fleet *sim.World) { isFull = fleet.Zone(b.zone).VolumesFull })
	if _, hasBlock := t.config.keeps.block(b.name); isFull || !hasBlock || t.config.existing[b.slot] != "" {
		return nil
	}
	id, err := b.make(t.world)
	if err != nil {
		t.log("  the user cannot: %v", err)
		return nil
	}
	t.log("  existing gains %s", id)
	t.tally.add("volume: named in existing", 1)
	t.config = t.config.withExisting(b.slot, id)
	return nil
}

func (b bringVolume) make(w *world) (id string, err error) {
	driver, err := w.Driver(w.ctx)
	if err != nil {
		return "", err
	}
	setMaking := func(place slot) {
		w.Do(func(fleet *sim.World) {
			w.watchBelongings(fleet)
			w.vault.making = place
		})
	}
	setMaking(b.slot)
	defer setMaking(slot{})
	v, err := driver.MakeVolume(w.ctx, cloud.VolumeRequest{
		Owner: cloud.Owner{Group: "former", Key: b.key, Name: b.name}, GroupID: namesakeID, Zone: b.zone,
		Spec: volumeBlock{name: b.name, size: usersVolumeSize}.spec(w.Cloud),
	})
	if err == nil && !b.isMarked {
		err = driver.MarkVolume(w.ctx, v, cloud.Owner{})
	}
	return v.ID, err
}

// hideZone makes every read of a zone fail, until the cloud is mended.
type hideZone string

func (z hideZone) String() string { return "make " + string(z) + " unreadable" }

func (z hideZone) run(t *trial) error {
	// Nova leaves such a zone's servers out of a listing, so only a state can tell of them.
	isUnsaved := func(m machine) bool { return t.lost[m.Serial] }
	if t.terraform.state().id == "" || slices.ContainsFunc(t.own(), isUnsaved) {
		return nil
	}
	t.tally.add("broken: "+string(simtest.Unreadable), 1)
	t.BreakZone(string(z), simtest.Unreadable)
	t.unreadable = string(z)
	return nil
}

// loseState throws the state away, and imports the group if it has a machine to import.
type loseState struct{}

func (loseState) String() string { return "lose the state" }

func (loseState) run(t *trial) error {
	t.endLag(0)
	t.endLagOfBelongings(0)
	id := t.terraform.state().id
	own := t.own()
	isImportable := func(m machine) bool { return m.groupID == id && m.up() }
	if id == "" || t.unreadable != "" || !slices.ContainsFunc(own, isImportable) {
		return nil
	}
	t.tally.add("states lost", 1)
	t.terraform.(*model).stored = nil
	t.saved = nil
	for _, m := range own {
		t.lost[m.Serial] = true
	}
	if err := t.judge(allowance{}, stored{}); err != nil {
		return err
	}
	return t.recover()
}

// replace is the first half of terraform apply -replace: a destroy whose plan names no volume.
type replace struct{ conditions conditions }

func (r replace) String() string { return "destroy, to replace: " + r.conditions.String() }

func (r replace) run(t *trial) error {
	m := t.terraform.(*model)
	m.replacing = true
	defer func() { m.replacing = false }()
	return destroy(r).run(t)
}

const missedByDestroy = "excused: unsaved, and hidden from a destroy"

// checkLetGo judges a destroy that has succeeded: it deleted the volumes that its plan named, named
// the others, and left no address. was is the state that it began with.
func (t *trial) checkLetGo(under conditions, out outcome, was stored) error {
	if t.ledger == nil {
		return nil
	}
	have := t.takeStock()
	// A destroy that knows of none of a kind does not wait for a service that fails.
	mayMiss := func(id string, known []string) bool {
		isHidden := t.mayLag(id) || under.emptiesLists() || (under.severs() && len(known) == 0)
		return isHidden && !slices.Contains(known, id)
	}
	for _, d := range have.disks {
		isNamed := slices.ContainsFunc(out.kept, func(line string) bool { return strings.Contains(line, d.id) })
		switch {
		case d.deleted || d.marks.Group != t.name:
		case slices.Contains(out.doomed, d.id) && !d.tampered:
			return fmt.Errorf("%w: destroy left %s, which its plan named", errLeaked, d.id)
		case isNamed:
			t.tally.add("volume: kept by a destroy", 1)
		case mayMiss(d.id, was.volumeIDs):
			t.tally.add(missedByDestroy, 1)
		default:
			return fmt.Errorf("%w: destroy kept %s, and named only %q", errLeaked, d.id, out.kept)
		}
	}
	var left []string
	for _, p := range cloud.Keep(have.ports, func(p port) bool { return !p.deleted }) {
		left = append(left, p.id)
	}
	for _, ip := range t.vault.publicIPs.Live() {
		isShown := func(shown group.Shown) bool { return shown.PublicIP == ip.IP }
		if slices.ContainsFunc(slices.Collect(maps.Values(was.shown)), isShown) {
			return fmt.Errorf("%w: destroy left %+v", errLeaked, ip)
		}
		left = append(left, ip.ID)
	}
	for _, id := range left {
		if !mayMiss(id, was.addressIDs) {
			return fmt.Errorf("%w: destroy left %s", errLeaked, id)
		}
		t.tally.add(missedByDestroy, 1)
	}
	return nil
}

// mostAdvice bounds how often the user does what a plan asks, before an apply.
const mostAdvice = 8

var askedToList = regexp.MustCompile(`list (\S+) in taint_ids`)

// followAdvice lists in taint_ids whatever the plan asks for, and plans again. It reports whether it had to.
func (t *trial) followAdvice() (followed bool, err error) {
	for range mostAdvice {
		var ids []string
		for _, match := range askedToList.FindAllStringSubmatch(strings.Join(t.proposal.advice, "\n"), -1) {
			ids = append(ids, match[1])
		}
		if len(ids) == 0 {
			return followed, nil
		}
		followed = true
		for _, id := range ids {
			if err := t.checkAdvice(id); err != nil {
				return followed, err
			}
			t.addToTaintIDs(id)
		}
		if err := t.do(plan{}); err != nil {
			return followed, err
		}
	}
	return followed, fmt.Errorf("%w: the plan still says %q", errUnsettled, t.proposal.advice)
}

// checkAdvice demands that the user is told to give up a volume only if it is lost, they have named
// another, or its key has one in another zone.
func (t *trial) checkAdvice(id string) error {
	have := t.takeStock()
	d := have.disk(id)
	isApart := func(other disk) bool {
		_, hasBlock := t.config.keeps.block(other.origin.name)
		return other.origin.key == d.origin.key && other.zone != d.zone && hasBlock && !t.config.taints(other.id)
	}
	switch {
	case t.config.taints(id):
		return fmt.Errorf("%w: the plan asks for %s, which is listed: %q", errUnsettled, id, t.proposal.advice)
	case d.id == "":
		t.tally.add("advised: to rebuild a machine beside its volume", 1)
	case d.deleted || d.broken:
		t.tally.add("advised: to give up a lost volume", 1)
	case t.config.existing[d.origin] != "" && t.config.existing[d.origin] != id:
		t.tally.add("advised: to give up a volume for an existing one", 1)
	case slices.ContainsFunc(have.disks, isApart):
		t.tally.add("advised: to give up one of a key's volumes in two zones", 1)
	default:
		return fmt.Errorf("%w: the plan asks to give up %s, which is sound: %q", errDataLost, id, t.proposal.advice)
	}
	return nil
}

// freeHosts has every other host that someone has taken given back, and lists the rest in taint_ids.
func (t *trial) freeHosts() {
	for _, m := range t.census() {
		switch {
		case t.MAAS == nil || !m.foreign || m.Phase == sim.Gone:
		case m.Serial%2 == 0:
			t.Do(func(fleet *sim.World) { t.dismiss(fleet.Machines[m.Serial-1]) })
		case !t.config.taints(m.ID):
			t.addToTaintIDs(m.ID)
		}
	}
}

// convergeStateful is converge for a group whose keys may be tied. The count of applies begins
// again when the user has had to do what a plan asks.
func (t *trial) convergeStateful() error {
	t.freeHosts()
	t.startStoppedMachines()
	// EC2 limits how often a volume grows.
	if slices.ContainsFunc(t.takeStock().disks, func(d disk) bool { return d.size > firstVolumeSize }) {
		time.Sleep(24 * time.Hour)
	}
	c := t.config.clone()
	c.zones = ""
	c.evacuate = nil
	t.config = c
	if err := t.calmDown(); err != nil {
		return err
	}
	t.applied = outcome{}
	sinceAdvice := 0
	for applies := 0; applies <= mostAdvice; applies++ {
		followed, err := t.planAsAdvised()
		if followed {
			sinceAdvice = 0
		}
		switch {
		case err != nil:
			return err
		case t.saved == nil:
			return fmt.Errorf("%w: the plan failed", errUnsettled)
		case t.proposal.empty:
			t.tally.add(fmt.Sprintf("settled: after %d applies", applies), 1)
			have := t.takeStock()
			s := t.terraform.state()
			return errors.Join(t.checkConverged(t.config), t.checkVolumesConverged(t.config, have, s),
				t.checkAddressesConverged(t.config, have, s))
		case sinceAdvice == 2:
			return fmt.Errorf("%w: the plan after two applies is not empty", errUnsettled)
		}
		sinceAdvice++
		if err := t.do(apply{}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the plans never stop asking for more", errUnsettled)
}

func (t *trial) planAsAdvised() (followed bool, err error) {
	if err := t.planUnhindered(); err != nil {
		return false, err
	}
	t.proposal.advice = append(t.proposal.advice, t.applied.advice...)
	followed, err = t.followAdvice()
	if err != nil {
		return followed, err
	}
	if err := t.confirmSpecs(); err != nil {
		return followed, err
	}
	// The applies that confirm a spec may bring a hindrance to light.
	followedMore, err := t.followAdvice()
	return followed || followedMore, err
}
