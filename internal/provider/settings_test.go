package provider

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestMAASSettingsReachTheCloud(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	var host string
	r.Do(func(w *sim.World) {
		h := w.Host("z2-node3")
		h.Pool, host = "lab", h.ID
	})
	r.run(resource.TestStep{
		Config: r.group("size = 1", "maas {\n pool = \"lab\"\n hwe_kernel = \"hwe-22.04\"\n erase = true\n}"),
		ConfigStateChecks: r.check(func(g clitest.Group) {
			m := g.Machines["web-0"]
			equal(t, "the host, its name and its address", []string{m.ID, m.Hostname, m.PrivateIP}, []string{host, "z2-node3", r.machine(host).IP})
			equal(t, "the kernel", r.MAAS.Options(host).Kernel, "hwe-22.04")
		}),
	})
	equal(t, "erased", r.MAAS.Options(host).Erase, true)
}

func TestOpenStackSettingsReachTheCloudAndFailedAttemptsLeaveNothing(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	var serverGroup, volumeType string
	r.Nova.Configure(func(s *novaapi.Settings) { serverGroup, volumeType = s.ServerGroups[0].Name, s.VolumeTypes[0].Name })
	r.Do(func(w *sim.World) { w.Zone("z1").FailBoots = 1 })
	config := r.group("size = 3", `constraints = "cores=2 root-disk=40G"`, fmt.Sprintf(`openstack {
		networks = ["private"]
		security_groups = ["lab"]
		key_pair = "lab"
		server_group = %q
		config_drive = true
		volume_type = %q
		floating_ip_network = "public"
	}`, serverGroup, volumeType))
	check := r.check(func(g clitest.Group) {
		for _, m := range g.Machines {
			c, _ := r.Nova.Created(m.ID)
			equal(t, "the settings", fmt.Sprint(c.Flavor, c.Networks, c.SecurityGroups, c.KeyPair, c.ServerGroup, c.ConfigDrive),
				fmt.Sprint("medium", []string{"private"}, []string{"lab"}, "lab", serverGroup, true))
			equal(t, "the volume", *c.Volume, novaapi.Volume{SizeGiB: 40, Type: volumeType, DeleteOnTermination: true})
			equal(t, "it has a floating IP", m.PublicIP != "" && m.PublicIP != m.PrivateIP, true)
		}
		equal(t, "leftovers", r.Nova.Leftovers(), nil)
	})
	r.run(
		resource.TestStep{Config: config, ConfigStateChecks: check},
		resource.TestStep{PreConfig: r.world(func(w *sim.World) { w.Delete(w.Machine(r.previous.Machines["web-1"].ID)) }), Config: config, ConfigStateChecks: check},
	)
}

func TestNearerLevelDecidesFloatingIPsAndVolumes(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	const plain = "allocate-public-ip=false root-disk-source=local"
	r.defaults = plain
	r.run(resource.TestStep{
		Config: r.group(members("", plain), "openstack {\nnetworks = [\"private\"]\nfloating_ip_network = \"public\"\nvolume_type = \"fast\"\n}"),
		ConfigStateChecks: r.check(func(g clitest.Group) {
			for key, want := range map[string]bool{"0": true, "1": false} {
				c, _ := r.Nova.Created(g.Machines[key].ID)
				equal(t, key+" has a floating IP and a volume", []bool{g.Machines[key].PublicIP != "", c.Volume != nil}, []bool{want, want})
			}
		}),
	})
}

