package provision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// onMixedMAAS runs a test on a MAAS whose zones each have a small arm64 host, a small one that
// needs kernel hwe-22.04 and a large one. Only z1-node2 and the like can run every image.
func onMixedMAAS(t *testing.T, test func(rig)) {
	simulate(t, simtest.Roomy(simtest.MAAS, 3), func(r rig) {
		var picky []string
		r.Do(func(w *sim.World) {
			for _, zone := range w.Zones {
				arm, newer := w.Host(zone.Name+"-node0"), w.Host(zone.Name+"-node1")
				arm.Arch, arm.Cores, newer.Cores = "arm64", 1, 2
				arm.Tags = nil // so that its architecture leaves it no more special than the others
				picky = append(picky, newer.ID)
			}
		})
		for _, id := range picky {
			r.MAAS.SetQuirks(id, maasapi.Quirks{MinKernel: "hwe-22.04"})
		}
		r.MAAS.LimitImage("focal", "arm64")
		r.MAAS.LimitImage("jammy", "arm64", "ga-22.04")
		test(r)
	})
}

func (r rig) withKernel(image, kernel string) group.MemberSpec {
	spec := r.Spec(image)
	spec.Settings = maas.Settings{HWEKernel: kernel}
	return group.NewMemberSpec(spec)
}

func TestMAASHostThatCannotRunTheImageIsNotTried(t *testing.T) {
	for _, tt := range []struct {
		image, kernel string
		lacksArm      string // another image that is not there for arm64
		want          string
	}{
		{image: "jammy", want: "node0"},
		{image: "focal", want: "node2"},
		{image: "20.04", want: "node2"},
		{image: "ubuntu@22.04", kernel: "hwe-22.04", want: "node1"},
		{image: "jammy", kernel: "ga-22.04-lowlatency", want: "node2"},
		{image: "noble", kernel: "ga-24.04", lacksArm: "noble", want: "node1"},
		{kernel: "hwe-22.04", want: "node1"},
		{lacksArm: "jammy", want: "node1"},
		{image: "rocky", lacksArm: "rocky9", want: "node1"},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			onMixedMAAS(t, func(r rig) {
				r.MAAS.AddImage("custom", "rocky9")
				r.MAAS.LimitImage(tt.lacksArm, "arm64")
				d := r.sized("web", 3)
				d.Base = r.withKernel(tt.image, tt.kernel)
				s, _ := r.create(d)
				r.wantSpread(s, 1, 1, 1)
				for _, m := range r.Machines() {
					if !strings.HasSuffix(m.Name, tt.want) || r.launches() != 3 {
						r.Errorf("%s was chosen, in %d launches; want %s in 3", m.Name, r.launches(), tt.want)
					}
				}
			})
		})
	}
}

func TestMAASShortageNamesTheImage(t *testing.T) {
	onMixedMAAS(t, func(r rig) {
		d := r.sized("web", 4)
		d.Base = r.want("focal", "")
		s, _ := r.create(d)
		tainted := s.Members["web-3"].Error
		for _, want := range []string{
			"Ready machine can run ubuntu/focal",
			"z1-node0 is Ready with architecture arm64",
			"z1-node1 is Ready with architecture amd64 and minimum kernel hwe-22.04",
		} {
			if !strings.Contains(tainted, want) {
				r.Errorf("the reason lacks %q: %s", want, tainted)
			}
		}
	})
}

func TestMAASMachineOutlivesItsImage(t *testing.T) {
	onMixedMAAS(t, func(r rig) {
		r.Do(func(w *sim.World) { w.Host("z1-node1").Arch, w.Host("z1-node2").Arch = "arm64", "arm64" })
		d := r.sized("web", 3)
		d.Rebalance = true
		d.Rolling = &group.Pace{BatchSize: 1}
		s := r.established(d)
		r.MAAS.LimitImage("jammy", "arm64")
		if r.needsApply(d, s) {
			r.Error("a plan would change the group")
		}
	})
}

func TestMAASRollKeepsAMachineWhoseHostCannotRunTheNewImage(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		r.Do(func(w *sim.World) {
			for _, h := range w.Hosts {
				h.Arch = "arm64"
			}
		})
		r.MAAS.LimitImage("focal", "arm64")
		d := r.sized("web", 3)
		d.Rolling = &group.Pace{BatchSize: 1}
		s := r.established(d)
		d.Base = r.want("focal", "")
		s, _ = r.apply(d, s)
		r.wantSpread(s, 1, 1, 1)
		if r.launches() != 3 {
			r.Errorf("there were %d launches", r.launches())
		}
	})
}

func TestMAASHostThatCannotBePoweredOnIsFailedOver(t *testing.T) {
	for _, version := range []maasapi.Version{maasapi.V34, maasapi.V35, maasapi.V36, maasapi.V37} {
		for _, quirks := range []maasapi.Quirks{{BadPower: true}, {UnroutableBMC: true}} {
			simulate(t, simtest.Roomy(simtest.MAAS, 2), func(r rig) {
				r.MAAS.Version = version
				r.Do(func(w *sim.World) { w.Host("h00000").Cores = 1 })
				quirks.Power = "off"
				r.MAAS.SetQuirks("h00000", quirks)
				s, _ := r.create(r.sized("web", 3))
				r.wantSpread(s, 1, 1, 1)
				if r.launches() != 4 || len(r.Machines()) != 3 {
					r.Errorf("%s, %+v: %d launches left %v", version, quirks, r.launches(), r.Remains())
				}
			})
		}
	}
}
