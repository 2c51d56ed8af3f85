package maasapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// noSpace is the space of a VLAN that is in none.
const noSpace = "undefined"

// named is a zone, pool, tag or space.
type named struct {
	Description string `json:"description"`
	ID          int    `json:"id"`
	Name        string `json:"name"`
	URI         string `json:"resource_uri"`
}

func (c *call) zone(name string) named {
	id := 1 + slices.IndexFunc(c.world.Zones, func(z *sim.Zone) bool { return z.Name == name })
	return named{ID: id, Name: name, URI: base + "zones/" + name + "/"}
}

func pool(id int, name string) named {
	return named{ID: id, Name: name, URI: base + "resourcepool/" + strconv.Itoa(id) + "/"}
}

func listNamed(names []string, item func(id int, name string) named) reply {
	items := make([]named, len(names))
	for i, name := range names {
		items[i] = item(i, name)
	}
	return success(items)
}

func (c *call) zoneNames() []string {
	var names []string
	for _, z := range c.world.Zones {
		names = append(names, z.Name)
	}
	slices.Sort(names)
	return names
}

func (c *call) tagNames() []string   { return c.inventory().tags }
func (c *call) spaceNames() []string { return c.inventory().spaces }
func (c *call) poolNames() []string  { return c.inventory().pools }
func (c *call) archNames() []string  { return c.inventory().arches }

func (c *call) listZones() reply {
	return listNamed(c.zoneNames(), func(_ int, name string) named { return c.zone(name) })
}

func (c *call) readZone() reply {
	if c.world.Zone(c.name) == nil {
		return notFound("Zone")
	}
	return success(c.zone(c.name))
}

func (c *call) listPools() reply { return listNamed(c.poolNames(), pool) }

func (c *call) listTags() reply {
	return listNamed(c.tagNames(), func(id int, name string) named {
		return named{ID: id, Name: name, URI: base + "tags/" + name + "/"}
	})
}

func (c *call) listSpaces() reply {
	return listNamed(c.spaceNames(), func(id int, name string) named {
		return named{ID: id, Name: name, URI: base + "spaces/" + strconv.Itoa(id) + "/"}
	})
}

// tagMachines adds a tag to, and removes it from, the machines named by ID.
func (c *call) tagMachines() reply {
	if !slices.Contains(c.tagNames(), c.name) {
		return notFound("Tag")
	}
	if c.user != admin {
		return text(http.StatusForbidden, "Must be a superuser or supply a rack_controller.")
	}
	c.tags = append(c.tags, c.name)
	c.indexed = nil
	var counts struct {
		Added   int `json:"added"`
		Removed int `json:"removed"`
	}
	for _, h := range c.world.Hosts {
		// Hosts may share one slice of tags.
		others := slices.DeleteFunc(slices.Clone(h.Tags), func(tag string) bool { return tag == c.name })
		if slices.Contains(c.form["add"], h.ID) {
			h.Tags = slices.Concat(others, []string{c.name})
			counts.Added++
		} else if slices.Contains(c.form["remove"], h.ID) {
			h.Tags = others
			counts.Removed++
		}
	}
	return success(counts)
}

func (c *call) version() reply {
	return success(struct {
		Capabilities []string `json:"capabilities"`
		Version      string   `json:"version"`
	}{Capabilities: []string{"network-deployment-ubuntu", "storage-deployment-ubuntu"}})
}

// image is an operating system that can be deployed. A custom one has no version.
type image struct{ os, series, version string }

const defaultSeries = "jammy"

var stockImages = []image{
	{"custom", sim.BrokenImage, ""},
	{"ubuntu", "bionic", "18.04"},
	{"ubuntu", "focal", "20.04"},
	{"ubuntu", "jammy", "22.04"},
	{"ubuntu", "noble", "24.04"},
}

func (s *Server) image(name string) (image, bool) {
	for _, img := range s.images {
		if name == img.series || name == img.os+"/"+img.series {
			return img, true
		}
	}
	return image{}, false
}

// kernels lists the image's kernels, the default first.
func (img image) kernels() []string {
	if img.version == "" {
		return []string{"generic"}
	}
	return []string{"ga-" + img.version, "ga-" + img.version + "-lowlatency", "hwe-" + img.version}
}

// imageFor is an image for one architecture.
type imageFor struct{ series, arch string }

// kernelsFor lists the kernels with which the image has been imported for an architecture.
func (s *Server) kernelsFor(img image, arch string) []string {
	if kernels, limited := s.imported[imageFor{img.series, arch}]; limited {
		return kernels
	}
	return img.kernels()
}

// readSetting knows only the settings that name the default image.
func (c *call) readSetting() reply {
	if c.settingsWithheld {
		return forbidden()
	}
	name := c.form.Get("name")
	value, known := map[string]any{
		"default_osystem": "ubuntu", "default_distro_series": defaultSeries,
		"enable_disk_erasing_on_release": c.alwaysErases,
	}[name]
	if !known {
		return text(http.StatusBadRequest, "%s is not a valid config setting.", name)
	}
	return success(value)
}

type bootResource struct {
	ID           int    `json:"id"`
	Type         string `json:"type"`
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
}

// listImages has one entry per image, architecture and kernel, and the boot
// loaders too. A custom image goes by its bare name.
func (c *call) listImages() reply {
	resources := []bootResource{
		{1, "Synced", "grub-efi-signed/uefi", "amd64/generic"},
		{2, "Synced", "pxelinux/pxe", "i386/generic"},
	}
	for _, arch := range c.archNames() {
		for _, img := range c.images {
			name, custom := strings.CutPrefix(img.os+"/"+img.series, "custom/")
			kind := "Synced"
			if custom {
				kind = "Uploaded"
			}
			for _, kernel := range c.kernelsFor(img, arch) {
				resources = append(resources, bootResource{len(resources) + 1, kind, name, arch + "/" + kernel})
			}
		}
	}
	slices.SortStableFunc(resources, func(a, b bootResource) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	return success(resources)
}
