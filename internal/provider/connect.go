package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
)

type maasLogin struct {
	APIURL   string `tfsdk:"api_url"`
	APIKey   string `tfsdk:"api_key"`
	CACert   string `tfsdk:"ca_cert"`
	Insecure bool   `tfsdk:"insecure"`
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

type awsLogin struct {
	Region     string `tfsdk:"region"`
	Profile    string `tfsdk:"profile"`
	Endpoint   string `tfsdk:"endpoint"`
	AccessKey  string `tfsdk:"access_key"`
	SecretKey  string `tfsdk:"secret_key"`
	Token      string `tfsdk:"token"`
	AssumeRole *struct {
		RoleARN     string `tfsdk:"role_arn"`
		SessionName string `tfsdk:"session_name"`
		ExternalID  string `tfsdk:"external_id"`
		Duration    string `tfsdk:"duration"`
	} `tfsdk:"assume_role"`
}

// connect makes the driver that the cloud's block describes.
func (m providerModel) connect(ctx context.Context, name cloudName, userAgent string, diags *diag.Diagnostics) (cloud.Driver, error) {
	switch name {
	case maasCloud:
		l := plain[maasLogin](ctx, m.MAAS, diags)
		return maas.New(maas.Config{APIURL: l.APIURL, APIKey: l.APIKey, CACert: l.CACert, Insecure: l.Insecure, UserAgent: userAgent})
	case openStackCloud:
		l := plain[openStackLogin](ctx, m.OpenStack, diags)
		return openstack.New(openstack.Config{
			Cloud: l.Cloud, AuthURL: l.AuthURL, Region: l.Region,
			UserName: l.UserName, UserID: l.UserID, Password: l.Password,
			ProjectName: l.ProjectName, ProjectID: l.ProjectID,
			UserDomainName: l.UserDomainName, UserDomainID: l.UserDomainID,
			ProjectDomainName: l.ProjectDomainName, ProjectDomainID: l.ProjectDomainID,
			ApplicationCredentialID:     l.ApplicationCredentialID,
			ApplicationCredentialName:   l.ApplicationCredentialName,
			ApplicationCredentialSecret: l.ApplicationCredentialSecret,
			CACert:                      l.CACert, Insecure: l.Insecure, UserAgent: userAgent,
		})
	default:
		l := plain[awsLogin](ctx, m.AWS, diags)
		config := aws.Config{
			Region: l.Region, Profile: l.Profile, Endpoint: l.Endpoint,
			AccessKey: l.AccessKey, SecretKey: l.SecretKey, Token: l.Token, UserAgent: userAgent,
		}
		if role := l.AssumeRole; role != nil {
			if role.RoleARN == "" { // The driver cannot tell an empty block from none.
				return nil, cloud.Invalidf(cloud.ProviderField("assume_role"), "assume_role needs role_arn")
			}
			duration, err := parseDuration(role.Duration)
			if err != nil {
				return nil, cloud.Invalidf(cloud.ProviderField("assume_role"), "%w", err)
			}
			config.AssumeRole = aws.AssumeRole{RoleARN: role.RoleARN, SessionName: role.SessionName, ExternalID: role.ExternalID, Duration: duration}
		}
		return aws.New(ctx, config)
	}
}
