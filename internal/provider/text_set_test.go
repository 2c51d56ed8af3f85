package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// allocationsPerPair measures work without a clock: each pass over the pairs of a set's
// elements allocates for every pair.
func allocationsPerPair(handle func(set tftypes.Value)) float64 {
	const n = 1000
	set := collectionOf(tftypes.Set{ElementType: tftypes.String}, n)
	return testing.AllocsPerRun(1, func() { handle(set) }) / (n * n)
}

func TestValidatingASetComparesNoPairs(t *testing.T) {
	for name, a := range everyArgument(t) {
		if !a.Type.Is(tftypes.Set{}) {
			continue
		}
		if got := allocationsPerPair(func(set tftypes.Value) { a.validate(set) }); got > 0.5 {
			t.Errorf("%s: %.1f allocations for each pair of elements", name, got)
		}
	}
}

// The framework's walks of the whole state cost 2 allocations a pair, whatever the type. A plain set costs 21.
func TestRefreshingASetComparesFewPairs(t *testing.T) {
	server := cloudlessServer(t)
	schemas, _ := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	block := schemas.ResourceSchemas[groupTypeName].Block
	got := allocationsPerPair(func(set tftypes.Value) {
		state, _ := tfprotov6.NewDynamicValue(block.ValueType(), blockWithOnly(block, "evacuate", set))
		resp, _ := server.ReadResource(t.Context(), &tfprotov6.ReadResourceRequest{TypeName: groupTypeName, CurrentState: &state})
		for _, d := range resp.Diagnostics {
			t.Fatal(d.Summary, ": ", d.Detail)
		}
	})
	if got > 5 {
		t.Errorf("%.1f allocations for each pair of elements", got)
	}
}

func TestTextSetsAreEqualAsPlainSetsAre(t *testing.T) {
	a, b := types.StringValue("a"), types.StringValue("b")
	sets := []types.Set{types.SetNull(types.StringType), types.SetUnknown(types.StringType)}
	for _, elements := range [][]attr.Value{
		{}, {a}, {b}, {a, b}, {b, a}, {types.StringValue("")}, {types.StringNull()}, {a, types.StringUnknown()},
	} {
		sets = append(sets, types.SetValueMust(types.StringType, elements))
	}
	for _, x := range sets {
		for _, y := range sets {
			equal(t, x.String()+" equals "+y.String(), textSet{x}.Equal(textSet{y}), x.Equal(y))
		}
	}
}