func TestAWSSettingsReachTheCloud(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.EC2.SellOut("t3.micro", "z2")
	template := r.EC2.AddTemplate("base", ec2api.Template{}, ec2api.Template{ImageID: ec2api.AMI("noble")})
	config := func(reference string) string {
		return r.group("size = 2", "image = null", `constraints = "instance-type=t3.micro"`, fmt.Sprintf(`aws {
			subnet_ids = [%q]
			security_group_ids = [%q]
			key_name = %q
			instance_profile = %q
			fallback_instance_types = ["t3.small"]
			spot = true
			launch_template {
				%s
				version = "2"
			}
			root_volume {
				size = 30
				type = "gp3"
				encrypted = true
				kms_key_id = "alias/disks"
				iops = 4000
				throughput = 250
			}
			metadata_options {
				http_tokens = "optional"
				http_endpoint = "disabled"
				http_put_response_hop_limit = 3
				instance_metadata_tags = "enabled"
			}
		}`, ec2api.SubnetID("z2"), ec2api.SecurityGroupID, ec2api.KeyName, ec2api.InstanceProfile, reference))
	}
	check := r.check(func(g clitest.Group) {
		equal(t, "the spread", g.Spread("z1", "z2", "z3"), "0/2/0")
		launch := r.EC2.Launched(g.Machines["web-1"].ID)
		equal(t, "the type and image", []string{launch.InstanceType, launch.ImageID}, []string{"t3.small", ec2api.AMI("noble")})
		const ebs = "BlockDeviceMapping.1.Ebs."
		for name, want := range map[string]string{
			"SecurityGroupId.1": ec2api.SecurityGroupID, "KeyName": ec2api.KeyName, "IamInstanceProfile.Name": ec2api.InstanceProfile,
			"InstanceMarketOptions.MarketType": "spot",
			ebs + "VolumeSize":                 "30", ebs + "VolumeType": "gp3", ebs + "Encrypted": "true",
			ebs + "KmsKeyId": "alias/disks", ebs + "Iops": "4000", ebs + "Throughput": "250",
			"MetadataOptions.HttpTokens": "optional", "MetadataOptions.HttpEndpoint": "disabled",
			"MetadataOptions.HttpPutResponseHopLimit": "3", "MetadataOptions.InstanceMetadataTags": "enabled",
		} {
			equal(t, name, launch.Params.Get(name), want)
		}
	})
	r.run(
		resource.TestStep{Config: config(`name = "base"`), ConfigStateChecks: check},
		resource.TestStep{Config: r.provider()},
		resource.TestStep{Config: config(fmt.Sprintf("id = %q", template)), ConfigStateChecks: check},
	)
}

func TestOnlyMachinesInADroppedSubnetAreOutdated(t *testing.T) {
	r := roomy(t, simtest.AWS)
	in := func(a, b string) string {
		return r.group("size = 2", fmt.Sprintf("aws { subnet_ids = [%q, %q] }", ec2api.SubnetID(a), ec2api.SubnetID(b)))
	}
	r.run(resource.TestStep{Config: in("z1", "z2")}, resource.TestStep{Config: in("z2", "z3"), ConfigStateChecks: r.check(func(g clitest.Group) {
		for key, m := range g.Machines {
			equal(t, key+" is outdated", m.Outdated, m.Zone == "z1")
			equal(t, "IMDSv2", r.EC2.Launched(m.ID).Params.Get("MetadataOptions.HttpTokens"), "required")
		}
	})}, resource.TestStep{Config: in("z2", "z9"), PlanOnly: true, ExpectError: says("subnet_ids", ec2api.SubnetID("z9"))})
}

// logsIn checks that an empty group, under each of the provider's blocks, is in the account.
func (r *rig) logsIn(account string, logins ...string) {
	for _, login := range logins {
		r.run(resource.TestStep{
			Config: "provider \"zoned\" {\n" + login + "\n}\n" + r.resource("web", "size = 0"),
			ConfigStateChecks: []statecheck.StateCheck{attributes(web, func(g struct{ Account string }) {
				contains(r, "the account", g.Account, account)
			})},
		})
	}
}

