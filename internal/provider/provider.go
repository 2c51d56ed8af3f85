// Package provider joins the product to Terraform: schemas, models and the
// wording of diagnostics. It is the only user of the plugin framework.
package provider

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

var _ provider.ProviderWithFunctions = (*zonedProvider)(nil)

type zonedProvider struct {
	version string
	// loginTimeout bounds the login, which would otherwise wait out throttling for ever.
	loginTimeout time.Duration
}

// New returns a maker of the provider at the given version. Its groups work only behind NewServer.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &zonedProvider{version: version, loginTimeout: readTimeout} }
}

// connection is a configured provider, as resources and data sources see it.
type connection struct {
	// cloud is empty, and provisioner nil, while the provider's settings are unknown.
	cloud       cloudName
	provisioner *provision.Provisioner

	defaults        constraints.Layer
	defaultsUnknown bool

	// notebook is nil until the provider is configured.
	notebook *notebook
}

type providerModel struct {
	DefaultConstraints types.String `tfsdk:"default_constraints"`
	Progress           types.Bool   `tfsdk:"progress"`

	Clouds cloudBlocks `tfsdk:"-"`
}

func readProviderModel(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) providerModel {
	blockType := func(b cloudBinding) attr.Type { return b.providerBlock.Type() }
	blocks, rest := takeCloudBlocks(ctx, config.Raw, blockType, diags)
	var m providerModel
	diags.Append(tfsdk.Config{Schema: providerSchemaWithoutClouds(), Raw: rest}.Get(ctx, &m)...)
	m.Clouds = blocks
	return m
}

func (p *zonedProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "zoned"
	resp.Version = p.version
}

func (p *zonedProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &machineGroup{} }}
}

func (p *zonedProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return &zonesSource{} }}
}

func (p *zonedProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return bundleFunction{} }}
}

// Configure tries the credentials, so that a wrong one gives a single diagnostic,
// on its own attribute, and not one for every group.
func (p *zonedProvider) Configure(
	ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse,
) {
	m := readProviderModel(ctx, req.Config, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	userAgent := fmt.Sprintf("terraform-provider-zoned/%s Terraform/%s", p.version, req.TerraformVersion)
	conn := p.connect(ctx, m, strings.TrimSpace(userAgent), &resp.Diagnostics)
	conn.notebook = newNotebook()
	resp.ResourceData = conn
	resp.DataSourceData = conn
}

// connect returns as much of a connection as the settings allow.
func (p *zonedProvider) connect(
	ctx context.Context, m providerModel, userAgent string, diags *diag.Diagnostics,
) connection {
	defaults, err := constraints.Parse(m.DefaultConstraints.ValueString())
	conn := connection{defaults: defaults, defaultsUnknown: m.DefaultConstraints.IsUnknown()}
	if err != nil {
		diags.Append(invalidConstraints(path.Root("default_constraints"), err))
		return conn
	}
	if !m.Clouds.fullyKnown(ctx) {
		return conn
	}
	given := m.Clouds.given()
	if len(given) != 1 {
		diags.Append(chooseOneCloud(len(given)))
		return conn
	}

	binding := given[0]
	driver, err := binding.connect(ctx, m.Clouds[binding.name], userAgent, diags)
	if diags.HasError() {
		return conn
	}
	if err == nil {
		err = p.logIn(ctx, driver)
	}
	if err != nil {
		diags.Append(cannotConnect(binding.name, err))
		return conn
	}
	conn.cloud = binding.name
	var options []provision.Option
	if m.wantsProgress(diags) {
		options = append(options, provision.WithWatcher(writeToTerminal))
	}
	conn.provisioner = provision.New(cloud.Discreet(driver), options...)
	return conn
}

func (p *zonedProvider) logIn(ctx context.Context, driver cloud.Driver) error {
	ctx, cancel := context.WithTimeout(ctx, p.loginTimeout)
	defer cancel()
	account, err := driver.Account(ctx)
	if err != nil {
		return err
	}
	tflog.Info(ctx, "connected", map[string]any{"account": account})
	return nil
}

func chooseOneCloud(given int) diag.Diagnostic {
	blocks := listClouds(" and ", func(b cloudBinding) string { return string(b.name) + " {}" })
	return diag.NewErrorDiagnostic("Choose one cloud", fmt.Sprintf(
		"The zoned provider needs exactly one of the blocks %s, and has %d. "+
			"An empty block reads that cloud's usual environment. For more clouds, add providers with an alias.",
		blocks, given))
}
