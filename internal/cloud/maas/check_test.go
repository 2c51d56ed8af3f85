package maas

import (
	"errors"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

type (
	value    = constraints.Value
	settings = Settings
)

func TestCheckRefuses(t *testing.T) {
	tests := map[string]struct {
		value    value
		settings settings
		field    cloud.Field
		says     string
	}{
		"another cloud's key":      {value: value{InstanceType: "m5"}, field: "instance-type", says: "root-disk, spaces, tags"},
		"a container":              {value: value{VirtType: "container"}, field: "virt-type", says: "virtual-machine"},
		"a wanted tag":             {value: value{Tags: filter{Include: []string{"comput"}}}, field: "tags", says: `"comput"; it has compute`},
		"an excluded tag":          {value: value{Tags: filter{Exclude: []string{"gup"}}}, field: "tags", says: "compute"},
		"a wanted space":           {value: value{Spaces: filter{Include: []string{"dmz"}}}, field: "spaces", says: "internal"},
		"an excluded space":        {value: value{Spaces: filter{Exclude: []string{"dmz"}}}, field: "spaces", says: "internal"},
		"a pool":                   {settings: settings{Pool: "blue"}, field: FieldPool, says: "default"},
		"a boot loader's arch":     {value: value{Arch: "i386"}, field: "arch", says: "images for amd64"},
		"a release":                {value: value{ImageID: "ubuntu@16.04"}, field: "image-id", says: "one of custom/broken, ubuntu/bionic"},
		"a boot loader":            {value: value{ImageID: "pxelinux/pxe"}, field: "image-id", says: "ubuntu/noble"},
		"a kernel":                 {settings: settings{HWEKernel: "nonsense"}, field: FieldHWEKernel, says: "hwe-24.04"},
		"another release's kernel": {value{ImageID: "jammy"}, settings{HWEKernel: "hwe-20.04"}, FieldHWEKernel, "it has ga-22.04, ga-22.04-lowlatency, hwe-22.04"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				err := r.Check(r.Context(), cloud.Spec{Constraints: tt.value, Settings: tt.settings})
				wantError(r.T, err, cloud.Invalid, tt.field, tt.says)
				if e, _ := errors.AsType[*cloud.Error](err); e.Missing != (tt.field == FieldPool) {
					r.Errorf("Missing = %v", e.Missing)
				}
			})
		})
	}
}

func TestImagesThatPassCheckDeploy(t *testing.T) {
	for image, want := range map[string]string{
		"": "jammy", "noble": "noble", "Ubuntu/Focal": "focal", "ubuntu@18.04/stable": "bionic", "broken": "broken", "custom/broken": "broken",
	} {
		simulate(t, func(r *rig) {
			req := requestFor("h1")
			req.Spec.Constraints.ImageID = image
			checked := r.Check(r.Context(), req.Spec)
			if _, err := r.launch(req); checked != nil || err != nil || r.fleet.Machines()[0].Image != want {
				r.Errorf("image %q: Check = %v, Launch = %v, machines %+v", image, checked, err, r.fleet.Machines())
			}
		})
	}
}

func TestCheckCachesOnlyWhatItFinds(t *testing.T) {
	simulate(t, func(r *rig) {
		spec := cloud.Spec{
			Constraints: value{Tags: filter{Include: []string{"gpu"}}, Spaces: filter{Include: []string{"internal"}}, Arch: "amd64", ImageID: "jammy"},
			Settings:    settings{Pool: "default", HWEKernel: "hwe-22.04"},
		}
		wantError(r.T, r.Check(r.Context(), spec), cloud.Invalid, "tags")
		r.front.DefineTags("gpu")
		custom := cloud.Spec{Constraints: value{ImageID: sim.BrokenImage}, Settings: settings{HWEKernel: "its-own"}}
		for _, spec := range []cloud.Spec{spec, spec, custom, {}} {
			if err := r.Check(r.Context(), spec); err != nil {
				r.Error(err)
			}
		}
		r.wantCalls("tags", "tags", "spaces", "resourcepools", "boot-resources")
	})
}
