package provider

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

type groupModel struct {
	Name            types.String   `tfsdk:"name"`
	Size            types.Int64    `tfsdk:"size"`
	Members         types.Map      `tfsdk:"members"`
	Constraints     types.String   `tfsdk:"constraints"`
	Zones           textSet        `tfsdk:"zones"`
	Image           types.String   `tfsdk:"image"`
	Labels          types.Map      `tfsdk:"labels"`
	UserData        types.String   `tfsdk:"user_data"`
	UserDataBase64  types.String   `tfsdk:"user_data_base64"`
	MemberUserData  types.Map      `tfsdk:"member_user_data"`
	Placeholders    types.Bool     `tfsdk:"placeholders"`
	KeepAddress     types.Bool     `tfsdk:"keep_address"`
	DataVolumes     types.List     `tfsdk:"data_volume"`
	MaxSkew         types.Int64    `tfsdk:"max_skew"`
	MinZones        types.Int64    `tfsdk:"min_zones"`
	ZoneWeights     types.Map      `tfsdk:"zone_weights"`
	TieBreak        types.String   `tfsdk:"tie_break"`
	MinHealthy      types.Int64    `tfsdk:"min_healthy"`
	MaxAttempts     types.Int64    `tfsdk:"max_attempts"`
	QueueTimeout    types.String   `tfsdk:"queue_timeout"`
	ReplaceTriggers types.Map      `tfsdk:"replace_triggers"`
	RollingUpdate   types.Object   `tfsdk:"rolling_update"`
	HealthCheck     types.Object   `tfsdk:"health_check"`
	Drain           types.Object   `tfsdk:"drain"`
	Rebalance       types.Bool     `tfsdk:"rebalance"`
	Evacuate        textSet        `tfsdk:"evacuate"`
	RemoveFirst     textSet        `tfsdk:"remove_first"`
	Pinned          textSet        `tfsdk:"pinned"`
	MaxDestroy      types.Int64    `tfsdk:"max_destroy"`
	TaintIDs        textSet        `tfsdk:"taint_ids"`
	Adopt           types.Map      `tfsdk:"adopt"`
	Timeouts        timeouts.Value `tfsdk:"timeouts"`
	Clouds          cloudBlocks    `tfsdk:"-"`

	writeOnlyTexts
	UserDataVersion types.String `tfsdk:"user_data_wo_version"`

	ID         types.String `tfsdk:"id"`
	Account    types.String `tfsdk:"account"`
	Healthy    types.Bool   `tfsdk:"healthy"`
	ZoneCounts types.Map    `tfsdk:"zone_counts"`
	Retiring   textSet      `tfsdk:"retiring"`
	Removals   types.Map    `tfsdk:"removals"`
	Machines   types.Map    `tfsdk:"machines"` // always null; see machines_attribute.go
}

type groupIdentity struct {
	Name types.String `tfsdk:"name"`
	ID   types.String `tfsdk:"id"`
}

// readGroupModel reads the value of a group's configuration, plan or state.
func readGroupModel(ctx context.Context, raw tftypes.Value, diags *diag.Diagnostics) groupModel {
	blockType := func(b cloudBinding) attr.Type { return b.groupBlock.Type() }
	blocks, rest := takeCloudBlocks(ctx, raw, blockType, diags)
	var m groupModel
	diags.Append(tfsdk.State{Schema: groupSchemaWithoutClouds(ctx), Raw: rest}.Get(ctx, &m)...)
	m.Clouds = blocks
	return m
}

// write sets a state or plan.
func (m groupModel) write(ctx context.Context, to *tfsdk.State, machines packed, diags *diag.Diagnostics) {
	if whole, ok := m.raw(ctx, diags); ok {
		to.Raw = spliceOf(ctx).setResult(whole, machines)
	}
}

// raw undoes readGroupModel, but leaves out what is write-only. It returns false if that fails.
func (m groupModel) raw(ctx context.Context, diags *diag.Diagnostics) (tftypes.Value, bool) {
	m.writeOnlyTexts = noWriteOnlyTexts()
	rest := tfsdk.State{Schema: groupSchemaWithoutClouds(ctx)}
	problems := rest.Set(ctx, m)
	diags.Append(problems...)
	if problems.HasError() {
		return tftypes.Value{}, false
	}
	return m.Clouds.putInto(ctx, rest.Raw, diags), true
}

func (m groupModel) minHealthy() *int {
	if m.MinHealthy.IsNull() {
		return nil
	}
	return new(int(m.MinHealthy.ValueInt64()))
}

// setResults writes the state into the computed attributes, but for machines, healthy and removals.
func (m *groupModel) setResults(s group.State) {
	counts := map[string]attr.Value{}
	for zone, n := range s.ZoneCounts() {
		counts[zone] = types.Int64Value(int64(n))
	}
	var retiring []string
	for _, retiree := range s.Retiring {
		retiring = append(retiring, retiree.Machine.ID)
	}
	slices.Sort(retiring)

	m.ID = types.StringValue(s.ID)
	m.Account = types.StringValue(s.Account)
	m.ZoneCounts = types.MapValueMust(types.Int64Type, counts)
	m.Retiring = textSet{types.SetValueMust(types.StringType, stringValues(slices.Compact(retiring)))}
}

// setPlanned writes what an apply of the plan is sure to give. healthy is never
// among that: a false carried over from state would fail the postcondition at
// plan time, and so forbid the repair.
func (m *groupModel) setPlanned(plan group.Plan, s group.State, prior groupModel) {
	m.ID = prior.ID
	m.Account = prior.Account
	m.ZoneCounts = prior.ZoneCounts
	if s.ID == "" {
		m.ID = types.StringUnknown()
		m.Account = types.StringUnknown()
	}
	if s.ID == "" || plan.Touches() {
		m.ZoneCounts = types.MapUnknown(types.Int64Type)
	}
	m.Healthy = types.BoolUnknown()
	m.Retiring = textSet{types.SetUnknown(types.StringType)}
	m.Removals = removalsOf(plan, s)
}

// removalsOf returns the removals attribute. The second plan must agree with what the
// first gave as known, so a list that an unknown input may shorten is wholly unknown.
func removalsOf(plan group.Plan, s group.State) types.Map {
	victims := plan.Destroys(s)
	if len(victims)+len(plan.DeleteVolumes) == 0 {
		return types.MapNull(types.StringType)
	}
	if plan.Provisional {
		return types.MapUnknown(types.StringType)
	}
	reasons := map[string]attr.Value{}
	for _, victim := range victims {
		reasons[cmp.Or(victim.Key, victim.Machine.ID)] = types.StringValue(string(victim.Reason))
	}
	for _, v := range plan.DeleteVolumes {
		reasons[v.ID] = types.StringValue(string(group.DeletedWithKey))
	}
	return types.MapValueMust(types.StringType, reasons)
}

// publicState reads what the attributes hold of the state. Private state has the rest.
func (m groupModel) publicState(members map[string]group.Member) group.State {
	s := group.State{
		Name: m.Name.ValueString(), ID: m.ID.ValueString(), Account: m.Account.ValueString(),
		Members: members, Labels: textsOf(m.Labels), Placeholders: m.Placeholders.ValueBool(),
		AppliedAdopt: m.adoptEntries(),
	}
	for _, id := range knownTexts(m.Retiring.Elements()) {
		s.Retiring = append(s.Retiring, group.Retiree{Machine: group.Record{ID: id}})
	}
	return s
}
