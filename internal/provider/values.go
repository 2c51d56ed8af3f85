package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
)

// fullyKnown reports whether nothing in the values is unknown, at any depth.
func fullyKnown(ctx context.Context, values ...attr.Value) bool {
	for _, v := range values {
		if raw, err := v.ToTerraformValue(ctx); err != nil || !raw.IsFullyKnown() {
			return false
		}
	}
	return true
}

// plain reads a block into plain Go values, with zero for what is null or unknown.
func plain[T any](ctx context.Context, block types.Object, diags *diag.Diagnostics) (out T) {
	options := basetypes.ObjectAsOptions{UnhandledNullAsEmpty: true, UnhandledUnknownAsEmpty: true}
	diags.Append(block.As(ctx, &out, options)...)
	return out
}

// knownTexts returns the strings that are known and not blank, trimmed.
func knownTexts(values []attr.Value) []string {
	texts := make([]string, 0, len(values))
	for _, v := range values {
		if s, ok := v.(types.String); ok {
			texts = append(texts, s.ValueString())
		}
	}
	return trimmed(texts)
}

// namesNothing reports whether a set was given, and is known to hold no text. A
// limit that came out so must not be taken for no limit.
func namesNothing(set types.Set) bool {
	if set.IsNull() || set.IsUnknown() {
		return false
	}
	values := set.Elements()
	return !slices.ContainsFunc(values, attr.Value.IsUnknown) && len(knownTexts(values)) == 0
}

func trimmed(texts []string) []string {
	for i := range texts {
		texts[i] = strings.TrimSpace(texts[i])
	}
	return slices.DeleteFunc(texts, func(s string) bool { return s == "" })
}

func sortedSet(texts []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(trimmed(texts))))
}

// stringsOf returns the entries of a map of strings that are not null.
func stringsOf(m types.Map) map[string]types.String {
	out := map[string]types.String{}
	for key, v := range m.Elements() {
		if s, ok := v.(types.String); ok && !s.IsNull() {
			out[key] = s
		}
	}
	return out
}

// textsOf is stringsOf with "" for what is unknown.
func textsOf(m types.Map) map[string]string {
	out := map[string]string{}
	for key, s := range stringsOf(m) {
		out[key] = s.ValueString()
	}
	return out
}

func weightsOf(m types.Map) map[string]float64 {
	out := map[string]float64{}
	for zone, v := range m.Elements() {
		if weight, ok := v.(types.Float64); ok {
			out[strings.TrimSpace(zone)] = weight.ValueFloat64()
		}
	}
	return out
}

// optional returns null for the empty string.
func optional(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}

func stringValues(texts []string) []attr.Value {
	values := make([]attr.Value, len(texts))
	for i, text := range texts {
		values[i] = types.StringValue(text)
	}
	return values
}
