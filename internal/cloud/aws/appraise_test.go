package aws

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

func (r *rig) appraise(candidates []cloud.Candidate) []cloud.Appraisal {
	r.Helper()
	appraisals, err := r.driver.Appraise(r.Context(), candidates)
	r.succeed(err)
	return appraisals
}

// wantOnly wants one clause with the text, or none if that is empty.
func wantOnly(t testing.TB, what string, clauses []string, text string) {
	t.Helper()
	isRight := len(clauses) == 0
	if text != "" {
		isRight = len(clauses) == 1 && strings.Contains(clauses[0], text)
	}
	if !isRight {
		t.Errorf("the %s are %q, want %q", what, clauses, text)
	}
}

// appraisalCase is a t3.micro of jammy and a spec that asks for jammy, but for what is set.
type appraisalCase struct {
	image           string
	params, tags    texts
	asked           constraints.Value
	settings        Settings
	labels          cloud.Labels
	prepare         func(r *rig, id string)
	refusal, caveat string
}

func runAppraisals(t *testing.T, cases map[string]appraisalCase) {
	t.Helper()
	simulateEach(t, cases, func(r *rig, c appraisalCase) {
		r.front.AddSubnet(ec2api.Subnet{ID: privateSubnet, Zone: "z1", Addresses: 9})
		id := r.front.AddForeignWith(ec2api.Account, "z1", cmp.Or(c.image, "jammy"), ec2api.Foreign{Params: c.params, Tags: c.tags})
		if c.prepare != nil {
			c.prepare(r, id)
		}
		c.asked.ImageID = cmp.Or(c.asked.ImageID, "jammy")
		candidates := asWeb(cloud.Spec{Constraints: c.asked, Settings: c.settings}, id)
		candidates[0].Labels = c.labels
		got := r.appraise(candidates)[0]
		wantOnly(r.T, "refusals", got.Refusals, c.refusal)
		wantOnly(r.T, "caveats", got.Caveats, c.caveat)
		if calls := r.fleet.TakeCalls(); sim.Count(calls, sim.Read, sim.Auth) != len(calls) {
			r.Errorf("not every call only reads: %v", calls)
		}
	})
}

const privateSubnet = "subnet-0aaaaaaaaaaaaaaaa"

func rootParams(name, value string) texts {
	return texts{"BlockDeviceMapping.1.DeviceName": "/dev/sda1", "BlockDeviceMapping.1.Ebs." + name: value}
}

func denying(action string) func(*rig, string) {
	return func(r *rig, _ string) { r.front.Deny(action) }
}

func TestAppraiseImages(t *testing.T) {
	deregister := func(r *rig, _ string) { r.front.Deregister("jammy-old") }
	named := func(image string) constraints.Value { return constraints.Value{ImageID: image} }
	runAppraisals(t, map[string]appraisalCase{
		"the newest of the release": {},
		"an older one":              {image: "jammy-old", asked: named("ubuntu@22.04")},
		"another release":           {image: "noble", refusal: "which is not Ubuntu jammy; set image"},
		"another system":            {image: "al2023", refusal: "(al2023), which is not Ubuntu jammy"},
		"a private one":             {image: "golden", params: rootParams("DeleteOnTermination", "true"), caveat: "does not say whether"},
		"a deleted one":             {image: "jammy-old", prepare: deregister, caveat: "has been deleted"},
		"the ID":                    {asked: named(ec2api.AMI("jammy"))},
		"another ID":                {image: "jammy-old", asked: named(ec2api.AMI("jammy")), prepare: deregister, refusal: "and image is ami-"},
		"the name":                  {image: "al2023", asked: named("al2023")},
		"another name":              {asked: named("al2023"), refusal: `and image is "al2023"`},
	})
}

