package aws

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// architectures maps Debian's names to EC2's.
var architectures = map[string]types.ArchitectureType{
	"amd64": types.ArchitectureTypeX8664,
	"arm64": types.ArchitectureTypeArm64,
	"i386":  types.ArchitectureTypeI386,
}

// virtTypes maps the values of virt-type to an image's. Any image may serve
// cloud.VirtualMachine, which rules out bare-metal types.
var virtTypes = map[string]types.VirtualizationType{
	"hvm":                types.VirtualizationTypeHvm,
	"pv":                 types.VirtualizationTypeParavirtual,
	"paravirtual":        types.VirtualizationTypeParavirtual,
	cloud.VirtualMachine: "",
}

// hardware is the image and instance types that a spec asks for, with the launch
// template filling in what it leaves out.
type hardware struct {
	constraints.Value
	typeField cloud.Field // where InstanceType came from
	fallbacks []string
	zonesOnly bool
}

func hardwareOf(spec cloud.Spec, t template) hardware {
	h := hardware{
		Value:     spec.Constraints,
		typeField: cloud.Field(constraints.InstanceType),
		fallbacks: settingsOf(spec).FallbackInstanceTypes,
		zonesOnly: spec.ZonesOnly,
	}
	h.ImageID = cmp.Or(h.ImageID, sdk.ToString(t.data.ImageId))
	if h.InstanceType == "" && !h.sized() && t.data.InstanceType != "" {
		h.InstanceType = string(t.data.InstanceType)
		h.typeField = FieldLaunchTemplate
	}
	return h
}

func (h hardware) sized() bool { return h.Cores > 0 || h.MemMiB > 0 }

// untyped reports whether the spec only chooses zones and says nothing of the type.
// Something else then builds the machines, so our default type does not apply.
func (h hardware) untyped() bool { return h.zonesOnly && h.InstanceType == "" && !h.sized() }

func (h hardware) checkValues() error {
	if _, ok := architectures[h.Arch]; !ok && h.Arch != "" {
		return cloud.Invalidf(constraints.Arch, "EC2 has no %s machines; it has amd64, arm64 and i386", h.Arch)
	}
	if _, ok := virtTypes[h.VirtType]; !ok && h.VirtType != "" {
		return cloud.Invalidf(constraints.VirtType,
			"EC2 has no virt-type %q; it has hvm, paravirtual and %s", h.VirtType, cloud.VirtualMachine)
	}
	return nil
}

// typeNames returns the instance types to try, in order. It looks up no more
// than it must, since every refresh calls it.
func (d *Driver) typeNames(ctx context.Context, h hardware) ([]string, error) {
	first, err := d.firstType(ctx, h)
	if err != nil {
		return nil, err
	}
	names := []string{first}
	for _, name := range h.fallbacks {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// firstType returns the type that is named, else the smallest of the size asked for, else a default.
func (d *Driver) firstType(ctx context.Context, h hardware) (string, error) {
	if h.InstanceType != "" {
		return h.InstanceType, nil
	}
	arch := cmp.Or(architectures[h.Arch], types.ArchitectureTypeX8664)
	// An Ubuntu release comes in every architecture. Any other image has just one.
	_, isRelease := cloud.UbuntuRelease(h.ImageID)
	if h.Arch == "" && h.ImageID != "" && !isRelease {
		image, err := d.image(ctx, h.ImageID, "")
		if err != nil {
			return "", err
		}
		arch = types.ArchitectureType(image.Architecture)
	}
	switch {
	case h.sized():
		t, err := d.smallestType(ctx, size{arch, h.Cores, h.MemMiB})
		return t.name, err
	case arch == types.ArchitectureTypeArm64:
		return "t4g.micro", nil
	default:
		return "t3.micro", nil
	}
}

// resolveHardware returns the image and the types to try, once it has found
// that each type suits the image and the constraints.
func (d *Driver) resolveHardware(ctx context.Context, h hardware) (types.Image, []string, error) {
	if err := h.checkValues(); err != nil {
		return types.Image{}, nil, err
	}
	if h.ImageID == "" {
		return types.Image{}, nil, d.checkWithoutImage(ctx, h)
	}
	names, err := d.typeNames(ctx, h)
	if err != nil {
		return types.Image{}, nil, err
	}
	image, err := d.imageFor(ctx, h, names[0])
	if err != nil {
		return image, nil, err
	}
	field := h.typeField
	for _, name := range names {
		t, err := d.namedType(ctx, name, field)
		if err != nil {
			return image, nil, err
		}
		if reason := h.whyUnsuitable(t, image); reason != "" {
			return image, nil, cloud.Invalidf(field, "instance type %s %s; choose another", name, reason)
		}
		field = FieldFallbackInstanceTypes
	}
	return image, names, nil
}

// checkWithoutImage checks a spec that has no image, which only one that chooses zones may lack.
func (d *Driver) checkWithoutImage(ctx context.Context, h hardware) error {
	if !h.zonesOnly {
		return cloud.Invalidf(constraints.ImageID,
			"EC2 needs an image; set image to an Ubuntu release such as noble, an image name or an AMI ID, "+
				"or use a launch template that gives one")
	}
	if h.untyped() {
		return nil
	}
	name, err := d.firstType(ctx, h)
	if err != nil {
		return err
	}
	t, err := d.namedType(ctx, name, h.typeField)
	if err == nil && h.Arch != "" && !slices.Contains(t.arches, architectures[h.Arch]) {
		return cloud.Invalidf(h.typeField, "instance type %s is not arch=%s; change one of them", name, h.Arch)
	}
	return err
}

// imageFor takes an Ubuntu release in the type's architecture, unless arch says otherwise.
func (d *Driver) imageFor(ctx context.Context, h hardware, typeName string) (types.Image, error) {
	t, err := d.namedType(ctx, typeName, h.typeField)
	if err != nil {
		return types.Image{}, err
	}
	arch := "amd64"
	if slices.Contains(t.arches, types.ArchitectureTypeArm64) {
		arch = "arm64"
	}
	image, err := d.image(ctx, h.ImageID, cmp.Or(h.Arch, arch))
	if err != nil {
		return image, err
	}
	virt := virtTypes[h.VirtType]
	switch {
	case h.Arch != "" && string(architectures[h.Arch]) != string(image.Architecture):
		return image, cloud.Invalidf(constraints.Arch,
			"image %s is built for %s, not arch=%s; change one of them", h.ImageID, image.Architecture, h.Arch)
	case virt != "" && virt != image.VirtualizationType:
		return image, cloud.Invalidf(constraints.VirtType,
			"image %s is %s, not virt-type=%s; change one of them", h.ImageID, image.VirtualizationType, h.VirtType)
	}
	return image, nil
}

// whyUnsuitable says why the type does not suit the image and the constraints. It is empty if it does.
func (h hardware) whyUnsuitable(t instanceType, image types.Image) string {
	switch {
	case !slices.Contains(t.virtTypes, image.VirtualizationType):
		return "does not run " + string(image.VirtualizationType) + " images"
	case t.metal && h.VirtType == cloud.VirtualMachine:
		return "is bare metal, not a virtual machine"
	}
	return t.whyNot(size{types.ArchitectureType(image.Architecture), h.Cores, h.MemMiB})
}
