package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

func (p *zonedProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(doc string, validators ...validator.String) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: doc, Validators: validators}
	}
	secret := func(doc string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: doc}
	}
	insecure := func(fallback string) schema.BoolAttribute {
		return schema.BoolAttribute{Optional: true, MarkdownDescription: "Skip verifying the server's certificate. Defaults to " + fallback + "."}
	}
	const caCert = "The certificate authority to trust, as PEM text or the path of a PEM file. Defaults to "

	resp.Schema = schema.Schema{
		MarkdownDescription: "Spreads machines over availability zones on MAAS, OpenStack or AWS. Give exactly one of the `maas`, `openstack` and `aws` blocks.",
		Attributes: map[string]schema.Attribute{
			"default_constraints": text("Constraints applied beneath every group and data source, such as `zones=^pod`. A change outdates machines as a change to a group's own constraints does.", validConstraints()),
		},
		Blocks: map[string]schema.Block{
			"maas": schema.SingleNestedBlock{
				MarkdownDescription: "Use MAAS 3.3 or later.",
				Attributes: map[string]schema.Attribute{
					"api_url":  text("The server, such as `http://maas.example.com:5240/MAAS`. Defaults to `MAAS_API_URL`."),
					"api_key":  secret("An API key, `consumer:token:secret`. Defaults to `MAAS_API_KEY`."),
					"ca_cert":  text(caCert + "the system's."),
					"insecure": insecure("false"),
				},
			},
			"openstack": schema.SingleNestedBlock{
				MarkdownDescription: "Use OpenStack. A value given here wins over clouds.yaml and the `OS_*` variables.",
				Attributes: map[string]schema.Attribute{
					"cloud":                         text("An entry of clouds.yaml. Defaults to `OS_CLOUD`."),
					"auth_url":                      text("Keystone's URL. Defaults to `OS_AUTH_URL`."),
					"region":                        text("The region. Defaults to `OS_REGION_NAME`."),
					"user_name":                     text("The user's name. Defaults to `OS_USERNAME`."),
					"user_id":                       text("The user's ID. Defaults to `OS_USER_ID`."),
					"password":                      secret("The user's password. Defaults to `OS_PASSWORD`."),
					"project_name":                  text("The project's name. Defaults to `OS_PROJECT_NAME`."),
					"project_id":                    text("The project's ID. Defaults to `OS_PROJECT_ID`."),
					"user_domain_name":              text("The name of the user's domain. Defaults to `OS_USER_DOMAIN_NAME`."),
					"user_domain_id":                text("The ID of the user's domain. Defaults to `OS_USER_DOMAIN_ID`."),
					"project_domain_name":           text("The name of the project's domain. Defaults to `OS_PROJECT_DOMAIN_NAME`."),
					"project_domain_id":             text("The ID of the project's domain. Defaults to `OS_PROJECT_DOMAIN_ID`."),
					"application_credential_id":     text("An application credential's ID. Defaults to `OS_APPLICATION_CREDENTIAL_ID`."),
					"application_credential_name":   text("An application credential's name, which also needs the user. Defaults to `OS_APPLICATION_CREDENTIAL_NAME`."),
					"application_credential_secret": secret("The application credential's secret. Defaults to `OS_APPLICATION_CREDENTIAL_SECRET`."),
					"ca_cert":                       text(caCert + "`OS_CACERT`, then the system's."),
					"insecure":                      insecure("what clouds.yaml or `OS_INSECURE` says, else false"),
				},
			},
			"aws": schema.SingleNestedBlock{
				MarkdownDescription: "Use AWS EC2. Whatever is not given comes from the AWS SDK's own chain: environment, shared files, web identity and instance role.",
				Attributes: map[string]schema.Attribute{
					"region":     text("The region. Defaults to `AWS_REGION`, then the profile's."),
					"profile":    text("A profile of the shared files. It wins over keys in the environment. Defaults to `AWS_PROFILE`."),
					"endpoint":   text("A URL to use for EC2 and STS. Defaults to `AWS_ENDPOINT_URL`, then AWS's own."),
					"access_key": text("A static access key ID, given with `secret_key`."),
					"secret_key": secret("The secret of `access_key`."),
					"token":      secret("The session token of `access_key`, if it is temporary."),
				},
				Blocks: map[string]schema.Block{
					"assume_role": schema.SingleNestedBlock{
						MarkdownDescription: "A role to assume with those credentials.",
						Attributes: map[string]schema.Attribute{
							"role_arn":     text("The role. It must be given."),
							"session_name": text("The name of the session. Defaults to `terraform-provider-zoned`."),
							"external_id":  text("The external ID, if the role demands one."),
							"duration":     text("How long each session lasts, from `15m` to `12h`. Defaults to 15 minutes; it is renewed as needed.", validDuration()),
						},
					},
				},
			},
		},
	}
}
