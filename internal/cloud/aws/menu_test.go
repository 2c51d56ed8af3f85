package aws

import (
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

// makeOld leaves a zone with no general type that runs on Nitro, as us-east-1 has one.
func (r *rig) makeOld(zone string) {
	for _, pattern := range []string{"t3*", "t4*", "m5*", "m6*", "m7*"} {
		r.front.Withhold(pattern, zone)
	}
}

func TestEachZoneGetsItsOwnBestType(t *testing.T) {
	type choice struct {
		spec cloud.Spec
		// want has the types of z1, z2 and z3. A zone with none is unfit.
		want [3]string
	}
	plain := func(c wants) cloud.Spec { return specOf(c, settings{}) }
	simulateEach(t, map[string]choice{
		"a size":             {plain(wants{ImageID: "jammy", Cores: 2, MemMiB: 8192}), [3]string{"m6i.large", "t3.large", "t2.large"}},
		"the default":        {jammy(), [3]string{"t3.micro", "t3.micro", "t2.micro"}},
		"beyond likely ones": {plain(wants{ImageID: "jammy", Cores: 5}), [3]string{"m6i.2xlarge", "m6i.8xlarge", ""}},
		"a UEFI image":       {plain(wants{ImageID: "uefi-only", MemMiB: 4096}), [3]string{"t3.medium", "t3.medium", ""}},
		"arm64":              {plain(wants{ImageID: "jammy", Arch: "arm64"}), [3]string{"t4g.micro", "t4g.micro", ""}},
		"Spot": {
			specOf(wants{ImageID: "jammy", MemMiB: 512}, settings{Spot: true}), [3]string{"t3.nano", "t3.nano", "t2.micro"},
		},
		"a fallback before a stand-in for the default": {
			specOf(wants{ImageID: "jammy"}, settings{FallbackInstanceTypes: []string{"c6i.xlarge"}}),
			[3]string{"t3.micro", "t3.micro", "c6i.xlarge"},
		},
		"a fallback where nothing general fits": {
			specOf(wants{ImageID: "jammy", Cores: 4}, settings{FallbackInstanceTypes: []string{"c6i.xlarge"}}),
			[3]string{"m6i.xlarge", "m6i.xlarge", "c6i.xlarge"},
		},
	}, func(r *rig, c choice) {
		r.front.Withhold("m6i.large", "z2")
		r.front.Withhold("m6i.2xlarge", "z2")
		r.makeOld("z3")
		r.succeed(r.driver.Check(r.Context(), c.spec))
		unfit := r.survey(c.spec).Unfit[0]
		warnings := r.driver.Warnings(r.Context(), c.spec)
		requests := web(3, c.spec, "z1", "z2", "z3")
		machines, errs := r.try(r.Context(), requests)

		for i, want := range c.want {
			zone := requests[i].Zone
			warned := slices.ContainsFunc(warnings, func(w cloud.Warning) bool { return w.Zone.Name == zone })
			if machines[i].InstanceType != want || warned != (want == "") || warned != (unfit[zone] != "") {
				r.Errorf("%s got %q (%v), want %q; unfit: %q; warned: %t",
					zone, machines[i].InstanceType, errs[i], want, unfit[zone], warned)
			}
			if want == "" {
				wantError(r, errs[i], cloud.NoCapacity, "", "offers no general-purpose")
			}
		}
	})
}

// An error of any kind but NoCapacity would stop the launches in the other zones too.
func TestAnAccountThatMayLaunchOnlyTheDefaultTypeLeavesTheZoneThatLacksIt(t *testing.T) {
	simulateEach(t, map[string]ec2api.Quirks{
		"by its plan":   {FreePlan: true},
		"by its policy": {OnlyType: "t3.micro"},
	}, func(r *rig, quirks ec2api.Quirks) {
		r.front.SetQuirks(quirks)
		r.makeOld("z3")
		_, errs := r.try(r.Context(), web(3, jammy(), "z1", "z2", "z3"))
		r.wantOutcomes(errs, outcomes{"": 2, cloud.NoCapacity: 1})
		wantError(r, errs[2], cloud.NoCapacity, "", "t2.micro")
	})
}

func TestAnIPv6OnlySubnetGetsNitroAndShowsItsAddress(t *testing.T) {
	simulate(t, func(r *rig) {
		r.makeOld("z2")
		r.front.AddSubnet(ec2api.Subnet{ID: "subnet-1", Zone: "z1", Addresses: 9, IPv6Only: true})
		r.front.AddSubnet(ec2api.Subnet{ID: "subnet-2", Zone: "z2", Addresses: 9, IPv6Only: true})
		spec := specOf(wants{ImageID: "jammy", Cores: 1}, settings{SubnetIDs: []string{"subnet-1", "subnet-2"}})
		if unfit := r.survey(spec).Unfit[0]; !strings.Contains(unfit["z2"], "in an IPv6-only subnet") {
			r.Errorf("unfit = %q", unfit)
		}
		r.launch(web(1, spec, "z1"))
		if m := r.list(cloud.Query{Group: "web"})[0]; !slices.Equal(m.Addresses, []string{"2001:db8::1"}) {
			r.Errorf("listed %+v", m)
		}
	})
}

func TestAMachineSaysWhatItWasBuiltFrom(t *testing.T) {
	simulate(t, func(r *rig) {
		r.launch(web(1, jammy(), "z1"))
		m := r.list(cloud.Query{Group: "web"})[0]
		hasAddresses := slices.Equal(m.Addresses, []string{m.PrivateIP, m.PublicIP})
		if m.InstanceType != "t3.micro" || m.ImageID != ec2api.AMI("jammy") || !hasAddresses {
			r.Errorf("listed %+v", m)
		}
	})
}

func TestAnImagesOwnListsOfTypes(t *testing.T) {
	items := func(patterns ...string) (list []types.InstanceTypeItem) {
		for _, pattern := range patterns {
			list = append(list, types.InstanceTypeItem{InstanceType: sdk.String(pattern)})
		}
		return list
	}
	var candidates []instanceType
	for _, name := range []string{"t3.large", "m7i.large", "m6a.large", "m6i.large"} {
		candidates = append(candidates, instanceType{
			name: name, family: familyOf(name), memMiB: 8192,
			arches: []types.ArchitectureType{"x86_64"}, virtTypes: []types.VirtualizationType{"hvm"},
		})
	}
	for want, lists := range map[string]*types.InstanceTypeSpecification{
		"m6i.large m7i.large m6a.large t3.large": nil,
		"m7i.large t3.large":                     {UnsupportedInstanceTypes: items("m6*")},
		"m6a.large":                              {SupportedInstanceTypes: items("m6*"), UnsupportedInstanceTypes: items("m6i.*")},
	} {
		n := needs{size: size{arch: "x86_64"}, image: types.Image{InstanceTypeSpecification: lists}}
		if got := strings.Join(n.namesThatFit(candidates), " "); got != want {
			t.Errorf("ranked %s, want %s", got, want)
		}
	}
}
