package maas

import (
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

func (r *rig) addOtherImages() {
	r.front.AddImage("centos", "centos70")
	r.front.AddImage("rhel", "9")
	r.front.AddImage("custom", "rocky8")
	r.front.AddImage("custom", "rocky9")
	r.front.AddImage("custom", "18.04")
}

func TestOtherNamesOfAnImageDeployIt(t *testing.T) {
	for name, want := range map[string]string{
		"22.04": "ubuntu/jammy", "ubuntu/24.04": "ubuntu/noble", "18.04": "custom/18.04", "9": "rhel/9",
		"centos7": "centos/centos70", "centos/centos7": "centos/centos70", "centos": "centos/centos70",
		"centos@7": "centos/centos70", "rhel@9/stable": "rhel/9", "rocky@9": "custom/rocky9", "Rocky8": "custom/rocky8",
	} {
		simulate(t, func(r *rig) {
			r.addOtherImages()
			req := requestFor("h1")
			req.Spec.Constraints.ImageID = name
			checked := r.Check(r.Context(), req.Spec)
			m, err := r.launch(req)
			if checked != nil || err != nil || m.ImageID != want {
				r.Fatalf("%s: Check = %v, Launch = %+v, %v; want %s", name, checked, m, err, want)
			}
			time.Sleep(bootTime)
			if got := r.want("h1", cloud.Running).ImageID; got != want {
				r.Errorf("%s is listed as %s, want %s", name, got, want)
			}
		})
	}
}

func TestNameOfSeveralImagesOrOfNoneIsRefused(t *testing.T) {
	for name, says := range map[string]string{
		"rocky":    "several images; name one of custom/rocky8, custom/rocky9",
		"ubuntu":   "several images; name one of ubuntu/bionic, ubuntu/focal",
		"custom":   "no image",
		"centos@8": "no image",
		"jam":      "no image",
		"16.04":    "no image",
	} {
		simulate(t, func(r *rig) {
			r.addOtherImages()
			wantError(r.T, r.Check(r.Context(), cloud.Spec{Constraints: value{ImageID: name}}), cloud.Invalid, "image-id", says)
		})
	}
}

func TestKernelOrder(t *testing.T) {
	oldestFirst := []string{"ga-20.04", "hwe-20.04", "hwe-20.04-edge", "ga-22.04-lowlatency", "hwe-22.04", "hwe-22.04-lowlatency-edge"}
	for i, kernel := range oldestFirst {
		for j, than := range oldestFirst {
			if got := isOlderKernel(kernel, than); got != (i < j) {
				t.Errorf("isOlderKernel(%s, %s) = %t", kernel, than, got)
			}
		}
		for _, unknown := range []string{"", "hwe-x", "xgene-uboot"} {
			if isOlderKernel(kernel, unknown) || isOlderKernel(unknown, kernel) {
				t.Errorf("%s and %q are given an order", kernel, unknown)
			}
		}
	}
}

func TestKernelOfAnUploadedImageRulesOutNoHost(t *testing.T) {
	simulate(t, func(r *rig) {
		r.addOtherImages()
		r.front.LimitImage("rocky9", "amd64", "ga-22.04")
		r.front.SetQuirks("h1", maasapi.Quirks{MinKernel: "hwe-22.04"})
		req := requestFor("h1")
		req.Spec.Constraints.ImageID = "custom/rocky9"
		limit := r.survey(hostsNow(cloud.FreeHosts, req.Spec)).ImageLimits[0]
		if _, err := r.launch(req); err != nil || len(limit.Unable) > 0 {
			r.Errorf("Launch = %v, and the limit is %+v", err, limit)
		}
	})
}

func TestSurveyRulesOutNoHostIfItMayNotReadTheImages(t *testing.T) {
	for denied, want := range map[string]int{"nothing": 1, "boot-resources": 0, "get_config": 0} {
		simulate(t, func(r *rig) {
			r.fleet.Do(func(w *sim.World) { w.Host("h1").Arch = "arm64" })
			r.front.LimitImage("jammy", "arm64")
			r.deny(denied)
			limit := r.survey(hostsNow(cloud.FreeHosts, cloud.Spec{})).ImageLimits[0]
			if len(limit.Unable) != want {
				r.Errorf("with %s denied, the limit is %+v", denied, limit)
			}
		})
	}
}

func TestMachineHasEveryAddress(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks("h1", maasapi.Quirks{MoreAddresses: []string{"192.0.2.5"}})
		if m := r.running("h1"); m.PrivateIP != "10.0.0.1" || !slices.Equal(m.Addresses, []string{"10.0.0.1", "192.0.2.5"}) {
			r.Errorf("List = %+v", m)
		}
	})
}

func TestHostTaggedVirtualIsAVMWithoutAVMHost(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Host("h1").Tags = []string{"virtual"} })
		if hosts := r.survey(hostsNow(cloud.FreeHosts)).Hosts; !hosts[0].Virtual || hosts[1].Virtual {
			r.Errorf("hosts = %+v", hosts)
		}
	})
}
