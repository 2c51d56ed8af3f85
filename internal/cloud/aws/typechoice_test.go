package aws

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

func (n needs) namesThatFit(candidates []instanceType) []string {
	return typeNames(cloud.Keep(rank(candidates), n.areMetBy))
}

// EC2 lists types in no fixed order, and plan and apply must agree.
func TestRankingKeepsWhatFitsAndIgnoresTheOrderListed(t *testing.T) {
	anyType := rapid.Custom(func(t *rapid.T) instanceType {
		name := rapid.StringMatching(`[mt][4-7][aig]?d?\.(small|large)`).Draw(t, "name")
		return instanceType{
			name:      name,
			family:    familyOf(name),
			vcpus:     rapid.Int64Range(1, 4).Draw(t, "vcpus"),
			memMiB:    1024 << rapid.IntRange(0, 3).Draw(t, "doublings"),
			nitro:     rapid.Bool().Draw(t, "nitro"),
			current:   rapid.Bool().Draw(t, "current"),
			arches:    []types.ArchitectureType{types.ArchitectureTypeX8664},
			virtTypes: []types.VirtualizationType{types.VirtualizationTypeHvm},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		listed := rapid.SliceOfDistinct(anyType, func(t instanceType) string { return t.name }).Draw(t, "listed")
		n := needs{size: size{arch: types.ArchitectureTypeX8664, vcpus: 2, memMiB: 2048}}
		ranked := n.namesThatFit(listed)
		if again := n.namesThatFit(rapid.Permutation(listed).Draw(t, "shuffled")); !slices.Equal(ranked, again) {
			t.Fatalf("ranked %v, and then %v", ranked, again)
		}
		for _, candidate := range listed {
			fits := candidate.vcpus >= 2 && candidate.memMiB >= 2048
			if slices.Contains(ranked, candidate.name) != fits {
				t.Fatalf("ranked %v, given %+v", ranked, candidate)
			}
		}
	})
}
