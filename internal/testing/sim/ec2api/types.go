package ec2api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	x86 = "x86_64"
	arm = "arm64"
)

type instanceType struct {
	name, arch    string
	vcpus, memMiB int
	current       bool
}

var instanceTypes = []instanceType{
	{"t2.nano", x86, 1, 512, true},
	{"t2.micro", x86, 1, 1024, true},
	{"t2.medium", x86, 2, 4096, true},
	{"t2.large", x86, 2, 8192, true},
	{"t3.nano", x86, 2, 512, true},
	{"t3.micro", x86, 2, 1024, true},
	{"t3.small", x86, 2, 2048, true},
	{"t3.medium", x86, 2, 4096, true},
	{"t3.large", x86, 2, 8192, true},
	{"t3.xlarge", x86, 4, 16384, true},
	{"t3a.micro", x86, 2, 1024, true},
	{"t4g.micro", arm, 2, 1024, true},
	{"t4g.medium", arm, 2, 4096, true},
	{"m3.medium", x86, 1, 3840, false},
	{"m5d.large", x86, 2, 8192, true},
	{"m6i.large", x86, 2, 8192, true},
	{"m6i.xlarge", x86, 4, 16384, true},
	{"m6i.2xlarge", x86, 8, 32768, true},
	{"m6i.8xlarge", x86, 32, 131072, true},
	{"m6i.metal", x86, 128, 524288, true},
	{"m7a.medium", x86, 1, 4096, true},
	{"m7g.large", arm, 2, 8192, true},
	{"m7g.xlarge", arm, 4, 16384, true},
	{"c6i.xlarge", x86, 4, 8192, true},
	{"r6i.large", x86, 2, 16384, true},
	{"trn1.2xlarge", x86, 8, 32768, true},
}

func (t instanceType) metal() bool { return strings.HasSuffix(t.name, ".metal") }

// xen reports whether the type is from before Nitro. It then has neither UEFI nor ENA.
func (t instanceType) xen() bool {
	return strings.HasPrefix(t.name, "t2.") || strings.HasPrefix(t.name, "m3.")
}

func (t instanceType) soldAsSpot() bool { return t.name != "t2.nano" }

func findType(name string) (instanceType, bool) {
	return find(instanceTypes, func(t instanceType) bool { return t.name == name })
}

func find[T any](items []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

type offering struct{ instanceType, zone string }

// Withhold stops a zone from offering the instance types that match a pattern, such as "t3.*".
func (s *Server) Withhold(pattern, zone string) {
	matches := matcher(one(pattern))
	s.do(func(*sim.World) {
		for _, t := range instanceTypes {
			if matches(t.name) {
				s.withheld[offering{t.name, zone}] = true
			}
		}
	})
}

// OfferAll undoes every Withhold.
func (s *Server) OfferAll() { s.do(func(*sim.World) { clear(s.withheld) }) }

// SellOut leaves a type on offer in a zone, with no capacity for it.
func (s *Server) SellOut(instanceType, zone string) {
	s.do(func(*sim.World) { s.soldOut[offering{instanceType, zone}] = true })
}

var typeFields = fields[instanceType]{
	"instance-type": func(t instanceType, _ string) []string { return one(t.name) },
	"bare-metal": func(t instanceType, _ string) []string {
		return one(strconv.FormatBool(t.metal()))
	},
	"current-generation": func(t instanceType, _ string) []string {
		return one(strconv.FormatBool(t.current))
	},
	"memory-info.size-in-mib": func(t instanceType, _ string) []string {
		return one(strconv.Itoa(t.memMiB))
	},
	"processor-info.supported-architecture": func(t instanceType, _ string) []string { return one(t.arch) },
	"vcpu-info.default-vcpus":               func(t instanceType, _ string) []string { return one(strconv.Itoa(t.vcpus)) },
}

func (c *call) describeInstanceTypes() *apiError {
	var named []instanceType
	for _, name := range c.list("InstanceType") {
		t, ok := findType(name)
		if !ok {
			return refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		named = append(named, t)
	}
	if named == nil {
		named = instanceTypes
	}
	types, err := filteredPage(c, named, 100, typeFields)
	if err != nil {
		return err
	}
	writeItems(c.out, "instanceTypeSet", types, func(t instanceType) {
		c.out.text("instanceType", t.name)
		c.out.flag("currentGeneration", t.current)
		c.out.flag("bareMetal", t.metal())
		c.out.texts("supportedVirtualizationTypes", "hvm")
		t.writePlatform(c.out)
		c.out.in("processorInfo", func() { c.out.texts("supportedArchitectures", t.arch) })
		c.out.in("memoryInfo", func() { c.out.number("sizeInMiB", t.memMiB) })
		c.out.in("vCpuInfo", func() {
			c.out.number("defaultVCpus", t.vcpus)
			c.out.number("defaultCores", (t.vcpus+1)/2)
		})
	})
	return nil
}

func (t instanceType) writePlatform(d *document) {
	hypervisor := "nitro"
	ena := "required"
	bootModes := []string{"legacy-bios", "uefi"}
	switch {
	case t.xen():
		hypervisor = "xen"
		ena = "unsupported"
		bootModes = one("legacy-bios")
	case t.metal():
		hypervisor = ""
	case t.arch == arm:
		bootModes = one("uefi")
	}
	d.text("hypervisor", hypervisor)
	d.in("networkInfo", func() { d.text("enaSupport", ena) })
	d.texts("supportedBootModes", bootModes...)
	if t.soldAsSpot() {
		d.texts("supportedUsageClasses", "on-demand", "spot")
	} else {
		d.texts("supportedUsageClasses", "on-demand")
	}
}

func (c *call) describeOfferings() *apiError {
	var all []offering
	for _, t := range instanceTypes {
		for i, z := range c.world.Zones {
			switch kind := c.get("LocationType"); {
			case c.withheld[offering{t.name, z.Name}]:
			case kind == "availability-zone":
				all = append(all, offering{t.name, z.Name})
			case kind == "availability-zone-id":
				all = append(all, offering{t.name, ZoneID(i)})
			default:
				all = append(all, offering{t.name, Region})
			}
		}
	}
	offerings, err := filteredPage(c, slices.Compact(all), 1000, fields[offering]{
		"instance-type": func(o offering, _ string) []string { return one(o.instanceType) },
		"location":      func(o offering, _ string) []string { return one(o.zone) },
	})
	if err != nil {
		return err
	}
	writeItems(c.out, "instanceTypeOfferingSet", offerings, func(o offering) {
		c.out.text("instanceType", o.instanceType)
		c.out.text("location", o.zone)
	})
	return nil
}
