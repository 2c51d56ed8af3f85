package aws

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// checkConstraints refuses an instance for each constraint that it provably breaks.
func (a *appraiser) checkConstraints() {
	asked := a.plan.spec.Constraints
	a.checkImage(asked.ImageID)
	a.checkType(asked.InstanceType)
	a.checkSize(asked)
	a.checkPlatform(asked)
	a.checkRootDisk(asked)
	a.checkRole(asked.InstanceRole)
	a.checkPublicIP(asked.AllocatePublicIP)
}

const imageAdvice = "set image to what it runs, and change that once it is adopted"

func (a *appraiser) checkImage(asked string) {
	id := a.Machine.ImageID
	image, isKnown := a.known.images.byID[id]
	name := sdk.ToString(image.Name)
	release, isRelease := cloud.UbuntuRelease(asked)
	switch {
	case asked == "", asked == id, asked == name, id == sdk.ToString(a.plan.image.ImageId):
	case amiPattern.MatchString(asked):
		a.Refusef("it was built from %s, and image is %s; %s", id, asked, imageAdvice)
	case !isKnown:
		a.Warnf("its image, %s, has been deleted or is no longer shared, so it may not be %s", id, asked)
	case isRelease:
		a.checkRelease(image, release)
	default:
		a.Refusef("it was built from %s (%s), and image is %q; %s", id, name, asked, imageAdvice)
	}
}

func (a *appraiser) checkRelease(image types.Image, asked cloud.Release) {
	id := a.Machine.ImageID
	name := sdk.ToString(image.Name)
	text := strings.ToLower(name + " " + sdk.ToString(image.Description))
	named := releasesIn(text)
	mentionsUbuntu := strings.Contains(text, "ubuntu")
	// A private image can be called anything, but Amazon's say what they are.
	isFromAmazon := sdk.ToString(image.ImageOwnerAlias) == "amazon"
	isOtherSystem := image.Platform != "" || (isFromAmazon && !mentionsUbuntu)
	switch {
	case slices.Contains(named, asked):
	case isOtherSystem, mentionsUbuntu && len(named) > 0:
		a.Refusef("it was built from %s (%s), which is not Ubuntu %s; %s", id, name, asked.Series, imageAdvice)
	default:
		a.Warnf("its image, %s (%s), does not say whether it is Ubuntu %s, and a rebuild uses Canonical's",
			id, name, asked.Series)
	}
}

var releaseWords = regexp.MustCompile(`[a-z]+|\d+(\.\d+)?`)

// releasesIn returns the Ubuntu releases that a text in lower case names, by series or by version.
func releasesIn(text string) (named []cloud.Release) {
	for _, word := range releaseWords.FindAllString(text, -1) {
		for _, spelling := range []string{word, "ubuntu@" + word} {
			if release, ok := cloud.UbuntuRelease(spelling); ok {
				named = append(named, release)
			}
		}
	}
	return named
}

func (a *appraiser) checkType(asked string) {
	has := a.Machine.InstanceType
	isFallback := slices.Contains(settingsOf(a.plan.spec).FallbackInstanceTypes, has)
	if asked != "" && has != asked && !isFallback {
		a.Refusef("its type is %s, and the constraints have instance-type=%s; change that, "+
			"or list %[1]s in aws.fallback_instance_types", has, asked)
	}
}

func (a *appraiser) checkSize(asked constraints.Value) {
	mustBeVirtual := asked.VirtType == cloud.VirtualMachine
	if asked.Cores == 0 && asked.MemMiB == 0 && !mustBeVirtual {
		return
	}
	t, isKnown := a.known.types.byID[a.Machine.InstanceType]
	if !isKnown {
		a.Warnf("EC2 does not describe its type, %s, so its size could not be checked", a.Machine.InstanceType)
		return
	}
	vcpus := t.vcpus
	// A launch can turn some of the type's off.
	if cpu := a.in.CpuOptions; cpu != nil {
		vcpus = cmp.Or(int64(sdk.ToInt32(cpu.CoreCount))*int64(sdk.ToInt32(cpu.ThreadsPerCore)), vcpus)
	}
	if vcpus < asked.Cores {
		a.Refusef("it has %d vCPUs, and the constraints have cores=%d; lower that", vcpus, asked.Cores)
	}
	if t.memMiB < asked.MemMiB {
		unit := constraints.UnitFor(asked.MemMiB)
		a.Refusef("it has %s of memory, and the constraints have mem=%s; lower that",
			unit.Format(t.memMiB), unit.Format(asked.MemMiB))
	}
	if t.metal && mustBeVirtual {
		a.Refusef("it is bare metal, and the constraints have virt-type=%s; remove that", asked.VirtType)
	}
}

