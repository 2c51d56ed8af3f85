package openstack

import (
	"net/http"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

func TestCheckOfDataVolumes(t *testing.T) {
	refused := map[string]cloud.VolumeSpec{
		"device": {Device: "/dev/sdf"}, "iops": {IOPS: 1}, "throughput": {Throughput: 1},
		"encrypted": {Encrypted: new(false)}, "kms_key_id": {KMSKeyID: "k"}, "fast, standard": {Type: "slow"},
	}
	run(t, func(r *rig) {
		spec := baseSpec()
		spec.Volumes = []cloud.VolumeSpec{{Name: "data", Type: "fast"}}
		r.ok(r.Check(r.Context(), spec))
		for part, v := range refused {
			v.Name = "logs"
			spec.Volumes = []cloud.VolumeSpec{dataSpec, v}
			e := wantError(t, r.Check(r.Context(), spec), cloud.Invalid, `"logs"`, part)
			equal(t, "field", e.Field, cloud.FieldDataVolume)
		}
		r.front.Configure(func(s *novaapi.Settings) { s.VolumeTypes = nil })
		wantError(t, r.newDriver(novaapi.User).Check(r.Context(), spec), cloud.Invalid, "no block storage")
	})
}

func TestZoneOfADataVolume(t *testing.T) {
	for _, zones := range [][]string{{"az1", "az2"}, {"nova"}, {"az1"}} {
		run(t, func(r *rig) {
			r.storage(func(s *novaapi.Storage) { s.Zones = zones })
			v := r.makeData()
			stored := zones[len(zones)-1]
			equal(t, "Cinder's zone", r.front.Disks()[0].Zone, stored)
			equal(t, "zone", r.dataVolumes()[0].Zone, "az2")

			r.ok(r.MarkVolume(r.Context(), v, cloud.Owner{}))
			equal(t, "listed without marks", r.dataVolumes(), nil)
			equal(t, "metadata", r.front.Disks()[0].Metadata, nil)
			equal(t, "zone without marks", r.dataVolumes(v.ID)[0].Zone, texts{"az1": "az1", "az2": "az2"}[stored])

			r.ok(r.MarkVolume(r.Context(), v, v.Owner))
			equal(t, "marked again", r.dataVolumes(), []cloud.Volume{v})
		})
	}
}

func TestAZoneThatCannotHoldADataVolumeKeepsNone(t *testing.T) {
	elsewhere := map[string][]string{"standard": {"az1"}}
	for name, change := range map[string]func(*novaapi.Storage){
		"full":       func(s *novaapi.Storage) { s.Faults["az2"] = novaapi.BackendFull },
		"disabled":   func(s *novaapi.Storage) { s.Faults["az2"] = novaapi.BackendDisabled },
		"not served": func(s *novaapi.Storage) { s.TypeZones = elsewhere },
		"moved":      func(s *novaapi.Storage) { s.TypeZones, s.ZoneFallback = elsewhere, true },
	} {
		run(t, func(r *rig) {
			r.storage(change)
			v, err := r.MakeVolume(r.Context(), volumeRequest())
			wantError(t, err, cloud.NoCapacity)
			equal(t, name+": volume", v, cloud.Volume{})
			equal(t, name+": volumes left", r.liveVolumes(), nil)
		})
	}
}

func TestMakeVolumeNeverDeletesOneThatItFound(t *testing.T) {
	run(t, func(r *rig) {
		old := r.makeData()
		other := r.makeData(func(req *cloud.VolumeRequest) { req.Owner.Key = "web-1" })
		r.fleet.Do(func(w *sim.World) { w.Volume(old.ID).Broken = true })
		time.Sleep(time.Second)

		// The first look lacks the key's volume, and has no reason to doubt that.
		r.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			r.intercept = nil
			_, _ = w.Write([]byte(`{"volumes": [{"id": "x", "status": "available", "metadata": ` +
				`{"zoned:data_group": "web", "zoned:data_key": "web-1", "zoned:data_name": "data"}}]}`))
			return true
		}
		found := r.makeData()
		equal(t, "volume", found.ID, old.ID)
		equal(t, "state", found.State, cloud.BelongingBroken)
		equal(t, "volumes", r.liveVolumes(), []string{old.ID, other.ID})

		fresh := r.makeData(func(req *cloud.VolumeRequest) { req.NotIDs = []string{old.ID} })
		equal(t, "volumes once the old one is given up", r.liveVolumes(), []string{old.ID, other.ID, fresh.ID})
	})
}

