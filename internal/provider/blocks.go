package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The framework fills a model only if it has a field for each attribute and block.
// So that no model names a cloud, the clouds' blocks are taken out of a value before
// a model is read from it, and put back after a model is written.

// cloudBlocks has the block of every cloud, in a provider or a group. One that the
// user left out is null.
type cloudBlocks map[cloudName]types.Object

// takeCloudBlocks splits a provider's or a group's value into the clouds' blocks
// and the rest. blockType gives the type of each block.
func takeCloudBlocks(
	ctx context.Context, whole tftypes.Value, blockType func(cloudBinding) attr.Type, diags *diag.Diagnostics,
) (blocks cloudBlocks, rest tftypes.Value) {
	attrs := maps.Clone(entries(whole))
	blocks = cloudBlocks{}
	for _, binding := range clouds {
		value, err := blockType(binding).ValueFromTerraform(ctx, attrs[string(binding.name)])
		if err != nil {
			diags.Append(cannotConvertBlock(binding.name, err))
		}
		blocks[binding.name], _ = value.(types.Object)
		delete(attrs, string(binding.name))
	}
	return blocks, objectOf(attrs)
}

// putInto undoes takeCloudBlocks.
func (b cloudBlocks) putInto(ctx context.Context, rest tftypes.Value, diags *diag.Diagnostics) tftypes.Value {
	attrs := maps.Clone(entries(rest))
	for name, block := range b {
		value, err := block.ToTerraformValue(ctx)
		if err != nil {
			diags.Append(cannotConvertBlock(name, err))
		}
		attrs[string(name)] = value
	}
	return objectOf(attrs)
}

// entries returns what a map or object holds. It is empty if that is null or unknown.
func entries(v tftypes.Value) (out map[string]tftypes.Value) {
	_ = v.As(&out)
	return out
}

func objectOf(attrs map[string]tftypes.Value) tftypes.Value {
	attrTypes := make(map[string]tftypes.Type, len(attrs))
	for name, value := range attrs {
		attrTypes[name] = value.Type()
	}
	return tftypes.NewValue(tftypes.Object{AttributeTypes: attrTypes}, attrs)
}

// cannotConvertBlock reports a value that does not fit the schema, which Terraform never sends.
func cannotConvertBlock(name cloudName, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic("Cannot convert the "+string(name)+" block",
		sentence(err)+" This is a bug in the provider.")
}

// given returns the clouds whose block is known to be present.
func (b cloudBlocks) given() []cloudBinding {
	var given []cloudBinding
	for _, binding := range clouds {
		if block := b[binding.name]; !block.IsNull() && !block.IsUnknown() {
			given = append(given, binding)
		}
	}
	return given
}

// fullyKnown reports whether nothing in any of the blocks is unknown.
func (b cloudBlocks) fullyKnown(ctx context.Context) bool {
	for _, block := range b {
		if !fullyKnown(ctx, block) {
			return false
		}
	}
	return true
}

// needCheckSince reports whether a group's blocks were edited in a way that
// Driver.Check must see, and that the specs' hashes may not show.
func (b cloudBlocks) needCheckSince(old cloudBlocks) bool {
	for _, binding := range clouds {
		if binding.checksUnhashedSettings && !b[binding.name].Equal(old[binding.name]) {
			return true
		}
	}
	return false
}
