// Package provider joins the product to Terraform: schemas, models and the
// wording of diagnostics. It is the only user of the plugin framework.
package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

var _ provider.Provider = (*zonedProvider)(nil)

type zonedProvider struct{ version string }

// New returns a maker of the provider at the given version.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &zonedProvider{version: version} }
}

// cloudName is a cloud, spelled like its blocks.
type cloudName string

const (
	maasCloud      cloudName = "maas"
	openStackCloud cloudName = "openstack"
	awsCloud       cloudName = "aws"
)

// connection is a configured provider, as resources and data sources see it.
type connection struct {
	// cloud is empty, and provisioner nil, while the provider's settings are unknown.
	cloud       cloudName
	provisioner *provision.Provisioner

	defaults        constraints.Layer
	defaultsUnknown bool
}

type providerModel struct {
	DefaultConstraints types.String `tfsdk:"default_constraints"`
	MAAS               types.Object `tfsdk:"maas"`
	OpenStack          types.Object `tfsdk:"openstack"`
	AWS                types.Object `tfsdk:"aws"`
}

func (p *zonedProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "zoned", p.version
}

func (p *zonedProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &machineGroup{} }}
}

func (p *zonedProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return &zonesSource{} }}
}

// Configure tries the credentials, so that a wrong one gives a single diagnostic,
// on its own attribute, and not one for every group.
func (p *zonedProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var m providerModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	conn := connection{defaultsUnknown: m.DefaultConstraints.IsUnknown()}
	defer func() { resp.ResourceData, resp.DataSourceData = conn, conn }()

	var err error
	if conn.defaults, err = constraints.Parse(m.DefaultConstraints.ValueString()); err != nil {
		resp.Diagnostics.Append(invalidConstraints(path.Root("default_constraints"), err))
		return
	}
	if !fullyKnown(ctx, m.MAAS, m.OpenStack, m.AWS) {
		return
	}
	given := givenBlocks(m.MAAS, m.OpenStack, m.AWS)
	if len(given) != 1 {
		resp.Diagnostics.AddError("Choose one cloud", fmt.Sprintf(
			"The zoned provider needs exactly one of the blocks maas {}, openstack {} and aws {}, and has %d. "+
				"An empty block reads that cloud's usual environment. For more clouds, add providers with an alias.", len(given)))
		return
	}

	userAgent := strings.TrimSpace(fmt.Sprintf("terraform-provider-zoned/%s Terraform/%s", p.version, req.TerraformVersion))
	driver, err := m.connect(ctx, given[0], userAgent, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	var account string
	if err == nil {
		account, err = driver.Account(ctx)
	}
	if err != nil {
		resp.Diagnostics.Append(cannotConnect(given[0], err))
		return
	}
	tflog.Info(ctx, "connected", map[string]any{"account": account})
	conn.cloud, conn.provisioner = given[0], provision.New(driver)
}

// givenBlocks names the clouds whose block is present.
func givenBlocks(maas, openStack, aws types.Object) []cloudName {
	var given []cloudName
	for i, block := range []types.Object{maas, openStack, aws} {
		if !block.IsNull() && !block.IsUnknown() {
			given = append(given, []cloudName{maasCloud, openStackCloud, awsCloud}[i])
		}
	}
	return given
}
