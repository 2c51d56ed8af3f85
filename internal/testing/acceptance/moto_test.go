package acceptance

import (
	"fmt"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func newMotoRig(t *testing.T) (*rig, awsWitness) {
	t.Helper()
	needLocal(t, onAWS)
	r := newRig(t)
	return r, r.witness.(awsWitness)
}

// onlyInstance returns the instance of a group of one, and its one volume.
func onlyInstance(r *rig) (types.Instance, types.Volume) {
	r.t.Helper()
	w := r.witness.(awsWitness)
	instances, err := w.instances(r.t.Context(), filter("tag:zoned:group", r.name))
	must(r.t, err)
	equal(r.t, "the number of instances", len(instances), 1)
	out, err := w.DescribeVolumes(r.t.Context(),
		&ec2.DescribeVolumesInput{Filters: filter("attachment.instance-id", *instances[0].InstanceId)})
	must(r.t, err)
	equal(r.t, "the number of volumes", len(out.Volumes), 1)
	return instances[0], out.Volumes[0]
}

// Unlike EC2, moto would launch there if asked.
func TestMotoZoneWithoutTheTypeGetsNothing(t *testing.T) {
	r, _ := newMotoRig(t)
	r.constraints = "instance-type=t3.micro"
	g := r.declare("size = 10").converge(10)
	equal(t, "the spread", g.Spread("us-east-1a", "us-east-1b", "us-east-1c", "us-east-1d", "us-east-1e", "us-east-1f"),
		"2/2/2/2/0/2")
	r.destroy()
}

func TestMotoSubnetsLimitTheZones(t *testing.T) {
	r, w := newMotoRig(t)
	vpc, err := w.CreateVpc(t.Context(), &ec2.CreateVpcInput{CidrBlock: aws.String("10.9.0.0/16")})
	must(t, err)
	subnets := map[string]string{}
	for i, zone := range []string{"us-east-1b", "us-east-1d"} {
		out, err := w.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{
			VpcId: vpc.Vpc.VpcId, AvailabilityZone: &zone, CidrBlock: aws.String(fmt.Sprintf("10.9.%d.0/24", i)),
		})
		must(t, err)
		subnets[zone] = *out.Subnet.SubnetId
	}

	r.cloudArguments = "subnet_ids = " + hclList(subnets["us-east-1b"], subnets["us-east-1d"])
	equal(t, "the spread", r.declare("size = 4").converge(4).Spread("us-east-1b", "us-east-1d"), "2/2")
	instances, err := w.instances(t.Context(), filter("tag:zoned:group", r.name))
	must(t, err)
	for _, in := range instances {
		equal(t, "the subnet of "+*in.InstanceId, aws.ToString(in.SubnetId), subnets[*in.Placement.AvailabilityZone])
	}
	r.destroy()
}

func TestMotoSpot(t *testing.T) {
	r, _ := newMotoRig(t)
	r.cloudArguments = "spot = true"
	r.declare("size = 1").converge(1)
	in, _ := onlyInstance(r)
	equal(t, "the lifecycle", in.InstanceLifecycle, types.InstanceLifecycleTypeSpot)
	r.destroy()
}

func TestMotoLaunchTemplateSuppliesWhatTheGroupLeavesOut(t *testing.T) {
	r, w := newMotoRig(t)
	_, err := w.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &r.name,
		LaunchTemplateData: &types.RequestLaunchTemplateData{InstanceType: types.InstanceTypeM5Large},
	})
	must(t, err)

	r.constraints = ""
	r.cloudArguments = fmt.Sprintf("launch_template { name = %q }", r.name)
	r.declare("size = 1").converge(1)
	in, _ := onlyInstance(r)
	equal(t, "the type", in.InstanceType, types.InstanceTypeM5Large)
	r.WantEmptyPlan()
	r.destroy()
}

func TestMotoRootVolumeHasItsSettingsAndTheLabels(t *testing.T) {
	r, _ := newMotoRig(t)
	r.cloudArguments = "root_volume {\nsize = 30\ntype = \"gp3\"\nencrypted = true\n}"
	r.declare("size = 1", `labels = { team = "a", old = "1" }`).converge(1)
	_, volume := onlyInstance(r)
	equal(t, "the size", aws.ToInt32(volume.Size), 30)
	equal(t, "the type", volume.VolumeType, types.VolumeTypeGp3)
	equal(t, "encrypted", aws.ToBool(volume.Encrypted), true)
	equal(t, "the volume's label", tagMap(volume.Tags)["old"], "1")

	r.declare("size = 1", `labels = { team = "b" }`).converge(1)
	_, relabelled := onlyInstance(r)
	tags := tagMap(relabelled.Tags)
	equal(t, "the volume and its labels", []string{*relabelled.VolumeId, tags["team"], tags["old"]},
		[]string{*volume.VolumeId, "b", ""})
	r.destroy()
}

func TestMotoIMDSv2IsRequiredUnlessWaived(t *testing.T) {
	needLocal(t, onAWS)
	for want, block := range map[types.HttpTokensState]string{
		"required": "", "optional": `metadata_options { http_tokens = "optional" }`,
	} {
		t.Run(string(want), func(t *testing.T) {
			r := newRig(t)
			r.cloudArguments = block
			r.declare("size = 1").converge(1)
			in, _ := onlyInstance(r)
			equal(t, "the tokens", in.MetadataOptions.HttpTokens, want)
			r.destroy()
		})
	}
}

func TestMotoAssumedRoleBuildsInItsOwnAccount(t *testing.T) {
	const role = "arn:aws:iam::210987654321:role/builder"
	r, home := newMotoRig(t)
	cfg, err := config.LoadDefaultConfig(t.Context())
	must(t, err)
	r.witness = newAWSWitness(t,
		config.WithCredentialsProvider(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role)))

	login := fmt.Sprintf("assume_role { role_arn = %q }", role)
	r.login = login
	g := r.declare("size = 2").converge(2)
	wantEmptyIfLocal(t, home)

	// Without the role every machine looks deleted, and none may be built again.
	r.login = ""
	r.declare("size = 2").apply().WantExit(1).Want("210987654321")
	wantEmptyIfLocal(t, home)
	equal(t, "the machines", r.accounted().IDs(), g.IDs())

	r.login = login
	r.declare("size = 2").destroy()
}

func TestMotoExample(t *testing.T) {
	needLocal(t, onAWS)
	r := newExample(t, `image = "xenial"`) // moto has no later release.
	equal(t, "the spread", r.converge(3).Spread(), "1/1/1")
	r.WantEmptyPlan()
	r.destroy()
}

// passToMoto is for a test that comes between the provider and moto.
func passToMoto(t *testing.T) *httputil.ReverseProxy {
	t.Helper()
	moto, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(t, err)
	return httputil.NewSingleHostReverseProxy(moto)
}
