package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

var (
	_ datasource.DataSourceWithConfigure      = (*zonesSource)(nil)
	_ datasource.DataSourceWithValidateConfig = (*zonesSource)(nil)
)

type zonesSource struct{ connection }

type zonesModel struct {
	Constraints types.String `tfsdk:"constraints"`
	Zones       textSet      `tfsdk:"zones"`
	ZoneWeights types.Map    `tfsdk:"zone_weights"`
	SubnetIDs   textSet      `tfsdk:"subnet_ids"`
	Name        types.String `tfsdk:"name"`
	Size        types.Int64  `tfsdk:"size"`
	Keys        types.List   `tfsdk:"keys"`
	Existing    types.Map    `tfsdk:"existing"`

	Names       types.List `tfsdk:"names"`
	Details     types.Map  `tfsdk:"details"`
	Assignments types.Map  `tfsdk:"assignments"`
}

func (*zonesSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_zones"
}

func (z *zonesSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	z.connection, _ = req.ProviderData.(connection)
}

func (*zonesSource) ValidateConfig(
	ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse,
) {
	var m zonesModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	if resp.Diagnostics.HasError() {
		return
	}
	m.level(&resp.Diagnostics)
	if m.Size.IsNull() && m.Keys.IsNull() && !m.Existing.IsNull() {
		resp.Diagnostics.AddAttributeError(path.Root("existing"), "Nothing to assign",
			"existing has no effect without size or keys. Give one of them, and name.")
	}
}

func (m zonesModel) level(diags *diag.Diagnostics) level {
	own := parseLevel(m.Constraints, path.Root("constraints"), diags)
	own.addZones(m.Zones.Set, diags)
	return own
}

func (m zonesModel) keys() []string {
	keys := knownTexts(m.Keys.Elements())
	for n := range int(m.Size.ValueInt64()) {
		keys = append(keys, group.NumberedKey(m.Name.ValueString(), n))
	}
	return keys
}

func (z *zonesSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	var m zonesModel
	diags.Append(req.Config.Get(ctx, &m)...)
	ls := levels{{layer: z.defaults}, m.level(diags)}
	if z.defaultsUnknown {
		z.provisioner = nil
	}
	if !z.connected(diags) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	settings := z.subnetSettings(m, diags)
	if diags.HasError() {
		return
	}
	d := group.Desired{
		Name:        m.Name.ValueString(),
		ZoneWeights: weightsOf(m.ZoneWeights),
		Base:        group.NewMemberSpec(cloud.Spec{Constraints: ls.merged(), ZonesOnly: true, Settings: settings}),
	}
	account, inventory := z.survey(ctx, d, ls, diags)
	if diags.HasError() {
		return
	}
	if namesNothing(m.Zones.Set) {
		diags.Append(noZones(path.Root("zones"), "zones is empty", inventory.Zones))
	} else if len(inventory.Zones.Allowed(d.Base.Zones)) == 0 {
		diags.Append(noZones(ls.origin("zones"), "zones="+d.Base.Zones.String()+" leaves none", inventory.Zones))
	}
	if diags.HasError() {
		return
	}
	verdicts := schedule.New(d.ForScheduling(group.State{}), inventory).Verdicts(d.Base.Demand)
	m.setVerdicts(verdicts, inventory.ListsHosts)
	m.setAssignments(d, account, inventory, diags)
	diags.Append(resp.State.Set(ctx, m)...)
}

// subnetSettings returns the settings that limit the zones to those of subnet_ids, or nil without any.
func (z *zonesSource) subnetSettings(m zonesModel, diags *diag.Diagnostics) cloud.Settings {
	ids := sortedSet(knownTexts(m.SubnetIDs.Elements()))
	if len(ids) == 0 {
		return nil
	}
	subnets := bindingOf(z.cloud).subnets
	if subnets == nil {
		diags.AddAttributeError(path.Root("subnet_ids"), "Settings for another cloud", fmt.Sprintf(
			"subnet_ids is for %s, and the provider is configured for %s.", titlesOfClouds(takesSubnets), z.cloud))
		return nil
	}
	return subnets.settings(ids)
}

