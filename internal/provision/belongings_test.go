package provision_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestARollHandsEachKeysBelongingsOverOneAtATime(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		before := k.s
		had := k.possessions()
		journal := r.beginJournal()

		k.roll().apply().wantSuccess()
		k.wantNewMachines(before, "web-0", "web-1", "web-2")
		k.wantPossessions(had)
		k.wantInCloud(3, 3)
		journal.wantFewestRunning(2)
	})
}

func TestANewKeyFailsOverAndLeavesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*sim.Zone){
		"full":              func(z *sim.Zone) { z.Full = true },
		"no room for disks": func(z *sim.Zone) { z.VolumesFull = true },
		"failing boots":     func(z *sim.Zone) { z.FailBoots = 10 },
	} {
		t.Run(name, func(t *testing.T) {
			onClouds(t, elastic, 0, func(r rig) {
				r.Do(func(w *sim.World) { spoil(w.Zone("z2")) })
				k := r.keeping(3)
				k.wantInCloud(3, 3)
				if keys := keysIn(k.s, "z2"); len(keys) > 0 {
					r.Errorf("%v are in z2", keys)
				}
			})
		})
	}
}

func TestAMachineThatGotNoVolumeIsDeletedBeforeTheNextIsLaunched(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		r.Do(func(w *sim.World) { w.Zone("z2").VolumesFull = true })
		r.SetScript(func(call sim.Call) sim.Fault {
			if call.Op == sim.Delete {
				time.Sleep(30 * time.Second)
				if launches := r.launches(); launches > 3 {
					r.Errorf("%d machines were launched for three keys before the delete", launches)
				}
			}
			return sim.None
		})
		k := r.newKeeper(3)
		k.d.KeepAddress = false
		k.respec().create().wantSuccess()
	})
}

func TestANewKeyLeavesAZoneThatHangs(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		r.Do(func(w *sim.World) { w.Zone("z2").Hung = true })
		k := r.newKeeper(3).respec()
		k.s, k.report = r.createWithin(3*time.Hour, k.d)
		k.saved = k.d
		r.wantSuccess(k.s, k.report)

		r.Do(func(w *sim.World) { w.Zone("z2").Hung = false })
		k.apply().wantSuccess()
		k.wantInCloud(3, 3)
	})
}

func TestATiedKeyWaitsForItsZone(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		had := k.possessions()
		key := keysIn(k.s, "z2")[0]
		r.setPhase(sim.Gone, k.s, key)
		r.Do(func(w *sim.World) { w.Zone("z2").Full = true })

		k.apply().wantFailure("tied to z2", had[key].volumes[0])
		if shown := k.s.Members[key].Shown; shown.Zone != "z2" || shown.PrivateIP != had[key].ip {
			r.Errorf("with no machine, the key shows %+v; want %+v", shown, had[key])
		}
		r.Do(func(w *sim.World) { w.Zone("z2").Full = false })
		k.apply().wantSuccess()
		k.wantPossessions(had)
	})
}

func TestAKeyWhoseVolumeHasGoneGetsAnEmptyOneOnlyWhenTold(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		had := k.possessions()["web-1"]
		r.setPhase(sim.Gone, k.s, "web-1")
		r.Do(func(w *sim.World) { w.Volume(had.volumes[0]).Deleted = true })

		k.roll().apply()
		if r.launches() != 3 {
			r.Errorf("%d machines were launched; want no repair and no roll", r.launches()-3)
		}
		k.d.TaintIDs = cloud.SetOf(had.volumes)
		k.apply().wantSuccess()
		k.wantInCloud(3, 3)
		if now := k.possessions()["web-1"]; now.ip != had.ip || len(now.volumes) != 1 {
			r.Errorf("the key has %+v; want a new volume, and the address %s", now, had.ip)
		}
	})
}

func TestAVolumeThatIsAttachedElsewhereIsNotTaken(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(1)
		other := r.established(r.sized("rescue", 1)).Members["rescue-0"].Machine.ID
		r.setPhase(sim.Gone, k.s, "web-0")
		r.Do(func(w *sim.World) { w.AttachVolume(w.Volume(k.volumeOf("web-0")), w.Machine(other)) })

		k.apply().wantFailure("still attached to " + other)
		if r.launches() != 2 {
			r.Error("a machine was launched without its volume")
		}
	})
}