func TestAppraiseConstraints(t *testing.T) {
	type asking = constraints.Value
	large := texts{"InstanceType": "m6i.xlarge"}
	arm := texts{"InstanceType": "t4g.micro"}
	profile := texts{"IamInstanceProfile.Name": ec2api.InstanceProfile}
	private := texts{"NetworkInterface.1.AssociatePublicIpAddress": "false"}
	stop := func(r *rig, id string) { r.change(id, func(m *sim.Machine) { m.Phase = sim.Stopped }) }
	runAppraisals(t, map[string]appraisalCase{
		"all met": {params: profile, asked: asking{
			Arch: "amd64", Cores: 2, MemMiB: 1024, InstanceType: "t3.micro", RootDiskMiB: 8 << 10, RootDiskSource: "gp2",
			VirtType: "hvm", InstanceRole: "Worker", AllocatePublicIP: constraints.Yes,
		}},
		"type":          {params: large, asked: asking{InstanceType: "t3.micro"}, refusal: "list m6i.xlarge in aws.fallback"},
		"fallback type": {params: large, asked: asking{InstanceType: "t3.micro"}, settings: Settings{FallbackInstanceTypes: []string{"m6i.xlarge"}}},
		"larger":        {params: large, asked: asking{Cores: 2}},
		"cores":         {asked: asking{Cores: 4}, refusal: "it has 2 vCPUs, and the constraints have cores=4"},
		"cores turned off": {
			params: texts{"CpuOptions.CoreCount": "1", "CpuOptions.ThreadsPerCore": "1"}, asked: asking{Cores: 2}, refusal: "it has 1 vCPUs",
		},
		"mem":   {asked: asking{MemMiB: 4096}, refusal: "it has 1G of memory, and the constraints have mem=4G"},
		"metal": {params: texts{"InstanceType": "m6i.metal"}, asked: asking{Cores: 2, VirtType: cloud.VirtualMachine}, refusal: "bare metal"},
		"arch":  {image: "jammy-arm64", params: arm, asked: asking{Arch: "amd64", Cores: 1}, refusal: "its architecture is arm64"},
		"arch unasked": {
			image: "jammy-arm64", params: arm, asked: asking{Cores: 1}, caveat: "its architecture from arm64 to x86_64",
		},
		"root size":         {asked: asking{RootDiskMiB: 20 << 10}, refusal: "its root volume has 8G"},
		"root type":         {asked: asking{RootDiskSource: "gp3"}, refusal: "its root volume is gp2"},
		"root not readable": {asked: asking{RootDiskMiB: 20 << 10}, prepare: denying("DescribeVolumes"), caveat: "allow ec2:DescribeVolumes"},
		"no profile":        {asked: asking{InstanceRole: "worker"}, refusal: "its instance profile is none"},
		"profile by ARN":    {params: profile, asked: asking{InstanceRole: "arn:aws:iam::1:instance-profile/ops/worker"}},
		"public":            {asked: asking{AllocatePublicIP: constraints.No}, refusal: "it has a public address"},
		"private":           {params: private, asked: asking{AllocatePublicIP: constraints.Yes}, refusal: "it has no public address"},
		"stopped":           {prepare: stop, asked: asking{AllocatePublicIP: constraints.Yes}, caveat: "it is not running"},
	})
}

func TestAppraiseSettings(t *testing.T) {
	inPrivate := Settings{SubnetIDs: []string{privateSubnet}}
	runAppraisals(t, map[string]appraisalCase{
		"all alike": {
			params: texts{"KeyName": ec2api.KeyName, "SecurityGroupId.1": ec2api.SecurityGroupID, "SubnetId": privateSubnet},
			settings: Settings{
				KeyName: ec2api.KeyName, SecurityGroupIDs: []string{ec2api.SecurityGroupID}, SubnetIDs: inPrivate.SubnetIDs,
			},
		},
		"type":            {params: texts{"InstanceType": "t3.large"}, caveat: "its type from t3.large to t3.micro"},
		"key":             {params: texts{"KeyName": ec2api.KeyName}, caveat: "its key pair from deployer to none"},
		"key yet to come": {settings: Settings{KeyName: "new"}, caveat: "its key pair from none to new"},
		"profile":         {params: texts{"IamInstanceProfile.Name": "worker"}, caveat: "its instance profile from worker to none"},
		"groups":          {params: texts{"SecurityGroupId.1": ec2api.SecurityGroupID}, caveat: "to the VPC's default group"},
		"market":          {settings: Settings{Spot: true}, caveat: "from On-Demand to Spot"},
		"IMDSv1":          {params: texts{"MetadataOptions.HttpTokens": "optional"}, caveat: "http_tokens from optional to required"},
		"subnet":          {params: texts{"SubnetId": privateSubnet}, caveat: "moves it to a default subnet"},
		"public address": {
			params:   texts{"NetworkInterface.1.SubnetId": privateSubnet, "NetworkInterface.1.AssociatePublicIpAddress": "true"},
			settings: inPrivate, caveat: "a rebuild has none",
		},
		"larger root":    {params: rootParams("VolumeSize", "100"), caveat: "from 100 to 8"},
		"kept root":      {params: rootParams("DeleteOnTermination", "false"), caveat: "leaves it for you to delete"},
		"encrypted root": {params: rootParams("Encrypted", "true"), caveat: "its root volume is encrypted"},
		"plain root":     {settings: Settings{RootVolume: RootVolume{Encrypted: true}}, caveat: "is not encrypted"},
	})
}

