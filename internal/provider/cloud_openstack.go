package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
)

func openStackBinding() cloudBinding {
	return cloudBinding{
		name:          "openstack",
		docs:          cloudDocs{title: "OpenStack", labels: "metadata"},
		providerBlock: openStackProviderBlock(),
		connect:       connectOpenStack,
		groupBlock:    openStackGroupBlock(),
		decode:        decodeOpenStack,
	}
}

func openStackProviderBlock() providerschema.SingleNestedBlock {
	return providerschema.SingleNestedBlock{
		MarkdownDescription: "Use OpenStack. A value given here wins over clouds.yaml and the `OS_*` variables.",
		Attributes: map[string]providerschema.Attribute{
			"cloud":        providerText("An entry of clouds.yaml. Defaults to `OS_CLOUD`."),
			"auth_url":     providerText("Keystone's URL. Defaults to `OS_AUTH_URL`."),
			"region":       providerText("The region. Defaults to `OS_REGION_NAME`."),
			"user_name":    providerText("The user's name. Defaults to `OS_USERNAME`."),
			"user_id":      providerText("The user's ID. Defaults to `OS_USER_ID`."),
			"password":     providerSecret("The user's password. Defaults to `OS_PASSWORD`."),
			"project_name": providerText("The project's name. Defaults to `OS_PROJECT_NAME`."),
			"project_id":   providerText("The project's ID. Defaults to `OS_PROJECT_ID`."),
			"user_domain_name": providerText("The name of the user's domain. " +
				"Defaults to `OS_USER_DOMAIN_NAME`."),
			"user_domain_id": providerText("The ID of the user's domain. " +
				"Defaults to `OS_USER_DOMAIN_ID`."),
			"project_domain_name": providerText("The name of the project's domain. " +
				"Defaults to `OS_PROJECT_DOMAIN_NAME`."),
			"project_domain_id": providerText("The ID of the project's domain. " +
				"Defaults to `OS_PROJECT_DOMAIN_ID`."),
			"application_credential_id": providerText("An application credential's ID. " +
				"Defaults to `OS_APPLICATION_CREDENTIAL_ID`."),
			"application_credential_name": providerText("An application credential's name, which also needs the " +
				"user. Defaults to `OS_APPLICATION_CREDENTIAL_NAME`."),
			"application_credential_secret": providerSecret("The application credential's secret. " +
				"Defaults to `OS_APPLICATION_CREDENTIAL_SECRET`."),
			"ca_cert":  caCertArg("`OS_CACERT`, then the system's"),
			"insecure": insecureArg("what clouds.yaml or `OS_INSECURE` says, else false"),
		},
	}
}

type openStackLogin struct {
	Cloud                       string `tfsdk:"cloud"`
	AuthURL                     string `tfsdk:"auth_url"`
	Region                      string `tfsdk:"region"`
	UserName                    string `tfsdk:"user_name"`
	UserID                      string `tfsdk:"user_id"`
	Password                    string `tfsdk:"password"`
	ProjectName                 string `tfsdk:"project_name"`
	ProjectID                   string `tfsdk:"project_id"`
	UserDomainName              string `tfsdk:"user_domain_name"`
	UserDomainID                string `tfsdk:"user_domain_id"`
	ProjectDomainName           string `tfsdk:"project_domain_name"`
	ProjectDomainID             string `tfsdk:"project_domain_id"`
	ApplicationCredentialID     string `tfsdk:"application_credential_id"`
	ApplicationCredentialName   string `tfsdk:"application_credential_name"`
	ApplicationCredentialSecret string `tfsdk:"application_credential_secret"`
	CACert                      string `tfsdk:"ca_cert"`
	Insecure                    *bool  `tfsdk:"insecure"`
}

func connectOpenStack(
	ctx context.Context, block types.Object, userAgent string, diags *diag.Diagnostics,
) (cloud.Driver, error) {
	login := plain[openStackLogin](ctx, block, diags)
	return openstack.New(openstack.Config{
		Cloud:                       login.Cloud,
		AuthURL:                     login.AuthURL,
		Region:                      login.Region,
		UserName:                    login.UserName,
		UserID:                      login.UserID,
		Password:                    login.Password,
		ProjectName:                 login.ProjectName,
		ProjectID:                   login.ProjectID,
		UserDomainName:              login.UserDomainName,
		UserDomainID:                login.UserDomainID,
		ProjectDomainName:           login.ProjectDomainName,
		ProjectDomainID:             login.ProjectDomainID,
		ApplicationCredentialID:     login.ApplicationCredentialID,
		ApplicationCredentialName:   login.ApplicationCredentialName,
		ApplicationCredentialSecret: login.ApplicationCredentialSecret,
		CACert:                      login.CACert,
		Insecure:                    login.Insecure,
		UserAgent:                   userAgent,
	})
}

func openStackGroupBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings for OpenStack.",
		Attributes: map[string]schema.Attribute{
			"networks": listArg("Networks by name or ID, in the order of the interfaces. " +
				"Defaults to the project's only one." + outdates),
			"security_groups": setArg("Security groups by name or ID. " +
				"Defaults to the project's `default`." + outdates),
			"key_pair":     textArg("The key pair to install. Defaults to none." + outdates),
			"server_group": textArg("A server group to join, by name or ID. Defaults to none." + outdates),
			"config_drive": boolArg("Attach a config drive. Defaults to false." + outdates),
			"volume_type": textArg("Boot from a new volume of this type, which is deleted with the server. " +
				"By default servers boot from local disk." + outdates),
			"floating_ip_network": textArg("Give each server a floating IP from this network, by name or ID, and " +
				"release it with the server. Defaults to none." + outdates),
		},
	}
}

type openStackArgs struct {
	Networks          []string `tfsdk:"networks"`
	SecurityGroups    []string `tfsdk:"security_groups"`
	KeyPair           string   `tfsdk:"key_pair"`
	ServerGroup       string   `tfsdk:"server_group"`
	ConfigDrive       bool     `tfsdk:"config_drive"`
	VolumeType        string   `tfsdk:"volume_type"`
	FloatingIPNetwork string   `tfsdk:"floating_ip_network"`
}

func decodeOpenStack(ctx context.Context, block types.Object, diags *diag.Diagnostics) (cloud.Settings, []twin) {
	args := plain[openStackArgs](ctx, block, diags)
	return openstack.Settings{
		Networks:          trimmed(args.Networks),
		SecurityGroups:    sortedSet(args.SecurityGroups),
		KeyPair:           strings.TrimSpace(args.KeyPair),
		ServerGroup:       strings.TrimSpace(args.ServerGroup),
		ConfigDrive:       args.ConfigDrive,
		VolumeType:        strings.TrimSpace(args.VolumeType),
		FloatingIPNetwork: strings.TrimSpace(args.FloatingIPNetwork),
	}, nil
}
