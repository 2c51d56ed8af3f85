package provider

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// This file has each cloud's block of the resource: its schema, and its meaning.

type maasArgs struct {
	Pool      string `tfsdk:"pool"`
	HWEKernel string `tfsdk:"hwe_kernel"`
	Erase     bool   `tfsdk:"erase"`
}

func maasBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings for MAAS.",
		Attributes: map[string]schema.Attribute{
			"pool":       textArg("The resource pool to take hosts from. Defaults to any." + outdates),
			"hwe_kernel": textArg("The kernel to deploy, such as `hwe-22.04`. Defaults to the server's choice." + outdates),
			"erase":      boolArg("Erase the disks when a host is released. Defaults to false." + harmless),
		},
	}
}

func (a maasArgs) settings() maas.Settings {
	return maas.Settings{Pool: strings.TrimSpace(a.Pool), HWEKernel: strings.TrimSpace(a.HWEKernel), Erase: a.Erase}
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

func openStackBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings for OpenStack.",
		Attributes: map[string]schema.Attribute{
			"networks":            listArg("Networks by name or ID, in the order of the interfaces. Defaults to the project's only one." + outdates),
			"security_groups":     setArg("Security groups by name or ID. Defaults to the project's `default`." + outdates),
			"key_pair":            textArg("The key pair to install. Defaults to none." + outdates),
			"server_group":        textArg("A server group to join, by name or ID. Defaults to none." + outdates),
			"config_drive":        boolArg("Attach a config drive. Defaults to false." + outdates),
			"volume_type":         textArg("Boot from a new volume of this type, which is deleted with the server. By default servers boot from local disk." + outdates),
			"floating_ip_network": textArg("Give each server a floating IP from this network, by name or ID, and release it with the server. Defaults to none." + outdates),
		},
	}
}

func (a openStackArgs) settings() openstack.Settings {
	return openstack.Settings{
		Networks: trimmed(a.Networks), SecurityGroups: sortedSet(a.SecurityGroups),
		KeyPair: strings.TrimSpace(a.KeyPair), ServerGroup: strings.TrimSpace(a.ServerGroup), ConfigDrive: a.ConfigDrive,
		VolumeType: strings.TrimSpace(a.VolumeType), FloatingIPNetwork: strings.TrimSpace(a.FloatingIPNetwork),
	}
}

type awsArgs struct {
	SubnetIDs             []string `tfsdk:"subnet_ids"`
	SecurityGroupIDs      []string `tfsdk:"security_group_ids"`
	KeyName               string   `tfsdk:"key_name"`
	InstanceProfile       string   `tfsdk:"instance_profile"`
	FallbackInstanceTypes []string `tfsdk:"fallback_instance_types"`
	Spot                  bool     `tfsdk:"spot"`
	LaunchTemplate        struct {
		ID      string `tfsdk:"id"`
		Name    string `tfsdk:"name"`
		Version string `tfsdk:"version"`
	} `tfsdk:"launch_template"`
	RootVolume struct {
		SizeGiB    int64  `tfsdk:"size"`
		Type       string `tfsdk:"type"`
		Encrypted  bool   `tfsdk:"encrypted"`
		KMSKeyID   string `tfsdk:"kms_key_id"`
		IOPS       int64  `tfsdk:"iops"`
		Throughput int64  `tfsdk:"throughput"`
	} `tfsdk:"root_volume"`
	MetadataOptions struct {
		Tokens   string `tfsdk:"http_tokens"`
		Endpoint string `tfsdk:"http_endpoint"`
		HopLimit int64  `tfsdk:"http_put_response_hop_limit"`
		Tags     string `tfsdk:"instance_metadata_tags"`
	} `tfsdk:"metadata_options"`
}

