package provider

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/group"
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
	return []resource.ConfigValidator{resourcevalidator.ExactlyOneOf(path.MatchRoot("size"), path.MatchRoot("members"))}
}

func (*machineGroup) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	m := readGroupModel(ctx, req.Config.Raw, &resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		readConfig(ctx, m, connection{}, &resp.Diagnostics)
	}
}

// Create never errors once a machine exists: Terraform would taint the whole
// group, and the next apply would destroy the good ones.
func (g *machineGroup) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	m, _ := getModel(ctx, tfsdk.State(req.Plan), &resp.Diagnostics)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	timeout, diags := m.Timeouts.Create(ctx, defaultCreateTimeout)
	if resp.Diagnostics.Append(diags...); !g.connected(&resp.Diagnostics) {
		return
	}
	applyCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	s, report, err := g.provisioner.Create(applyCtx, config.Desired)
	switch {
	case err != nil:
		resp.Diagnostics.Append(refusedApply(config, err))
	case len(s.Members) > 0 && len(s.MachineIDs()) == 0 && s.Unsettled.IsZero() && !s.Unswept:
		resp.Diagnostics.Append(nothingBuilt(s, report))
	default:
		save(ctx, m, s, &resp.State, resp.Private, resp.Identity, &resp.Diagnostics)
		resp.Diagnostics.Append(reportDiagnostics(s, report, false)...)
	}
}

func (g *machineGroup) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	m, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, groupIdentity{m.Name, m.ID})...)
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
	save(ctx, m, fresh.State, &resp.State, resp.Private, resp.Identity, &resp.Diagnostics)
	resp.Diagnostics.Append(refreshWarnings(fresh)...)
}

// Update always sets the state before it reports, or new machines would be orphaned.
func (g *machineGroup) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	m, _ := getModel(ctx, tfsdk.State(req.Plan), &resp.Diagnostics)
	_, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	config := readConfig(ctx, m, g.connection, &resp.Diagnostics)
	timeout, diags := m.Timeouts.Update(ctx, defaultUpdateTimeout)
	if resp.Diagnostics.Append(diags...); !g.connected(&resp.Diagnostics) {
		return
	}
	applyCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	s, report, err := g.provisioner.Update(applyCtx, config.Desired, prior)
	if err != nil {
		resp.Diagnostics.Append(refusedApply(config, err))
		return
	}
	s.Account = prior.Account // The plan has promised it; a refresh takes in a new address.
	save(ctx, m, s, &resp.State, resp.Private, resp.Identity, &resp.Diagnostics)
	resp.Diagnostics.Append(reportDiagnostics(s, report, report.Failed(s.Healthy(m.minHealthy())))...)
}

func (g *machineGroup) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	m, prior := load(ctx, req.State, req.Private, &resp.Diagnostics)
	settings, _ := m.cloudSettings(ctx, g.cloud, &resp.Diagnostics)
	timeout, diags := m.Timeouts.Delete(ctx, defaultDeleteTimeout)
	if resp.Diagnostics.Append(diags...); !g.connected(&resp.Diagnostics) {
		return
	}
	deleteCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	if left, err := g.provisioner.Destroy(deleteCtx, prior, settings); err != nil {
		save(ctx, m, left, &resp.State, resp.Private, nil, &resp.Diagnostics)
		resp.Diagnostics.Append(cannotDestroy(left, err))
	}
}

// ImportState takes a name, or name/id where several groups bear the name.
func (g *machineGroup) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	name, id, _ := strings.Cut(strings.TrimSpace(req.ID), "/")
	if req.ID == "" {
		var identity groupIdentity
		resp.Diagnostics.Append(req.Identity.Get(ctx, &identity)...)
		name, id = identity.Name.ValueString(), identity.ID.ValueString()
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
	members, numbered := map[string]attr.Value{}, true
	for key := range s.Members {
		members[key], numbered = types.MapValueMust(types.StringType, nil), numbered && group.IsNumbered(name, key)
	}
	if numbered {
		m.Size = types.Int64Value(int64(len(members)))
	} else {
		m.Members = types.MapValueMust(types.MapType{ElemType: types.StringType}, members)
	}
	save(ctx, m, s, &resp.State, resp.Private, resp.Identity, &resp.Diagnostics)
}

// save stores the arguments of m and the state s. identity may be nil.
func save(ctx context.Context, m groupModel, s group.State, state *tfsdk.State, private privateState, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	m.setResults(s)
	setModel(ctx, state, m, builtMachines(s), diags)
	saveLedger(ctx, s, private, diags)
	if identity != nil {
		diags.Append(identity.Set(ctx, groupIdentity{m.Name, m.ID})...)
	}
}

// connected reports whether work that needs the cloud can go on: the provider's
// settings are known, and diags has no error.
func (c connection) connected(diags *diag.Diagnostics) bool {
	if c.provisioner == nil {
		diags.AddError("The provider's settings are not known yet",
			"This needs the cloud, but the zoned provider's configuration depends on values that are known only after apply. "+
				"Apply those first, with -target, or make the provider's settings independent of them.")
	}
	return !diags.HasError()
}
