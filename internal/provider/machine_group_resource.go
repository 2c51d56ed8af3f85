package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// The defaults suit bare metal, where one boot may take half an hour to fail.
const (
	defaultCreateTimeout = 2 * time.Hour
	defaultUpdateTimeout = 6 * time.Hour
	defaultDeleteTimeout = 2 * time.Hour
	// readTimeout bounds reads, which would otherwise wait out throttling for ever.
	readTimeout = 20 * time.Minute
)

var (
	_ resource.ResourceWithConfigure        = (*machineGroup)(nil)
	_ resource.ResourceWithConfigValidators = (*machineGroup)(nil)
	_ resource.ResourceWithValidateConfig   = (*machineGroup)(nil)
	_ resource.ResourceWithModifyPlan       = (*machineGroup)(nil)
	_ resource.ResourceWithImportState      = (*machineGroup)(nil)
	_ resource.ResourceWithIdentity         = (*machineGroup)(nil)
)

type machineGroup struct{ connection }

func (*machineGroup) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_machine_group"
}

func (g *machineGroup) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	g.connection, _ = req.ProviderData.(connection)
}

func (*machineGroup) ConfigValidators(context.Context) []resource.ConfigValidator {
	return []resource.ConfigValidator{
		resourcevalidator.ExactlyOneOf(path.MatchRoot("size"), path.MatchRoot("members")),
	}
}

func (g *machineGroup) ValidateConfig(
	ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse,
) {
	m := readGroupModel(ctx, req.Config.Raw, &resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		readConfig(ctx, m, connection{}, &resp.Diagnostics)
		refuseNegativeTimeouts(m, &resp.Diagnostics)
		m.validatePlaceholders(&resp.Diagnostics)
		m.validateWriteOnly(&resp.Diagnostics)
	}
	if g.notebook != nil {
		g.notebook.noteWritten(m.Name.ValueString(), req.Config.Raw)
	}
}

// refuseNegativeTimeouts covers what the block's own validator lets through.
func refuseNegativeTimeouts(m groupModel, diags *diag.Diagnostics) {
	values := m.Timeouts.Attributes()
	for _, name := range placement.SortedKeys(values) {
		text, _ := values[name].(types.String)
		if d, err := time.ParseDuration(text.ValueString()); err == nil && d < 0 {
			diags.AddAttributeError(path.Root("timeouts").AtName(name), "Invalid duration",
				fmt.Sprintf("timeouts.%s is %s, and cannot be negative.", name, text))
		}
	}
}

// Create never errors once a machine exists: Terraform would taint the whole
// group, and the next apply would destroy the good ones.
func (g *machineGroup) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	m := modelToApply(ctx, req.Plan, req.Config, &resp.Diagnostics)
	defer nameWarnings(&resp.Diagnostics, m.Name)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	timeout, diags := m.Timeouts.Create(ctx, defaultCreateTimeout)
	resp.Diagnostics.Append(diags...)
	if !g.connected(&resp.Diagnostics) {
		return
	}
	applyCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	if refusal := g.writeOnlyRefusalAtApply(applyCtx, config, group.State{}); refusal != nil {
		resp.Diagnostics.Append(refusal)
		return
	}
	s, report, err := g.provisioner.Create(applyCtx, config.Desired)
	result := outcome{desired: config.Desired, state: s, report: report}
	switch {
	case err != nil:
		resp.Diagnostics.Append(refusedApply(config, err))
	case len(s.Members) > 0 && s.HasNothingInTheCloud():
		resp.Diagnostics.Append(result.nothingBuilt())
	default:
		m.Healthy = types.BoolValue(s.Healthy(config.MinHealthy))
		save(ctx, m, s, &resp.State, resp.Private, &resp.Diagnostics)
		saveIdentity(ctx, s, resp.Identity, &resp.Diagnostics)
		resp.Diagnostics.Append(result.diagnostics(diag.SeverityWarning)...)
	}
}

func (g *machineGroup) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	m, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	defer nameWarnings(&resp.Diagnostics, m.Name)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	saveIdentity(ctx, prior, resp.Identity, &resp.Diagnostics)
	g.notebook.noteRefresh(prior.ID)
	if resp.Diagnostics.HasError() || g.provisioner == nil {
		return
	}
	readCtx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	fresh, err := g.provisioner.Refresh(readCtx, config.Desired, prior)
	if err != nil {
		resp.Diagnostics.Append(cannotRead(prior, err))
		return
	}
	// removals stays as the last apply left it, or whatever refers to the whole group would change.
	m.Healthy = types.BoolValue(fresh.State.Healthy(config.MinHealthy))
	save(ctx, m, fresh.State, &resp.State, resp.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(refreshWarnings(config.Desired, fresh)...)
}

