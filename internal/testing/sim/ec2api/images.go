package ec2api

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	canonical = "099720109477"
	amazon    = "137112412989"
	stranger  = "666666666666"

	rootDevice   = "/dev/sda1"
	imageSizeGiB = 8

	uefiImage  = "uefi-only"
	noENAImage = "without-ena"
	noT3Image  = "not-for-t3"
)

type image struct {
	id         string
	label      string // what AMI takes and sim.Machine.Image holds
	name       string // what EC2 calls it
	owner      string
	arch       string
	created    string
	keepsDisks bool // its root volume outlives an instance, unless the launch says otherwise
}

var images = func() []image {
	const jammy, noble = "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-", "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"
	all := []image{
		{"", "jammy", jammy + "amd64-server-20250601", canonical, x86, "2025-06-01", false},
		{"", "jammy-old", jammy + "amd64-server-20230101", canonical, x86, "2023-01-01", false},
		{"", "jammy-arm64", jammy + "arm64-server-20250602", canonical, arm, "2025-06-02", false},
		{"", "noble", noble + "amd64-server-20250601", canonical, x86, "2025-06-01", false},
		{"", "noble-arm64", noble + "arm64-server-20250602", canonical, arm, "2025-06-02", false},
		{"", "al2023", "al2023", amazon, x86, "2025-05-01", false},
		{"", sim.BrokenImage, sim.BrokenImage, amazon, x86, "2025-01-01", false},
		{"", "golden", "golden", Account, x86, "2025-02-01", true},
		{"", uefiImage, uefiImage, amazon, x86, "2025-03-01", false},
		{"", noENAImage, noENAImage, amazon, x86, "2015-03-01", false},
		{"", noT3Image, noT3Image, amazon, x86, "2025-03-01", false},
		{"", "false-jammy", jammy + "amd64-server-20991231", stranger, x86, "2099-12-31", false},
		{"", "false-golden", "golden", stranger, x86, "2099-12-31", false},
	}
	for i := range all {
		all[i].id = AMI(all[i].label)
	}
	return all
}()

// AMI returns the ID of an image, whose instances have that name as their Image:
//
//   - "jammy" and "noble" are Canonical's newest, beside "jammy-arm64",
//     "noble-arm64" and "jammy-old";
//   - "al2023" and sim.BrokenImage are Amazon's, and are found by those names;
//   - so are "uefi-only", which boots only on Nitro, and "without-ena", which boots only on Xen;
//   - so is "not-for-t3", whose owner has ruled out the t3 and t3a families;
//   - "golden" is private to Account, and keeps its root volume by default;
//   - "false-jammy" and "false-golden" are a stranger's newer look-alikes.
func AMI(name string) string { return resourceID("ami", name) }

// Deregister deletes an image, named as for AMI. Its instances go on running.
func (s *Server) Deregister(name string) { s.do(func(*sim.World) { s.deregistered[AMI(name)] = true }) }

func (c *call) visibleImages() []image {
	return slices.DeleteFunc(slices.Clone(images), func(im image) bool {
		return c.deregistered[im.id] || (im.owner == Account && c.account != Account)
	})
}

func (c *call) findImage(id string) (image, *apiError) {
	im, ok := find(c.visibleImages(), func(im image) bool { return im.id == id })
	if !ok {
		return im, refuse("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
	}
	return im, nil
}

var imageFields = fields[image]{
	"image-id":     func(im image, _ string) []string { return one(im.id) },
	"name":         func(im image, _ string) []string { return one(im.name) },
	"architecture": func(im image, _ string) []string { return one(im.arch) },
	"state":        func(image, string) []string { return one("available") },
}

func (c *call) describeImages() *apiError {
	ids := c.list("ImageId")
	owners := c.list("Owner")
	for _, id := range ids {
		if _, err := c.findImage(id); err != nil {
			return err
		}
	}
	aliases := map[string]string{c.account: "self", amazon: "amazon"}
	selected := slices.DeleteFunc(c.visibleImages(), func(im image) bool {
		isNamed := ids == nil || slices.Contains(ids, im.id)
		isOwned := owners == nil || slices.Contains(owners, im.owner) || slices.Contains(owners, aliases[im.owner])
		return !isNamed || !isOwned
	})
	selected, err := filteredPage(c, selected, 1000, imageFields)
	if err != nil {
		return err
	}
	writeItems(c.out, "imagesSet", selected, c.writeImage)
	return nil
}

func (c *call) writeImage(im image) {
	c.out.text("imageId", im.id)
	c.out.text("name", im.name)
	c.out.text("imageState", "available")
	c.out.text("imageOwnerId", im.owner)
	if im.owner == amazon || im.owner == canonical {
		c.out.text("imageOwnerAlias", "amazon")
	}
	c.out.flag("isPublic", im.owner != Account)
	c.out.text("architecture", im.arch)
	c.out.text("creationDate", im.created+"T00:00:00.000Z")
	c.out.text("virtualizationType", "hvm")
	if im.label != noENAImage {
		c.out.flag("enaSupport", true)
	}
	if im.label == uefiImage {
		c.out.text("bootMode", "uefi")
	}
	if im.label == noT3Image {
		c.out.in("instanceTypeSpecification", func() {
			writeItems(c.out, "unsupportedInstanceTypeSet", one("t3*"), func(name string) { c.out.text("instanceType", name) })
		})
	}
	c.out.text("rootDeviceType", "ebs")
	c.out.text("rootDeviceName", rootDevice)
	writeItems(c.out, "blockDeviceMapping", one(rootDevice), func(device string) {
		c.out.text("deviceName", device)
		c.out.in("ebs", func() {
			c.out.number("volumeSize", imageSizeGiB)
			c.out.text("volumeType", "gp2")
			c.out.flag("deleteOnTermination", !im.keepsDisks)
		})
	})
}