func awsBlock() schema.Block {
	onOff := stringvalidator.OneOfCaseInsensitive("enabled", "disabled")
	return schema.SingleNestedBlock{
		MarkdownDescription: "Settings for AWS.",
		Attributes: map[string]schema.Attribute{
			"subnet_ids":              setArg("Subnets of one VPC. They limit the zones. Defaults to the default VPC's. A change outdates only the machines in a subnet no longer listed.", someSubnet{}),
			"security_group_ids":      setArg("Security groups. Defaults to the VPC's `default`." + outdates),
			"key_name":                textArg("The key pair to install. Defaults to none." + outdates),
			"instance_profile":        textArg("The instance profile, by name or ARN; the twin of the `instance-role` constraint. Defaults to none." + outdates),
			"fallback_instance_types": listArg("Types to try, in order, before leaving a zone that is out of the first." + harmless),
			"spot":                    boolArg("Launch one-time Spot Instances. One that is interrupted is tainted. Defaults to false, which does not overrule a launch template that asks for Spot." + outdates),
		},
		Blocks: map[string]schema.Block{
			"launch_template": schema.SingleNestedBlock{
				MarkdownDescription: "A launch template, which the other arguments override. A change to this block outdates machines; a new `$Latest` or `$Default` version does not.",
				Attributes: map[string]schema.Attribute{
					"id":      textArg("The template's ID. Give this or `name`.", stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName("name"))),
					"name":    textArg("The template's name."),
					"version": textArg("A version number, `$Latest` or `$Default`. Defaults to `$Default`."),
				},
			},
			"root_volume": schema.SingleNestedBlock{
				MarkdownDescription: "The root volume. Whatever is not given is as the image has it." + outdates,
				Attributes: map[string]schema.Attribute{
					"size":       numberArg("The size in GiB; the twin of the `root-disk` constraint.", 1, 1<<16),
					"type":       textArg("The volume type, such as `gp3`; the twin of the `root-disk-source` constraint."),
					"encrypted":  boolArg("Encrypt the volume."),
					"kms_key_id": textArg("The key to encrypt it with."),
					"iops":       numberArg("Provisioned IOPS.", 1, 1<<20),
					"throughput": numberArg("Provisioned throughput in MiB/s.", 1, 1<<20),
				},
			},
			"metadata_options": schema.SingleNestedBlock{
				MarkdownDescription: "The instance metadata service." + outdates,
				Attributes: map[string]schema.Attribute{
					"http_tokens":                 textArg("`required` (the default) allows only IMDSv2; `optional` allows IMDSv1 too.", stringvalidator.OneOfCaseInsensitive("required", "optional")),
					"http_endpoint":               textArg("`enabled` or `disabled`. Defaults to the launch template's setting, or else `enabled`.", onOff),
					"http_put_response_hop_limit": numberArg("How many network hops a token may travel. Defaults to AWS's choice.", 1, 64),
					"instance_metadata_tags":      textArg("`enabled` shows the instance's tags in its metadata. Defaults to the launch template's setting, or else `disabled`.", onOff),
				},
			},
		},
	}
}

func (a awsArgs) settings() aws.Settings {
	template, volume, metadata := a.LaunchTemplate, a.RootVolume, a.MetadataOptions
	switches := map[string]constraints.Switch{"enabled": constraints.Yes, "disabled": constraints.No}
	return aws.Settings{
		SubnetIDs: sortedSet(a.SubnetIDs), SecurityGroupIDs: sortedSet(a.SecurityGroupIDs),
		KeyName: strings.TrimSpace(a.KeyName), FallbackInstanceTypes: trimmed(a.FallbackInstanceTypes), Spot: a.Spot,
		LaunchTemplate: aws.LaunchTemplate{
			ID: strings.TrimSpace(template.ID), Name: strings.TrimSpace(template.Name), Version: strings.TrimSpace(template.Version),
		},
		RootVolume: aws.RootVolume{
			Encrypted: volume.Encrypted, KMSKeyID: strings.TrimSpace(volume.KMSKeyID), IOPS: volume.IOPS, Throughput: volume.Throughput,
		},
		Metadata: aws.MetadataOptions{
			TokensOptional: strings.EqualFold(metadata.Tokens, "optional"), HopLimit: metadata.HopLimit,
			Endpoint: switches[strings.ToLower(metadata.Endpoint)], Tags: switches[strings.ToLower(metadata.Tags)],
		},
	}
}

func sortedSet(texts []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(trimmed(texts))))
}
