package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// A thirteenth instance, which has a data disk, moves into a group of its own beside the example's. It
// shares this test because each command that starts the AWS provider takes many seconds.
func TestMotoAdoptsTwelveInstancesAsTheGuideSays(t *testing.T) {
	r := newMoveRig(t)
	r.Write("db.tf", dbAsInstance)
	r.follow("before/main.tf")
	r.run("apply", "-auto-approve", "-parallelism=13").WantExit(0)
	original := r.running()
	equal(t, "the number of instances", len(original), 13)
	dbID, disk := r.onlyDataDisk()
	equal(t, "whether the disk goes with its instance", *disk.DeleteOnTermination, true)
	r.log.take()

	r.runScript("list-instances.sh")
	r.Write("db.tf", dbRemoved+fmt.Sprintf(dbAsGroup, fmt.Sprintf("{ db-0 = %q }", dbID), *disk.VolumeId))
	r.follow("main.tf")
	adopted := r.converge(12)
	equal(t, "the groups' machines", r.machinesOfBoth(), original)
	equal(t, "the spread", adopted.Spread(adoptionZones...), "4/4/4")
	equal(t, "the zone of the second instance's key", adopted.Machines["web-1"].Zone, adoptionZones[1])
	equal(t, "the adopted volume", r.MustGroup("db").Machines["db-0"].Volumes["data"], *disk.VolumeId)
	r.WantEmptyPlan()

	must(t, os.Remove(filepath.Join(r.Dir, "adopt.auto.tfvars")))
	r.Write("db.tf", fmt.Sprintf(dbAsGroup, "null", *disk.VolumeId))
	r.dropAWSProvider()
	equal(t, "the keys that removing adopt changed", r.converge(12).Changed(adopted), nil)

	r.run("state", "rm", address).WantExit(0)
	r.run("import", address, "web").WantExit(0)
	equal(t, "the keys that the import changed", r.converge(12).Changed(adopted), nil)
	equal(t, "the instances", r.running(), original)
	equal(t, "what was done to them", r.log.take(), []string{"CreateTags", "ModifyInstanceAttribute"})

	r.useImage(laterImage)
	rolled := r.converge(12)
	equal(t, "the number of keys that the roll changed", len(rolled.Changed(adopted)), 12)
	equal(t, "the instances after the roll", r.running(), r.machinesOfBoth())
	equal(t, "the spread after the roll", rolled.Spread(adoptionZones...), "4/4/4")
	holder, kept := r.onlyDataDisk()
	equal(t, "whether the disk has a new instance", holder != dbID, true)
	equal(t, "the disk after the roll", *kept.VolumeId, *disk.VolumeId)

	r.run("destroy", "-auto-approve").WantExit(0)
	held, err := r.aws.holdings(t.Context())
	must(t, err)
	equal(t, "what the account holds", held, []string{*disk.VolumeId})
}

const dbAsInstance = `
resource "aws_instance" "db" {
  ami           = var.ami
  instance_type = "t3.micro"
  subnet_id     = var.subnet_ids[0]

  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = 10
  }
}
`

const dbRemoved = `
removed {
  from = aws_instance.db
  lifecycle { destroy = false }
}
`

const dbAsGroup = `
resource "zoned_machine_group" "db" {
  name  = "db"
  size  = 1
  image = var.ami
  adopt = %s

  data_volume {
    name     = "data"
    size     = 10
    device   = "/dev/sdf"
    existing = { db-0 = %q }
  }

  rolling_update {}
}
`

func (r *moveRig) machinesOfBoth() []string {
	r.t.Helper()
	ids := slices.Concat(r.MustGroup("web").IDs(), r.MustGroup("db").IDs())
	slices.Sort(ids)
	return ids
}

// onlyDataDisk returns the account's one disk at /dev/sdf, and its instance.
func (r *moveRig) onlyDataDisk() (holder string, disk *types.EbsInstanceBlockDevice) {
	r.t.Helper()
	instances, err := r.aws.instances(r.t.Context(), nil)
	must(r.t, err)
	var holders []string
	for _, in := range instances {
		for _, mapping := range in.BlockDeviceMappings {
			if aws.ToString(mapping.DeviceName) == "/dev/sdf" {
				holders = append(holders, *in.InstanceId)
				disk = mapping.Ebs
			}
		}
	}
	equal(r.t, "the number of data disks", len(holders), 1)
	return holders[0], disk
}

// dropAWSProvider tidies the example as the guide's last step does.
func (r *moveRig) dropAWSProvider() {
	r.t.Helper()
	config := exampleText(r.t, adoptionExample, "main.tf")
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
