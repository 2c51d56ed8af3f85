package provider

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

type groupModel struct {
	Name            types.String   `tfsdk:"name"`
	Size            types.Int64    `tfsdk:"size"`
	Members         types.Map      `tfsdk:"members"`
	Constraints     types.String   `tfsdk:"constraints"`
	Zones           types.Set      `tfsdk:"zones"`
	Image           types.String   `tfsdk:"image"`
	Labels          types.Map      `tfsdk:"labels"`
	UserData        types.String   `tfsdk:"user_data"`
	MemberUserData  types.Map      `tfsdk:"member_user_data"`
	MaxSkew         types.Int64    `tfsdk:"max_skew"`
	MinZones        types.Int64    `tfsdk:"min_zones"`
	ZoneWeights     types.Map      `tfsdk:"zone_weights"`
	TieBreak        types.String   `tfsdk:"tie_break"`
	MinHealthy      types.Int64    `tfsdk:"min_healthy"`
	MaxAttempts     types.Int64    `tfsdk:"max_attempts"`
	ReplaceTriggers types.Map      `tfsdk:"replace_triggers"`
	RollingUpdate   types.Object   `tfsdk:"rolling_update"`
	Rebalance       types.Bool     `tfsdk:"rebalance"`
	RemoveFirst     types.Set      `tfsdk:"remove_first"`
	Pinned          types.Set      `tfsdk:"pinned"`
	MAAS            types.Object   `tfsdk:"maas"`
	OpenStack       types.Object   `tfsdk:"openstack"`
	AWS             types.Object   `tfsdk:"aws"`
	Timeouts        timeouts.Value `tfsdk:"timeouts"`

	ID         types.String `tfsdk:"id"`
	Account    types.String `tfsdk:"account"`
	Healthy    types.Bool   `tfsdk:"healthy"`
	ZoneCounts types.Map    `tfsdk:"zone_counts"`
	Retiring   types.Set    `tfsdk:"retiring"`
	Machines   types.Map    `tfsdk:"machines"` // always null; see getModel
}

type groupIdentity struct {
	Name types.String `tfsdk:"name"`
	ID   types.String `tfsdk:"id"`
}

func (m groupModel) minHealthy() *int {
	if m.MinHealthy.IsNull() {
		return nil
	}
	return new(int(m.MinHealthy.ValueInt64()))
}

// setResults writes the state into the computed attributes, machines aside.
func (m *groupModel) setResults(s group.State) {
	counts := map[string]attr.Value{}
	for zone, n := range s.ZoneCounts() {
		counts[zone] = types.Int64Value(int64(n))
	}
	var retiring []string
	for _, left := range s.Retiring {
		retiring = append(retiring, left.ID)
	}
	slices.Sort(retiring)

	m.ID, m.Account, m.Healthy = types.StringValue(s.ID), types.StringValue(s.Account), types.BoolValue(s.Healthy(m.minHealthy()))
	m.ZoneCounts = types.MapValueMust(types.Int64Type, counts)
	m.Retiring = types.SetValueMust(types.StringType, stringValues(slices.Compact(retiring)))
}

// setPlanned writes what an apply of the plan is sure to give. healthy is never
// among that: a false carried over from state would fail the postcondition at
// plan time, and so forbid the repair.
func (m *groupModel) setPlanned(plan group.Plan, s group.State, prior groupModel) {
	m.ID, m.Account, m.ZoneCounts = prior.ID, prior.Account, prior.ZoneCounts
	if s.ID == "" {
		m.ID, m.Account = types.StringUnknown(), types.StringUnknown()
	}
	if s.ID == "" || plan.Touches() {
		m.ZoneCounts = types.MapUnknown(types.Int64Type)
	}
	m.Healthy, m.Retiring = types.BoolUnknown(), types.SetUnknown(types.StringType)
}

// publicState reads what the attributes hold of the state. The ledger has the rest.
func (m groupModel) publicState(machines tftypes.Value) group.State {
	s := group.State{
		Name: m.Name.ValueString(), ID: m.ID.ValueString(), Account: m.Account.ValueString(),
		Members: readMachines(machines), Labels: textsOf(m.Labels),
	}
	for _, id := range knownTexts(m.Retiring.Elements()) {
		s.Retiring = append(s.Retiring, group.Leftover{Record: group.Record{ID: id}})
	}
	return s
}