func TestNoCleanUpTouchesADataVolume(t *testing.T) {
	run(t, func(r *rig) {
		used := r.makeData()
		unused := r.makeData(func(req *cloud.VolumeRequest) { req.Owner.Key = "web-1" })
		onRootVolume := func(req *cloud.Request) { req.Spec.Constraints.RootDiskSource = volumeDisk }
		r.spoilFirst("create server", sim.LostReply)
		m := r.start(member(0, withVolumes(used), onRootVolume))
		r.wantServers(1)
		equal(t, "holder", r.dataVolumes()[0].Holder, m.ID)

		// Not even if it also has the marks of a root volume that never had a server.
		r.ok(r.setVolumeMetadata(r.Context(), unused.ID, encodeVolumeMetadata(m.Marks, "serial")))
		r.remove(m)
		r.ok(r.Release(r.Context(), testGroupID))
		r.wantEmpty()
		equal(t, "volumes", r.dataVolumes(), []cloud.Volume{used, unused})
	})
}

func TestDeviceTags(t *testing.T) {
	run(t, func(r *rig) {
		data := r.makeData()
		logs := r.makeData(func(req *cloud.VolumeRequest) { req.Owner.Name = "logs" })
		tags := func() []string { return []string{r.front.Disks()[0].Tag, r.front.Disks()[1].Tag} }
		m := r.start(member(0, withVolumes(data)))
		r.ok(r.AttachVolume(r.Context(), logs, cloud.VolumeSpec{Name: "logs"}, m.ID))
		equal(t, "tags", tags(), []string{"data", "logs"})
		r.remove(m)

		data.Owner = cloud.Owner{}
		r.start(member(0, withVolumes(data, logs), func(req *cloud.Request) {
			req.Spec.Volumes = []cloud.VolumeSpec{{Name: "brought"}, {Name: "logs"}}
		}))
		equal(t, "tags with a volume of the user's", tags(), []string{"brought", "logs"})
	})
}

func TestAHeldVolumeIsNeverTaken(t *testing.T) {
	run(t, func(r *rig) {
		r.storage(func(s *novaapi.Storage) { s.AttachTime = 20 * time.Second })
		v := r.makeData()
		holder, other := r.start(member(0, withVolumes())), r.start(member(1, withVolumes()))
		r.ok(r.AttachVolume(r.Context(), v, dataSpec, holder.ID))
		equal(t, "holder", r.dataVolumes()[0].Holder, holder.ID)

		wantError(t, r.AttachVolume(r.Context(), v, dataSpec, other.ID), cloud.Denied, holder.ID)
		_, err := r.try(member(2, withVolumes(v)))
		wantError(t, err, cloud.Transient, "never taken")
		wantError(t, r.DeleteVolume(r.Context(), v), cloud.Invalid, "in-use")

		r.fleet.Do(func(w *sim.World) { w.DetachTime = time.Minute })
		r.remove(holder)
		equal(t, "state just after the delete", r.dataVolumes()[0].State, cloud.BelongingHeld)
		time.Sleep(time.Minute)
		equal(t, "volumes", r.dataVolumes(), []cloud.Volume{v})
	})
}

func TestGrowingThatComesToNothingIsAnError(t *testing.T) {
	run(t, func(r *rig) {
		v := r.makeData()
		r.fleet.Do(func(w *sim.World) { w.Zone("az2").VolumesFull = true })
		wantError(t, r.GrowVolume(r.Context(), v, 9), cloud.Transient, "with 5 GiB", "may be full")
		equal(t, "tries", r.sent("extend volume"), 1)
	})
}