// survey checks the spec, and reads the account and its zones.
func (z *zonesSource) survey(
	ctx context.Context, d group.Desired, ls levels, diags *diag.Diagnostics,
) (account string, inventory schedule.Inventory) {
	specs := []group.MemberSpec{d.Base}
	account, err := z.provisioner.Account(ctx)
	if err == nil {
		_, err = z.provisioner.Check(ctx, specs, placeholder.Values{})
	}
	if err == nil {
		inventory, err = z.provisioner.AllHosts(ctx, d)
	}
	field := cloud.FieldOf(err)
	subnets := bindingOf(z.cloud).subnets
	switch {
	case err == nil:
		diags.Append(unknownZones(zoneMentions(ls, d.ZoneWeights), inventory.Zones, zoneHistory{})...)
	case subnets != nil && field == subnets.field:
		diags.AddAttributeError(path.Root("subnet_ids"), cannotBuildSummary, sentence(err))
	case field != "":
		diags.Append(errorAt(ls.origin(field), cannotBuildSummary, sentence(err)))
	default:
		diags.Append(cannotCheck(err))
	}
	return account, inventory
}

var detailTypes = map[string]attr.Type{
	"available": types.BoolType, "eligible": types.BoolType, "reason": types.StringType, "free": types.Int64Type,
}

func (m *zonesModel) setVerdicts(verdicts []schedule.Verdict, listsHosts bool) {
	var names []string
	details := map[string]attr.Value{}
	for _, v := range verdicts {
		free := types.Int64Null()
		if listsHosts {
			free = types.Int64Value(int64(v.Free))
		}
		details[v.Zone.Name] = types.ObjectValueMust(detailTypes, map[string]attr.Value{
			"available": types.BoolValue(v.Zone.Unavailable == ""), "eligible": types.BoolValue(v.Reason == ""),
			"reason": optional(v.Reason), "free": free,
		})
		if v.Reason == "" {
			names = append(names, v.Zone.Name)
		}
	}
	m.Names = types.ListValueMust(types.StringType, stringValues(names))
	m.Details = types.MapValueMust(types.ObjectType{AttrTypes: detailTypes}, details)
}

func (m *zonesModel) setAssignments(
	d group.Desired, account string, inventory schedule.Inventory, diags *diag.Diagnostics,
) {
	existing := textsOf(m.Existing)
	diags.Append(unknownExistingZones(existing, inventory.Zones)...)
	scheduled := d.ForScheduling(group.State{Account: account})
	suggestion := schedule.Suggest(scheduled, d.Base.Demand, inventory, m.keys(), existing)
	if len(suggestion.Nowhere) > 0 {
		diags.Append(noEligibleZone(path.Root("constraints"), suggestion.Nowhere))
	}
	if len(suggestion.Overflow) > 0 {
		diags.AddWarning("More machines than hosts", fmt.Sprintf(
			"The eligible zones have no host left, free or not, for %s. They are assigned zones all the same.",
			keyList(suggestion.Overflow)))
	}
	assignments := map[string]attr.Value{}
	for key, zone := range suggestion.ZoneByKey {
		assignments[key] = types.StringValue(zone)
	}
	m.Assignments = types.MapValueMust(types.StringType, assignments)
}

// unknownExistingZones gives one warning for all the keys that are in zones which the cloud lacks.
func unknownExistingZones(existing map[string]string, zones schedule.Zones) diag.Diagnostics {
	keys := cloud.Keep(placement.SortedKeys(existing), func(key string) bool {
		_, listed := zones.Find(existing[key])
		return !listed
	})
	if len(keys) == 0 {
		return nil
	}
	first := keys[0]
	detail := fmt.Sprintf("%s stays in %q, but the cloud has only %s.",
		first, existing[first], cloud.Choices(zones.Names()))
	if len(keys) > 1 {
		detail += " These keys stay in zones that it lacks too: " + keyList(keys[1:]) + "."
	}
	at := path.Root("existing").AtMapKey(first)
	return diag.Diagnostics{diag.NewAttributeWarningDiagnostic(at, "Unknown availability zone", detail)}
}