func TestNoSuccessorIsLaunchedWhileItsPredecessorLingers(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		had := k.possessions()
		k.d.TaintIDs = cloud.SetOf([]string{k.s.Members["web-0"].Machine.ID})
		zone := had["web-0"].zone
		r.Do(func(w *sim.World) { w.Zone(zone).DeletesHang = true })

		k.apply().wantFailure("not built until it has gone")
		if r.launches() != 3 {
			r.Error("a successor was launched")
		}
		r.Do(func(w *sim.World) { w.Zone(zone).DeletesHang = false })
		k.apply().wantSuccess()
		k.wantPossessions(had)
	})
}

func TestAServerOnADeadHostKeepsItsVolumeUntilItIsListed(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		k := r.keeping(1)
		before := k.s
		id := k.s.Members["web-0"].Machine.ID
		r.Do(func(w *sim.World) { w.Machine(id).HostIsDown = true })

		k.roll().apply().wantFailure("taint_ids")
		k.wantNewMachines(before)
		k.d.TaintIDs = cloud.SetOf([]string{id})
		k.apply().wantSuccess()
		k.wantInCloud(1, 1)
	})
}

func TestARollWaitsWhileAMemberIsDown(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		before := k.s
		r.setPhase(sim.Stopped, k.s, "web-2")
		k.roll().apply()
		k.wantNewMachines(before)
		if k.report.RollHeld == nil {
			r.Errorf("the roll is not said to wait: %+v", k.report)
		}
	})
}

func TestVolumesAreAddedGrownAndAttachedAgainInPlace(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.newKeeper(2)
		volumes := k.d.Volumes
		k.d.Volumes = nil
		k.d.KeepAddress = false
		before := k.respec().begin().s

		k.d.Volumes = volumes
		k.d.KeepAddress = true
		k.respec().apply().wantSuccess()
		k.wantInCloud(2, 0)
		had := k.possessions()

		r.Do(func(w *sim.World) { w.DetachVolume(w.Volume(k.volumeOf("web-1"))) })
		k.editVolume(func(v *group.DataVolume) { v.SizeGiB = 30 }).apply().wantSuccess()
		k.wantNewMachines(before)
		k.wantPossessions(had)
		r.Do(func(w *sim.World) {
			if size := w.Volume(k.volumeOf("web-0")).SizeGiB; size != 30 {
				r.Errorf("the volume has %d GiB; want 30", size)
			}
		})
	})
}

func TestAShrinkReleasesTheAddressAndKeepsTheVolumeUnlessTold(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		had := k.possessions()["web-1"]
		k.d.RemoveFirst = cloud.SetOf([]string{"web-1"})
		k.d.Size = 2
		k.apply().wantSuccess()
		k.wantInCloud(3, 2)

		k.d.Size = 3
		k.apply().wantSuccess()
		if now := k.possessions()["web-1"]; now.zone != had.zone || !slices.Equal(now.volumes, had.volumes) {
			r.Errorf("the key has %+v; want the zone and the volume of %+v", now, had)
		}

		k.d.Size = 2
		k.editVolume(func(v *group.DataVolume) { v.DeleteWithKey = true }).apply().wantSuccess()
		k.wantInCloud(2, 2)
	})
}

func TestADestroyDeletesOnlyTheVolumesThatItIsGiven(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(2)
		_, err := k.process().Destroy(r.hour(), k.s, k.d.Settings, k.volumeOf("web-0"))
		left, _ := errors.AsType[*cloud.LeftBehind](err)
		if left == nil || len(left.Kept) != 1 || !strings.Contains(left.Kept[0], k.volumeOf("web-1")) {
			r.Errorf("got %v; want the volume of web-1 named as kept", err)
		}
		k.wantInCloud(1, 0)
	})
}

