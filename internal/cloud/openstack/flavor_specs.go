package openstack

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// flavorNature is what a flavor's name and extra specs say of it. It is worked out once,
// since every flavor is weighed for each of a group's specs.
type flavorNature struct {
	isGeneralPurpose, isSpecial bool
	arches, forbiddenTraits     []string
}

func (f flavor) readNature() flavorNature {
	return flavorNature{
		isGeneralPurpose: f.generalPurpose(),
		isSpecial:        f.special(),
		arches:           f.arches(),
		forbiddenTraits:  f.traits("forbidden"),
	}
}

// generalPurpose is false for a flavor that claims a GPU, another device or a bare-metal node.
func (f flavor) generalPurpose() bool {
	for key, value := range f.ExtraSpecs {
		scope, name, _ := strings.Cut(key, ":")
		ordinary := slices.Contains([]string{"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"}, name)
		claimsDevice := scope == "pci_passthrough" || scope == "accel"
		claimsSpecialResource := strings.HasPrefix(scope, "resources") && !ordinary && value != "0"
		if claimsDevice || claimsSpecialResource {
			return false
		}
	}
	return true
}

// traits lists those that the flavor has as "required" or as "forbidden".
func (f flavor) traits(as string) []string {
	var traits []string
	for key, value := range f.ExtraSpecs {
		if scope, trait, _ := strings.Cut(key, ":"); strings.HasPrefix(scope, "trait") && value == as {
			traits = append(traits, trait)
		}
	}
	return traits
}

// archTrait matches the traits that tie a flavor to an architecture, which it captures.
var archTrait = regexp.MustCompile(`^(?:HW|COMPUTE)_ARCH_(\w+)$`)

// arches lists the architectures to which the flavor is tied, if any.
func (f flavor) arches() []string {
	var words []string
	for _, key := range []string{"cpu_arch", "capabilities:cpu_arch", "capabilities:cpu_info:arch"} {
		// A value may have operators, as in "<or> x86_64 <or> i686".
		if value := f.ExtraSpecs[key]; !strings.Contains(value, "!=") {
			words = append(words, strings.Fields(value)...)
		}
	}
	for _, trait := range f.traits("required") {
		if match := archTrait.FindStringSubmatch(trait); match != nil {
			words = append(words, match[1])
		}
	}
	var arches []string
	for _, word := range words {
		if arch, err := constraints.ParseArch(word); err == nil {
			arches = append(arches, arch)
		}
	}
	return arches
}

// excludesArch takes it that hosts of amd64 run i386 too.
func (f flavor) excludesArch(arch string) bool {
	arches := f.nature.arches
	runs := slices.Contains(arches, arch) || (arch == "i386" && slices.Contains(arches, "amd64"))
	return len(arches) > 0 && !runs
}

// conflictWith says why no host could run the image in the flavor, as far as both say.
func (f flavor) conflictWith(i image) string {
	forbidden := cloud.Keep(f.nature.forbiddenTraits, func(trait string) bool { return slices.Contains(i.traits, trait) })
	switch {
	case len(f.nature.arches) > 0 && i.statesArch() && f.excludesArch(i.arch()):
		return fmt.Sprintf("is for %s, and the image for %s", cloud.Choices(f.nature.arches), i.arch())
	case len(forbidden) > 0:
		return fmt.Sprintf("forbids the trait %s, which the image requires", cloud.Choices(forbidden))
	case f.ExtraSpecs["hw:cpu_policy"] == "shared" && i.CPUPolicy == "dedicated":
		return "has shared CPUs, and the image needs dedicated ones"
	default:
		return ""
	}
}

// specialName matches what operators call flavors whose extra specs may be hidden, or say nothing of it.
var specialName = regexp.MustCompile(`(?i)gpu|fpga|metal|preempt|(^|[^a-z])(spot|win|windows)($|[^a-z])`)

// special reports whether the flavor is meant for particular hosts or guests.
func (f flavor) special() bool {
	needsTrait := slices.ContainsFunc(f.traits("required"), func(trait string) bool {
		return !archTrait.MatchString(trait)
	})
	encryptsMemory := strings.EqualFold(f.ExtraSpecs["hw:mem_encryption"], "true")
	return needsTrait || encryptsMemory || specialName.MatchString(f.Name)
}