// serveTLS serves the cloud over TLS too, and returns that URL and its certificate.
func (r *rig) serveTLS() (url, caCert string) {
	server := httptest.NewTLSServer(r.Handler)
	r.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (r *rig) writeFile(name, text string) string {
	path := filepath.Join(r.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
	return path
}

func TestPrivateCertificateAuthority(t *testing.T) {
	for kind, account := range map[simtest.Kind]string{simtest.MAAS: "alice", simtest.OpenStack: novaapi.ProjectID("alice")} {
		t.Run(string(kind), func(t *testing.T) {
			r := roomy(t, kind)
			url, caCert := r.serveTLS()
			login := strings.Replace(r.Login(), r.URL, url, 1)
			with := func(line string) string { return strings.Replace(login, "{", "{\n"+line, 1) }
			r.refuses(refusal{"provider \"zoned\" {\n" + login + "\n}\n" + r.resource("web", "size = 0"), "", []string{"certificate"}})
			r.logsIn(account, with("insecure = true"), with("ca_cert = <<EOT\n  "+strings.ReplaceAll(caCert, "\n", "\n  ")+"\nEOT"))
		})
	}
}

func TestOpenStackLogins(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	login := func(lines ...string) string {
		return fmt.Sprintf("openstack {\nauth_url = %q\nregion = %q\n%s\n}", r.URL+novaapi.AuthPath, novaapi.Region, strings.Join(lines, "\n"))
	}
	r.logsIn(novaapi.ProjectID("bob"),
		login(fmt.Sprintf("user_id = %q", novaapi.UserID("bob")), `password = "lab"`, fmt.Sprintf("project_id = %q", novaapi.ProjectID("bob"))),
		login(`user_name = "bob"`, `password = "lab"`, `project_name = "bob"`, `user_domain_id = "default"`, `project_domain_id = "default"`),
		login(fmt.Sprintf("application_credential_id = %q", novaapi.ApplicationCredentialID("bob")), `application_credential_secret = "lab"`),
		login(`application_credential_name = "lab"`, `application_credential_secret = "lab"`, `user_name = "bob"`, `user_domain_name = "Default"`),
	)
	r.refuses(refusal{strings.Replace(r.group("size = 0"), "openstack {", "openstack {\nregion = \"Mars\"", 1), "region", []string{"Mars", novaapi.Region}})
}

// This test and the next set the environment, so they run alone.
func TestCloudsFilesAsPeopleHaveThem(t *testing.T) {
	r := &rig{T: t, Cloud: simtest.Roomy(simtest.OpenStack, 0).Listen(t)}
	url, caCert := r.serveTLS()
	auth := fmt.Sprintf("auth: {auth_url: %q, username: bob, password: lab, project_name: bob, domain_name: Default}", url+novaapi.AuthPath)
	file := r.writeFile("clouds.yaml", fmt.Sprintf(`clouds:
  unverified:
    %s
    verify: False
    identity_api_version: 3
  verified:
    %[1]s
    cacert: %s
  bare:
    region_name: RegionOne
`, auth, r.writeFile("ca.pem", caCert)))
	t.Setenv("OS_CLIENT_CONFIG_FILE", file)
	t.Setenv("OS_CLOUD", "unverified")
	r.logsIn(novaapi.ProjectID("bob"), "openstack {}", `openstack { cloud = "verified" }`)
	r.refuses(refusal{"provider \"zoned\" {\nopenstack { cloud = \"bare\" }\n}\n" + r.resource("web", "size = 0"), "openstack", []string{"bare", "clouds.yaml", "auth"}})
}

func TestAWSProfileWinsOverKeysInTheEnvironmentAndRolesAreAssumed(t *testing.T) {
	r := &rig{T: t, Cloud: simtest.Roomy(simtest.AWS, 0).Listen(t)}
	for name, value := range r.Env() {
		t.Setenv(name, value)
	}
	const other, third = "222233334444", "555566667777"
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", r.writeFile("credentials", fmt.Sprintf(
		"[work]\naws_access_key_id = %s\naws_secret_access_key = %s\n", ec2api.KeyFor(other), ec2api.SecretKey)))
	r.logsIn(ec2api.Account, "aws {}")
	r.logsIn(other, `aws { profile = "work" }`)

	var token atomic.Value
	spy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		token.Store(req.Header.Get("X-Amz-Security-Token"))
		r.Handler.ServeHTTP(w, req)
	}))
	defer spy.Close()
	r.logsIn(other, fmt.Sprintf("aws {\nendpoint = %q\naccess_key = %q\nsecret_key = %q\ntoken = \"t1\"\n}", spy.URL, ec2api.KeyFor(other), ec2api.SecretKey))
	equal(t, "the token sent", token.Load(), "t1")

	r.TakeCalls()
	r.logsIn(third, fmt.Sprintf("aws {\nassume_role {\nrole_arn = %q\nexternal_id = \"x1\"\nsession_name = \"ci\"\nduration = \"1h\"\n}\n}", r.EC2.AddRole(third, "deploy", "x1")))
	contains(t, "the first call", r.TakeCalls()[0].Text, "RoleSessionName=ci", "DurationSeconds=3600")
}