func TestAKilledRollAndAnImportBothRecoverEveryBelonging(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		had := k.possessions()
		k.roll().killWhen(func() bool { return r.launches() == 4 && len(r.Machines()) == 2 })

		var err error
		k.s, err = k.process().Import(r.hour(), "web", "")
		if err != nil || len(k.s.Members) != 3 {
			r.Fatalf("the import gave %v and %v; want all three keys", k.s.Keys(), err)
		}
		k.saved = group.Desired{Name: "web", Sized: true, Size: 3}
		k.apply().wantSuccess()
		k.wantPossessions(had)
		k.wantInCloud(3, 3)
	})
}

func TestEveryMachineIsToldOfEveryPeer(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.newKeeper(3)
		k.userData = "{zoned.private_ip} {zoned.peers}"
		k.d.Placeholders = true
		k.d.Labels = cloud.Labels{"ip": "{zoned.private_ip}", "peers": "{zoned.peers}"}
		k.respec().begin()

		var peers []string
		for _, key := range k.s.Keys() {
			peers = append(peers, key+"="+k.possessions()[key].ip)
		}
		for _, m := range r.Machines() {
			if want := m.IP + " " + strings.Join(peers, ","); m.UserData != want || m.Meta["ip"] != m.IP {
				r.Errorf("%s was told %q, and has the labels %v; want %q", m.ID, m.UserData, m.Meta, want)
			}
		}
	})
}

func TestAKeyLeavesALostZoneOnceItsVolumeIsListed(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3)
		before := k.s
		key := keysIn(k.s, "z2")[0]
		old := k.volumeOf(key)
		k.d.Evacuate = []string{"z2"}
		k.apply()
		k.wantNewMachines(before)

		k.d.TaintIDs = cloud.SetOf([]string{old})
		k.apply().wantSuccess()
		k.wantNewMachines(before, key)
		k.wantInCloud(4, 3)

		k.d.TaintIDs = nil
		k.d.Evacuate = nil
		k.apply().wantSuccess()
		if k.volumeOf(key) == old || len(k.s.AllVolumes()) != 3 {
			r.Errorf("the group has %+v; want it rid of %s", k.s.AllVolumes(), old)
		}
	})
}

func TestAnEvacuationTakesANonZonalAddressAlong(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		k := r.newKeeper(6)
		k.d.Volumes = nil
		k.respec().begin()
		had := k.possessions()
		journal := r.beginJournal()

		k.d.Evacuate = []string{"z2"}
		k.apply().wantSuccess()
		journal.wantFewestRunning(5)
		for key, now := range k.possessions() {
			if now.zone == "z2" || now.ip != had[key].ip {
				r.Errorf("%s has %+v; want %s outside z2", key, now, had[key].ip)
			}
		}
	})
}

func TestAKeyLeavesAZoneWhereDeletesHangAndIsRolledAfterwards(t *testing.T) {
	for name, userData := range map[string]string{"alone": "", "with peers": "{zoned.peers}"} {
		t.Run(name, func(t *testing.T) {
			onClouds(t, elastic, 0, func(r rig) {
				k := r.newKeeper(3)
				k.userData = userData
				k.respec().begin()
				key := keysIn(k.s, "z2")[0]
				r.Do(func(w *sim.World) { w.Zone("z2").Hung = true })

				k.d.Evacuate = []string{"z2"}
				k.d.TaintIDs = cloud.SetOf([]string{k.volumeOf(key), k.s.AddressOf(k.d, key).ID, k.s.Members[key].Machine.ID})
				k.apply()
				r.wantSuccess(k.s, k.report)
				had := k.possessions()
				k.roll().apply()
				r.wantSuccess(k.s, k.report)
				k.wantPossessions(had)
				if had[key].zone == "z2" || len(outdated(k.s)) > 0 {
					r.Errorf("the key has %+v, and %v are outdated", had[key], outdated(k.s))
				}
			})
		})
	}
}

