package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestMotoAdoptsTwelveInstancesAsTheGuideSays(t *testing.T) {
	r := newMoveRig(t)
	r.follow("before/main.tf")
	r.run("apply", "-auto-approve", "-parallelism=12").WantExit(0)
	original := r.running()
	equal(t, "the number of instances", len(original), 12)
	r.log.take()

	r.runScript("list-instances.sh")
	r.follow("main.tf")
	adopted := r.converge(12)
	equal(t, "the group's machines", adopted.IDs(), original)
	equal(t, "the spread", adopted.Spread(adoptionZones...), "4/4/4")
	equal(t, "the zone of the second instance's key", adopted.Machines["web-1"].Zone, adoptionZones[1])
	r.WantEmptyPlan()

	must(t, os.Remove(filepath.Join(r.Dir, "adopt.auto.tfvars")))
	r.dropAWSProvider()
	equal(t, "the keys that removing adopt changed", r.converge(12).Changed(adopted), nil)
	r.loseState()
	r.run("import", address, "web").WantExit(0)
	equal(t, "the keys that the import changed", r.converge(12).Changed(adopted), nil)
	r.WantEmptyPlan()
	equal(t, "the instances", r.running(), original)
	equal(t, "what was done to them", r.log.take(), []string{"CreateTags"})

	r.useImage(laterImage)
	rolled := r.converge(12)
	equal(t, "the number of keys that the roll changed", len(rolled.Changed(adopted)), 12)
	equal(t, "the instances after the roll", r.running(), rolled.IDs())
	equal(t, "the spread after the roll", rolled.Spread(adoptionZones...), "4/4/4")
	r.destroy()
}

// dropAWSProvider tidies the example as the guide's last step does.
func (r *moveRig) dropAWSProvider() {
	r.t.Helper()
	config := r.exampleText("main.tf")
	for _, part := range []string{
		`aws   = { source = "hashicorp/aws" }`,
		"removed {\n  from = aws_instance.web\n  lifecycle { destroy = false }\n}",
	} {
		if !strings.Contains(config, part) {
			r.t.Fatalf("the example has no %s", part)
		}
		config = strings.Replace(config, part, "", 1)
	}
	r.initWith(config)
}

func TestMotoAdoptedAndLaunchedInstancesLeaveAsTheGuideSays(t *testing.T) {
	r := newMoveRig(t)
	// The second of one call, made by hand, has the launch index 1.
	out, err := r.aws.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: &target.image, InstanceType: types.InstanceTypeT3Micro, SubnetId: &r.subnets[0],
		MinCount: aws.Int32(2), MaxCount: aws.Int32(2),
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeInstance, Tags: []types.Tag{{Key: aws.String("team"), Value: aws.String("shop")}}},
		},
	})
	must(t, err)
	adopt := fmt.Sprintf("adopt = { web-0 = %q, web-1 = %q }", *out.Instances[1].InstanceId, *out.Instances[0].InstanceId)
	machines := r.declare("size = 3", adopt, `user_data = "#cloud-config"`).converge(3).IDs()
	equal(t, "the instances", r.running(), machines)
	equal(t, "the tag that one came with", r.machines()[*out.Instances[0].InstanceId].labels["team"], "shop")
	r.log.take()

	r.runScript("leaving/list-machines.sh")
	r.follow("leaving/main.tf")
	r.apply().WantExit(0).Want("3 imported, 0 added, 3 changed, 0 destroyed")
	equal(t, "the instances after leaving", r.running(), machines)
	equal(t, "what was done to them", r.log.take(), []string{"CreateTags", "DeleteTags"})
	instances, err := r.aws.instances(t.Context(), nil)
	must(t, err)
	for _, in := range instances {
		equal(t, "the tags of "+*in.InstanceId, tagMap(in.Tags), map[string]string{"role": "web"})
	}
}

const instanceWithDisk = `
terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}

resource "aws_instance" "web" {
  ami           = %q
  instance_type = "t3.micro"
  subnet_id     = %q

  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = 10
  }
}
`

func TestMotoAdoptedDiskSurvivesARoll(t *testing.T) {
	r := newMoveRig(t)
	r.initWith(fmt.Sprintf(instanceWithDisk, target.image, r.subnets[0]))
	r.apply().WantExit(0)
	id := r.running()[0]
	disk := r.diskAt(id, "/dev/sdf")
	equal(t, "whether the disk goes with the instance", *disk.DeleteOnTermination, true)
	r.log.take()

	// A removed block would only start the AWS provider again.
	r.loseState()
	lines := []string{"size = 1", "rolling_update {}", fmt.Sprintf(`data_volume {
    name     = "data"
    size     = 10
    device   = "/dev/sdf"
    existing = { web-0 = %q }
  }`, *disk.VolumeId)}
	r.declare(append(lines, fmt.Sprintf("adopt = { web-0 = %q }", id))...).run("init").WantExit(0)
	adopted := r.converge(1).Machines["web-0"]
	equal(t, "the machine and its volume", []string{adopted.ID, adopted.Volumes["data"]}, []string{id, *disk.VolumeId})
	equal(t, "what was done to them", r.log.take(), []string{"CreateTags", "ModifyInstanceAttribute"})

	r.image = laterImage
	successor := r.declare(lines...).converge(1).Machines["web-0"]
	equal(t, "whether the roll replaced it", successor.ID != id, true)
	equal(t, "the successor's disk", *r.diskAt(successor.ID, "/dev/sdf").VolumeId, *disk.VolumeId)

	r.run("destroy", "-auto-approve").WantExit(0)
	held, err := r.aws.holdings(t.Context())
	must(t, err)
	equal(t, "what the account holds", held, []string{*disk.VolumeId})
}

func (r *moveRig) diskAt(id, device string) *types.EbsInstanceBlockDevice {
	r.t.Helper()
	instances, err := r.aws.instances(r.t.Context(), filter("instance-id", id))
	must(r.t, err)
	for _, mapping := range instances[0].BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) == device {
			return mapping.Ebs
		}
	}
	r.t.Fatalf("%s has no disk at %s", id, device)
	return nil
}