func (a *appraiser) checkPlatform(asked constraints.Value) {
	arch := a.in.Architecture
	rebuiltArch := a.plan.image.Architecture
	switch {
	case asked.Arch != "" && string(architectures[asked.Arch]) != string(arch):
		a.Refusef("its architecture is %s, and the constraints have arch=%s; change that", arch, asked.Arch)
	case rebuiltArch != "" && rebuiltArch != arch:
		a.warnDiffers("its architecture", string(arch), string(rebuiltArch), "arch in constraints")
	}
	if virt := virtTypes[asked.VirtType]; virt != "" && virt != a.in.VirtualizationType {
		a.Refusef("it is %s, and the constraints have virt-type=%s; change that", a.in.VirtualizationType, asked.VirtType)
	}
}

func (a *appraiser) checkRootDisk(asked constraints.Value) {
	id := rootVolumeID(a.in)
	root, isKnown := a.known.rootVolumes.byID[id]
	kind, _ := volumeTypeOf(asked.RootDiskSource)
	switch {
	case id == "" && asked.RootDiskSource != "":
		a.Refusef("it has no EBS root volume, and root-disk-source or aws.root_volume.type is %s; remove that",
			asked.RootDiskSource)
	case !isKnown && a.known.rootVolumes.isDenied:
		a.warnDenied("its root volume", "DescribeVolumes")
	case !isKnown:
		a.Warnf("EC2 shows no root volume for it, so that could not be checked")
	}
	if !isKnown {
		return
	}
	if sizeMiB := int64(sdk.ToInt32(root.Size)) << 10; sizeMiB < asked.RootDiskMiB {
		a.Refusef("its root volume has %s, and root-disk or aws.root_volume.size asks for %s; lower that, or grow the volume",
			constraints.FormatSize(sizeMiB), constraints.FormatSize(asked.RootDiskMiB))
	}
	if kind != "" && kind != root.VolumeType {
		a.Refusef("its root volume is %s, and root-disk-source or aws.root_volume.type is %s; change that, or the volume",
			root.VolumeType, kind)
	}
}

func (a *appraiser) checkRole(asked string) {
	var has string
	if profile := a.in.IamInstanceProfile; profile != nil {
		has = profileName(sdk.ToString(profile.Arn))
	}
	var inTemplate string
	if profile := a.plan.template.data.IamInstanceProfile; profile != nil {
		inTemplate = profileName(cmp.Or(sdk.ToString(profile.Arn), sdk.ToString(profile.Name)))
	}
	switch {
	case strings.EqualFold(has, cmp.Or(profileName(asked), inTemplate)):
	case asked != "":
		a.Refusef("its instance profile is %s, and instance-role or aws.instance_profile is %s; "+
			"change that, or give the instance that profile", cmp.Or(has, "none"), asked)
	default:
		a.warnDiffers("its instance profile", has, inTemplate, "aws.instance_profile")
	}
}

// profileName takes a name or an ARN. Names are unique in an account, whatever their case and path.
func profileName(profile string) string {
	_, name := path.Split(profile)
	return name
}

func (a *appraiser) checkPublicIP(asked constraints.Switch) {
	hasOne := a.Machine.PublicIP != ""
	switch {
	case asked == constraints.Unsaid:
	case asked == constraints.No && hasOne:
		a.Refusef("it has a public address, and the constraints have allocate-public-ip=false; remove that")
	case !hasOne && a.Machine.State != cloud.Running:
		a.Warnf("it is not running, so whether it gets a public address could not be checked")
	case asked == constraints.Yes && !hasOne:
		a.Refusef("it has no public address, and the constraints have allocate-public-ip=true; remove that")
	}
}