func TestAppraiseAgainstALaunchTemplate(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.AddTemplate("base", ec2api.Template{
			ImageID: ec2api.AMI("noble"), InstanceType: "t3.small", SecurityGroup: ec2api.SecurityGroupID,
		})
		like := ec2api.Foreign{Params: texts{"InstanceType": "t3.small", "SecurityGroupId.1": ec2api.SecurityGroupID}}
		spec := specOf(wants{}, templateNamed("base", ""))
		got := r.appraise(asWeb(spec, r.front.AddForeignWith(ec2api.Account, "z1", "noble", like), r.addForeign(like)))
		wantOnly(r.T, "caveats", got[0].Caveats, "")
		wantOnly(r.T, "caveats", got[1].Caveats, "a rebuild changes its image")
		wantOnly(r.T, "refusals", got[1].Refusals, "")
	})
}

// The simulator shows none of these.
func TestAppraiseWhatARebuildLacks(t *testing.T) {
	withIP := func(owner string) []types.InstanceNetworkInterface {
		return []types.InstanceNetworkInterface{{Association: &types.InstanceNetworkInterfaceAssociation{IpOwnerId: &owner}}}
	}
	for caveat, in := range map[string]types.Instance{
		"":                         {NetworkInterfaces: withIP("amazon")},
		"it has an Elastic IP":     {NetworkInterfaces: withIP(ec2api.Account)},
		"2 network interfaces":     {NetworkInterfaces: make([]types.InstanceNetworkInterface, 2)},
		"source/destination check": {SourceDestCheck: sdk.Bool(false)},
		"from dedicated":           {Placement: &types.Placement{Tenancy: types.TenancyDedicated}},
		"group from racks to none": {Placement: &types.Placement{GroupName: sdk.String("racks")}},
	} {
		a := &appraiser{in: &in, plan: &blueprint{}}
		a.compareNetwork()
		a.comparePlacement()
		wantOnly(t, "caveats", a.Caveats, caveat)
	}
}

