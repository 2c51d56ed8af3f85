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
	spot      bool
	zonesOnly bool
}

func hardwareOf(spec cloud.Spec, t template) hardware {
	h := hardware{
		Value:     spec.Constraints,
		typeField: cloud.Field(constraints.InstanceType),
		fallbacks: settingsOf(spec).FallbackInstanceTypes,
		spot:      settingsOf(spec).Spot || t.isSpot(),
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

// resolveHardware returns the image and the types that may serve, once it has found
// that those suit the image and the constraints.
func (d *Driver) resolveHardware(ctx context.Context, h hardware) (types.Image, menu, error) {
	if err := h.checkValues(); err != nil {
		return types.Image{}, menu{}, err
	}
	if h.ImageID == "" {
		return types.Image{}, menu{}, d.checkWithoutImage(ctx, h)
	}
	m, err := d.menuFor(ctx, h)
	if err != nil {
		return types.Image{}, m, err
	}
	image, err := d.imageFor(ctx, h)
	if err != nil {
		return image, m, err
	}
	return image, m, d.checkMenu(ctx, h, m, image)
}

func (d *Driver) checkMenu(ctx context.Context, h hardware, m menu, image types.Image) error {
	field := h.typeField
	if m.origin == sized {
		if err := d.checkNeeds(ctx, m.needs); err != nil {
			return err
		}
		field = FieldFallbackInstanceTypes
	}
	for _, name := range m.listed {
		t, err := d.namedType(ctx, name, field)
		if err != nil {
			return err
		}
		if reason := h.whyUnsuitable(t, image); reason != "" {
			return cloud.Invalidf(field, "instance type %s %s; choose another", name, reason)
		}
		field = FieldFallbackInstanceTypes
	}
	return nil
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
	if h.InstanceType == "" {
		n, err := d.needsOf(ctx, h)
		if err != nil {
			return err
		}
		return d.checkNeeds(ctx, n)
	}
	t, err := d.namedType(ctx, h.InstanceType, h.typeField)
	if err == nil && h.Arch != "" && !slices.Contains(t.arches, architectures[h.Arch]) {
		return cloud.Invalidf(h.typeField, "instance type %s is not arch=%s; change one of them", t.name, h.Arch)
	}
	return err
}

// findImage takes an Ubuntu release in the named type's architecture, unless arch says otherwise.
// Any other image is looked up beside the type.
func (d *Driver) findImage(ctx context.Context, h hardware) (image types.Image, err error) {
	arch := "amd64"
	findType := func() error {
		if h.InstanceType == "" {
			return nil
		}
		t, err := d.namedType(ctx, h.InstanceType, h.typeField)
		if slices.Contains(t.arches, types.ArchitectureTypeArm64) {
			arch = "arm64"
		}
		return err
	}
	if _, isRelease := cloud.UbuntuRelease(h.ImageID); !isRelease {
		err := together(findType, func() (err error) {
			image, err = d.image(ctx, h.ImageID, "")
			return err
		})
		return image, err
	}
	if err := findType(); err != nil {
		return image, err
	}
	return d.image(ctx, h.ImageID, cmp.Or(h.Arch, arch))
}

// imageFor returns the image, once it has found that it suits the constraints.
func (d *Driver) imageFor(ctx context.Context, h hardware) (types.Image, error) {
	image, err := d.findImage(ctx, h)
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