// Update always sets the state before it reports, or new machines would be orphaned.
func (g *machineGroup) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	m := modelToApply(ctx, req.Plan, req.Config, &resp.Diagnostics)
	_, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	defer nameWarnings(&resp.Diagnostics, m.Name)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	config.Ignored = g.notebook.ignoredArguments(config.Name, spliceOf(ctx).planned.into(req.Plan.Raw))
	timeout, diags := m.Timeouts.Update(ctx, defaultUpdateTimeout)
	resp.Diagnostics.Append(diags...)
	if !g.connected(&resp.Diagnostics) {
		return
	}
	applyCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	if refusal := g.writeOnlyRefusalAtApply(applyCtx, config, prior); refusal != nil {
		resp.Diagnostics.Append(refusal)
		return
	}
	s, report, err := g.provisioner.Update(applyCtx, config.Desired, prior)
	if err != nil {
		resp.Diagnostics.Append(refusedApply(config, err))
		return
	}
	s.Account = prior.Account // The plan has promised it; a refresh takes in a new address.
	healthy := s.HealthyWithout(len(report.Down), config.MinHealthy)
	m.Healthy = types.BoolValue(healthy)
	save(ctx, m, s, &resp.State, resp.Private, &resp.Diagnostics)
	saveIdentity(ctx, s, resp.Identity, &resp.Diagnostics)

	severity := diag.SeverityWarning
	if report.Failed(healthy) {
		severity = diag.SeverityError
	}
	resp.Diagnostics.Append(outcome{desired: config.Desired, state: s, report: report}.diagnostics(severity)...)
}

func (g *machineGroup) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	m, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	defer nameWarnings(&resp.Diagnostics, m.Name)
	volumeIDs := takeDestroyToken(ctx, resp.Private, &resp.Diagnostics)
	settings, _ := m.cloudSettings(ctx, g.cloud, &resp.Diagnostics)
	timeout, diags := m.Timeouts.Delete(ctx, defaultDeleteTimeout)
	resp.Diagnostics.Append(diags...)
	if !g.connected(&resp.Diagnostics) {
		return
	}
	deleteCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	left, err := g.provisioner.Destroy(deleteCtx, prior, settings, volumeIDs...)
	if attachments, isGone := errors.AsType[*cloud.LeftBehind](err); isGone {
		resp.Diagnostics.Append(leftBehind(prior.Name, attachments)...)
	} else if err != nil {
		m.Healthy = types.BoolValue(false)
		save(ctx, m, left, &resp.State, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(cannotDestroy(left, err))
	}
}

// ImportState takes a name, or name/id where several groups bear the name.
func (g *machineGroup) ImportState(
	ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse,
) {
	name, id, _ := strings.Cut(strings.TrimSpace(req.ID), "/")
	if req.ID == "" {
		var identity groupIdentity
		resp.Diagnostics.Append(req.Identity.Get(ctx, &identity)...)
		name = identity.Name.ValueString()
		id = identity.ID.ValueString()
	}
	if err := validName().check(name); err != nil {
		resp.Diagnostics.AddError("Cannot import the group", "A group is imported by its name. "+sentence(err))
	}
	if !g.connected(&resp.Diagnostics) {
		return
	}
	readCtx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	s, err := g.provisioner.Import(readCtx, name, id)
	if err != nil {
		resp.Diagnostics.AddError("Cannot import the group", sentence(err))
		return
	}

	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), name)...)
	m := readGroupModel(ctx, resp.State.Raw, &resp.Diagnostics)
	m.setImportedKeys(s)
	m.Healthy = types.BoolValue(s.Healthy(nil))
	save(ctx, m, s, &resp.State, resp.Private, &resp.Diagnostics)
	saveIdentity(ctx, s, resp.Identity, &resp.Diagnostics)
}

// setImportedKeys sets size if the keys are all numbered, and otherwise members.
func (m *groupModel) setImportedKeys(s group.State) {
	isNamed := func(key string) bool { return !group.IsNumbered(s.Name, key) }
	if !slices.ContainsFunc(s.Keys(), isNamed) {
		m.Size = types.Int64Value(int64(len(s.Members)))
		return
	}
	members := map[string]attr.Value{}
	for key := range s.Members {
		members[key] = types.MapValueMust(types.StringType, nil)
	}
	m.Members = types.MapValueMust(types.MapType{ElemType: types.StringType}, members)
}

// load returns the arguments and the state that were stored.
func load(
	ctx context.Context, state tfsdk.State, private privateStore, diags *diag.Diagnostics,
) (groupModel, group.State) {
	prior := spliceOf(ctx).prior
	m := readGroupModel(ctx, prior.into(state.Raw), diags)
	members, err := readMachines(prior.machines)
	if err != nil {
		diags.AddError("Cannot read the group's state", sentence(err))
	}
	return m, loadPrivate(ctx, m.publicState(members), private, diags)
}

// save stores the arguments of m and the state s.
func save(
	ctx context.Context, m groupModel, s group.State, state *tfsdk.State, private privateStore, diags *diag.Diagnostics,
) {
	m.setResults(s)
	m.write(ctx, state, builtMachines(s), diags)
	savePrivate(ctx, s, private, diags)
}

func saveIdentity(ctx context.Context, s group.State, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	diags.Append(identity.Set(ctx, groupIdentity{Name: types.StringValue(s.Name), ID: types.StringValue(s.ID)})...)
}

// connected reports whether work that needs the cloud can go on: the provider's
// settings are known, and diags has no error.
func (c connection) connected(diags *diag.Diagnostics) bool {
	if c.provisioner == nil {
		diags.AddError("The provider's settings are not known yet",
			"This needs the cloud, but the zoned provider's configuration depends on values that are known only "+
				"after apply. Apply those first, with -target, or make the provider's settings independent of them.")
	}
	return !diags.HasError()
}
