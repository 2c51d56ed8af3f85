package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// certainty is the worst that the unknown parts of a spec's inputs can do to a machine that
// the known parts allow. A machine that may be outdated is planned as unknown, and Terraform
// then replaces all that depends on it, whatever the value turns out to be.
type certainty int

const (
	allKnown certainty = iota
	onlyWidens
	mayOutdate
)

// zonesCertainty judges the zones argument, whose known part is in the level. A name cannot
// be both included and excluded, so one that is known to be included stays so. Excluding the
// same zone by its ID is not foreseen: Terraform then stops the apply before any change.
func zonesCertainty(ctx context.Context, zones types.Set, known level) certainty {
	switch {
	case fullyKnown(ctx, zones):
		return allKnown
	case !zones.IsUnknown() && len(known.layer.Value().Zones.Include) > 0:
		return onlyWidens
	default:
		return mayOutdate
	}
}

// certainty judges a group's blocks.
func (b cloudBlocks) certainty(ctx context.Context) certainty {
	worst := allKnown
	for name, block := range b {
		if block.IsUnknown() {
			return mayOutdate
		}
		for argument, value := range block.Attributes() {
			worst = max(worst, bindingOf(name).certaintyOf(ctx, argument, value))
		}
	}
	return worst
}

func (b cloudBinding) certaintyOf(ctx context.Context, argument string, value attr.Value) certainty {
	set, _ := value.(textSet)
	allowsSome := slices.Contains(b.allowLists, argument) && len(knownTexts(set.Elements())) > 0
	switch {
	case fullyKnown(ctx, value):
		return allKnown
	case allowsSome || slices.Contains(b.harmlessArguments, argument):
		return onlyWidens
	default:
		return mayOutdate
	}
}
