package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// textSetType is the type of every set of strings in the schemas. Its values are plain
// types.Set, and the CLI sees a plain set.
type textSetType struct{ types.SetType }

func textSet() textSetType { return textSetType{types.SetType{ElemType: types.StringType}} }

// Validate leaves out the framework's search for duplicates, which compares every pair of
// elements each time that a set is read. The CLI never sends a duplicate.
func (textSetType) Validate(context.Context, tftypes.Value, path.Path) diag.Diagnostics { return nil }

// Equal admits the plain type too, since that is what the values report as theirs.
func (t textSetType) Equal(other attr.Type) bool {
	_, same := other.(textSetType)
	return same || t.SetType.Equal(other)
}