func TestACopyInAnotherZoneTakesTheKeyThere(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		k := r.keeping(2)
		k.d.RemoveFirst = cloud.SetOf([]string{"web-1"})
		there := k.possessions()["web-1"]
		k.d.Size = 1
		k.apply().wantSuccess()
		r.setPhase(sim.Gone, k.s, "web-0")
		r.Do(func(w *sim.World) { w.Volume(k.volumeOf("web-0")).Deleted = true })

		k.editVolume(func(v *group.DataVolume) { v.Existing = map[string]string{"web-0": there.volumes[0]} })
		k.apply().wantSuccess()
		now := k.possessions()["web-0"]
		shown := k.s.Members["web-0"].Shown
		if now.zone != there.zone || shown.PrivateIP != now.ip || (shown.Zone != "" && shown.Zone != now.zone) {
			r.Errorf("the key has %+v and shows %+v; want both in %s", now, shown, there.zone)
		}
	})
}

// withoutVolumes is a driver whose storage service is down.
type withoutVolumes struct{ cloud.Driver }

func (d withoutVolumes) ListBelongings(ctx context.Context, q cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	list, err := d.Driver.ListBelongings(ctx, q)
	list.Volumes = nil
	return list, &cloud.PartialListing{Err: errors.Join(err, errors.New("storage is down"))}
}

func TestNoMachineIsTakenDownForASuccessorThatCouldNotHaveItsVolume(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(3).roll()
		before := k.s
		driver, err := r.Driver(r.Context())
		if err == nil {
			k.s, k.report, err = provision.New(withoutVolumes{driver}).Update(r.hour(), k.d, k.s)
		}
		if err != nil {
			r.Fatal(err)
		}
		k.wantFailure("not shown by the cloud")
		k.wantNewMachines(before)
	})
}

func TestASuccessorGetsItsDataThoughANewVolumeCannotBeMade(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(1)
		had := k.possessions()
		r.Do(func(w *sim.World) { w.Zone(had["web-0"].zone).VolumesFull = true })
		k.d.Volumes = append([]group.DataVolume{{VolumeSpec: cloud.VolumeSpec{Name: "log", SizeGiB: 1}}}, k.d.Volumes...)
		k.roll().apply().wantFailure(`cannot make its volume "log"`)
		k.wantPossessions(had)
	})
}

func TestAKeyThatPeersTiedToAFullZoneLeavesOnceItsAddressIsListed(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		r.Do(func(w *sim.World) { w.Zone("z2").Full = true })
		k := r.newKeeper(3)
		k.userData = "{zoned.peers}"
		k.respec().create().wantFailure("tied to z2 by its address")

		k.d.TaintIDs = cloud.SetOf([]string{k.s.AddressOf(k.d, k.report.Unfinished[0].Key).ID})
		k.apply().wantSuccess()
		k.wantInCloud(3, 3)
	})
}

func TestNoMachineIsDeletedThatWouldTakeAVolumeWithIt(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		k := r.keeping(1)
		before := k.s
		if r.Kind == simtest.OpenStack {
			r.Nova.EditDisks(func(d *novaapi.Disk) { d.DeleteOnTermination = true })
		} else {
			r.Do(func(w *sim.World) { w.Volumes[0].GoesWithHolder = true })
		}

		k.d.TaintIDs = cloud.SetOf([]string{k.s.Members["web-0"].Machine.ID})
		k.apply().wantFailure("turn off delete on termination")
		k.wantNewMachines(before)
		_, err := k.process().Destroy(r.hour(), k.s, k.d.Settings)
		if err == nil || !strings.Contains(err.Error(), "turn off delete on termination") {
			r.Errorf("the destroy gave %v; want a refusal", err)
		}
		k.wantInCloud(1, 1)
	})
}

func TestVolumesAndAZoneInUserDataStillTakeOneLaunchCallAZone(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		k := r.newKeeper(30)
		k.d.KeepAddress = false
		k.userData = "{zoned.zone}"
		for _, keys := range []string{"new", "tied"} {
			r.TakeCalls()
			k.respec().begin()
			if n := sim.Count(r.TakeCalls(), sim.Launch); n != 3 {
				r.Errorf("30 %s keys took %d launch calls; want 3", keys, n)
			}
			k.wantInCloud(30, 0)
			if _, err := k.process().Destroy(r.hour(), k.s, k.d.Settings); len(r.Machines()) > 0 {
				r.Fatal(err)
			}
			time.Sleep(time.Minute)
		}
	})
}