func TestAppraiseOwnersAndLimits(t *testing.T) {
	persistent := texts{marketParam: "spot", "InstanceMarketOptions.SpotOptions.SpotInstanceType": "persistent"}
	spot := Settings{Spot: true}
	// With team=shop and the five marks, these make 50.
	crowded := texts{"aws:ec2launchtemplate:id": "lt-1"}
	for i := range 44 {
		crowded[fmt.Sprint("tag", i)] = ""
	}
	runAppraisals(t, map[string]appraisalCase{
		"Auto Scaling":  {tags: texts{"aws:autoscaling:groupName": "100%", "aws:ec2:fleet-id": "f"}, refusal: `Auto Scaling group "100%"`},
		"EMR":           {tags: texts{"aws:elasticmapreduce:job-flow-id": "j-1"}, refusal: "EMR cluster j-1"},
		"stack":         {tags: texts{"aws:cloudformation:stack-name": "shop"}, caveat: "CloudFormation stack shop"},
		"Juju":          {tags: texts{"juju-model-uuid": "1234"}, caveat: "Juju model 1234"},
		"one-time Spot": {params: texts{marketParam: "spot"}, settings: spot},
		"persistent":    {params: persistent, settings: spot, refusal: "its Spot request is persistent"},
		"cancelled":     {params: persistent, settings: spot, prepare: func(r *rig, id string) { r.front.CancelSpotRequest(id) }},
		"request not readable": {
			params: persistent, settings: spot, prepare: denying("DescribeSpotInstanceRequests"),
			caveat: "allow ec2:DescribeSpotInstanceRequests",
		},
		"termination protection":  {params: texts{"DisableApiTermination": "true"}, caveat: "it has disableApiTermination set"},
		"stop protection":         {params: texts{"DisableApiStop": "true"}, caveat: "it has disableApiStop set"},
		"protection not readable": {prepare: denying("DescribeInstanceAttribute"), caveat: "allow ec2:DescribeInstanceAttribute"},
		"just room": {
			tags: crowded, labels: cloud.Labels{"team": "web"},
			prepare: func(r *rig, id string) {
				r.adopt(asWeb(jammy(), id))
				r.calls()
			},
		},
		"no room": {tags: crowded, labels: cloud.Labels{"Name": "web"}, refusal: "it has 45 tags, the group's marks and labels add 7"},
	})
	simulate(t, func(r *rig) {
		managed := r.appraise(asWeb(jammy(), r.addForeign(ec2api.Foreign{Operator: "eks.amazonaws.com"})))[0]
		wantOnly(r.T, "refusals", managed.Refusals, "it is managed by eks.amazonaws.com")
	})
}

func TestAppraiseIDsAsPeopleTypeThem(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{Tags: texts{"Name": "shop*1"}})
		terminated := r.addForeign(ec2api.Foreign{Tags: texts{"Name": "shop*1"}})
		r.change(terminated, func(m *sim.Machine) { m.Phase = sim.Gone })
		for range 2 {
			r.addForeign(ec2api.Foreign{Tags: texts{"Name": "twin"}})
		}
		m := r.list(cloud.Query{IDs: []string{id}})[0]
		faults := texts{
			id:             "",
			terminated:     "it has been terminated",
			"shop*1":       "give its ID, " + id,
			m.Hostname:     "give its ID, " + id,
			m.PrivateIP:    "give its ID, " + id,
			"twin":         "several instances",
			id[:len(id)-1]: "the account has no instance",

			"arn:aws:ec2:us-east-1:1:instance/" + id: "give its ID, " + id,
			r.front.AddForeign("222", "z1", "jammy"): "the account has no instance",
		}
		for _, text := range []string{"", "i-*", "shop*", `\`, "a\x00b", "é", strings.Repeat("*", 200)} {
			faults[text] = "not the ID of an instance"
		}
		var typed []string
		for text := range faults {
			typed = append(typed, text)
		}
		for i, appraisal := range r.appraise(asWeb(jammy(), typed...)) {
			got := appraisal.Machine
			want := faults[typed[i]]
			isRight := got.ID == id && got.State == cloud.Running
			if want != "" {
				isRight = got.State == cloud.Gone && got.Fault != nil && strings.Contains(got.Fault.Error(), want)
			}
			if !isRight {
				r.Errorf("%q gave %+v, want the fault %q", typed[i], got, want)
			}
		}
	})
}

func TestAppraiseReadsInBulk(t *testing.T) {
	simulate(t, func(r *rig) {
		ids := make([]string, 250)
		for i := range ids {
			ids[i] = r.addForeign(ec2api.Foreign{})
		}
		r.front.Deny("DescribeInstanceAttribute")
		for _, appraisal := range r.appraise(asWeb(jammy(), ids...)) {
			wantOnly(r.T, "caveats", appraisal.Caveats, "protection could not be checked")
		}
		if calls := r.calls(); calls["DescribeInstances"] != 2 || calls["DescribeVolumes"] != 2 ||
			calls["DescribeImages"] != 2 || calls["DescribeInstanceAttribute"] > concurrency {
			r.Errorf("the calls were %v", calls)
		}
	})
}

func TestAppraiseTakesNoOutageForAbsence(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{})
		r.front.SetOutage("z1", true)
		_, err := r.driver.Appraise(r.Context(), asWeb(jammy(), id))
		wantError(r.T, err, cloud.Transient, "", "cannot read the instances")
	})
}
