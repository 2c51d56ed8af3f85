package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
)

func maasBinding() cloudBinding {
	return cloudBinding{
		name: "maas",
		docs: cloudDocs{
			title:        "MAAS",
			labels:       "annotations",
			defaultImage: "the server's own choice",
			listsHosts:   true,
		},
		providerBlock: maasProviderBlock(),
		connect:       connectMAAS,
		groupBlock:    maasGroupBlock(),
		decode:        decodeMAAS,

		harmlessArguments: []string{"erase"},
	}
}

func maasProviderBlock() providerschema.SingleNestedBlock {
	return providerschema.SingleNestedBlock{
		MarkdownDescription: "Use MAAS 3.3 or later.",
		Attributes: map[string]providerschema.Attribute{
			"api_url": providerText("The server, such as `http://maas.example.com:5240/MAAS`. " +
				"Defaults to `MAAS_API_URL`."),
			"api_key":  providerSecret("An API key, `consumer:token:secret`. Defaults to `MAAS_API_KEY`."),
			"ca_cert":  caCertArg("the system's"),
			"insecure": insecureArg("false"),
		},
	}
}

type maasLogin struct {
	APIURL   string `tfsdk:"api_url"`
	APIKey   string `tfsdk:"api_key"`
	CACert   string `tfsdk:"ca_cert"`
	Insecure bool   `tfsdk:"insecure"`
}

func connectMAAS(
	ctx context.Context, block types.Object, userAgent string, diags *diag.Diagnostics,
) (cloud.Driver, error) {
	login := plain[maasLogin](ctx, block, diags)
	return maas.New(maas.Config{
		APIURL:    login.APIURL,
		APIKey:    login.APIKey,
		CACert:    login.CACert,
		Insecure:  login.Insecure,
		UserAgent: userAgent,
	})
}

func maasGroupBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings for MAAS.",
		Attributes: map[string]schema.Attribute{
			"pool": textArg("The resource pool to take hosts from. Defaults to any." + outdates),
			"hwe_kernel": textArg("The kernel to deploy, such as `hwe-22.04`. " +
				"Defaults to the server's choice." + outdates),
			"erase": boolArg("Erase the disks when a host is released. Defaults to false." + harmless),
		},
	}
}

type maasArgs struct {
	Pool      string `tfsdk:"pool"`
	HWEKernel string `tfsdk:"hwe_kernel"`
	Erase     bool   `tfsdk:"erase"`
}

func decodeMAAS(ctx context.Context, block types.Object, diags *diag.Diagnostics) (cloud.Settings, []twin) {
	args := plain[maasArgs](ctx, block, diags)
	return maas.Settings{
		Pool:      strings.TrimSpace(args.Pool),
		HWEKernel: strings.TrimSpace(args.HWEKernel),
		Erase:     args.Erase,
	}, nil
}
