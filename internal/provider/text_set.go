package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

var (
	_ basetypes.SetTypable                    = textSetType{}
	_ basetypes.SetValuableWithSemanticEquals = textSet{}
)

// textSet is a set of strings, and the CLI sees nothing else in it. It exists because the
// framework compares every pair of elements of a plain set, many times in each plan. Even
// a set that is spliced passes through it in validation, and into the model.
type textSet struct{ types.Set }

func (textSet) Type(context.Context) attr.Type { return newTextSetType() }

func (s textSet) Equal(other attr.Value) bool {
	o, ok := other.(textSet)
	sameKind := ok && s.IsNull() == o.IsNull() && s.IsUnknown() == o.IsUnknown()
	return sameKind && maps.Equal(s.counts(), o.counts())
}

// counts has 1 for each element, but for the unknown ones, which look alike.
func (s textSet) counts() map[attr.Value]int {
	counts := map[attr.Value]int{}
	for _, element := range s.Elements() {
		counts[element]++
	}
	return counts
}

// SetSemanticEquals spares the framework comparing a set that has not changed, pair by pair.
func (s textSet) SetSemanticEquals(_ context.Context, other basetypes.SetValuable) (bool, diag.Diagnostics) {
	return s.Equal(other), nil
}

// equalAttributes is Equal, but compares no pairs of elements if the values are sets, which must be of strings.
func equalAttributes(a, b tftypes.Value) bool {
	if !a.Type().Is(tftypes.Set{}) {
		return a.Equal(b)
	}
	ctx := context.Background()
	first, _ := newTextSetType().ValueFromTerraform(ctx, a)
	second, _ := newTextSetType().ValueFromTerraform(ctx, b)
	return first.Equal(second)
}

// textSetType is the type of a textSet.
type textSetType struct{ types.SetType }

func newTextSetType() textSetType { return textSetType{types.SetType{ElemType: types.StringType}} }

// Validate leaves out the framework's search for duplicates, which the CLI never sends.
func (textSetType) Validate(context.Context, tftypes.Value, path.Path) diag.Diagnostics { return nil }

func (textSetType) Equal(other attr.Type) bool {
	_, same := other.(textSetType)
	return same
}

func (textSetType) ValueType(context.Context) attr.Value {
	return textSet{types.SetNull(types.StringType)}
}

func (textSetType) ValueFromSet(_ context.Context, set types.Set) (basetypes.SetValuable, diag.Diagnostics) {
	return textSet{set}, nil
}

func (t textSetType) ValueFromTerraform(ctx context.Context, in tftypes.Value) (attr.Value, error) {
	value, err := t.SetType.ValueFromTerraform(ctx, in)
	set, _ := value.(types.Set)
	return textSet{set}, err
}
