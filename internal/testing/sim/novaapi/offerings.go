package novaapi

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// negotiate sets the call's microversion, which is 2.1 unless it asks for another.
func (s *Server) negotiate(c *call) *reply {
	asked := cmp.Or(strings.TrimPrefix(c.Header.Get("OpenStack-API-Version"), "compute "),
		c.Header.Get("X-OpenStack-Nova-API-Version"), "2.1")
	minor, err := strconv.Atoi(strings.TrimPrefix(asked, "2."))
	if err != nil || minor < 1 || minor > s.settings.MaxVersion {
		return novaError(http.StatusNotAcceptable,
			"Version %s is not supported by the API. Minimum is 2.1 and maximum is 2.%d.", asked, s.settings.MaxVersion)
	}
	c.version = minor
	return nil
}

func (s *Server) listZones(c *call) reply {
	return jsonReply(http.StatusOK, object{"availabilityZoneInfo": views(c.world.Zones, func(z *sim.Zone) object {
		return object{"zoneName": z.Name, "zoneState": object{"available": !z.Disabled}, "hosts": nil}
	})})
}

// showLimits gives only the metadata's part of the answer.
func (s *Server) showLimits(*call) reply {
	absolute := object{"maxServerMeta": s.settings.MetadataQuota}
	return jsonReply(http.StatusOK, object{"limits": object{"rate": []object{}, "absolute": absolute}})
}

func (s *Server) listFlavors(c *call) reply {
	return linkedPage(c, "flavors", s.settings.Flavors, func(f Flavor) string { return f.ID }, all, func(f Flavor) object {
		view := object{
			"id": f.ID, "name": f.Name, "vcpus": f.VCPUs, "ram": f.MemMiB, "disk": f.DiskGiB,
			"swap": "", "OS-FLV-EXT-DATA:ephemeral": 0, "OS-FLV-DISABLED:disabled": false,
		}
		if c.version >= 61 {
			view["extra_specs"] = orEmpty(f.ExtraSpecs)
		}
		return view
	})
}

func (s *Server) listKeyPairs(c *call) reply {
	id := func(name string) string { return name }
	return linkedPage(c, "keypairs", s.settings.KeyPairs, id, all, func(name string) object {
		return object{"keypair": object{"name": name, "type": "ssh"}}
	})
}

// listServerGroups pages by offset, and gives no sign that there is more.
func (s *Server) listServerGroups(c *call) reply {
	offset, _ := strconv.Atoi(c.URL.Query().Get("offset"))
	groups := s.settings.ServerGroups
	groups, _, _ = page(c, groups[min(max(offset, 0), len(groups)):], func(g Named) string { return g.ID }, all)
	return jsonReply(http.StatusOK, object{"server_groups": views(groups, func(g Named) object {
		members := []string{}
		for _, m := range c.world.Machines {
			if m.Phase != sim.Gone && s.record(m).creation.ServerGroup == g.Name {
				members = append(members, m.ID)
			}
		}
		return object{"id": g.ID, "name": g.Name, "policies": []string{"soft-anti-affinity"}, "members": members}
	})})
}

// listImages reads what precedes a colon in the name as an operator, and ignores case.
func (s *Server) listImages(c *call) reply {
	query := c.URL.Query()
	names := query["name"]
	if operator, operand, found := strings.Cut(query.Get("name"), ":"); found {
		switch operator {
		case "eq":
			names = []string{operand}
		case "in":
			names = strings.Split(operand, ",")
		default:
			return htmlError(http.StatusBadRequest, "Unable to filter by unknown operator '"+operator+"'.")
		}
	}
	images, next, markerFound := page(c, s.settings.Images, func(i Image) string { return i.ID }, func(i Image) bool {
		return (names == nil || containsFold(names, i.Name)) && i.hasProperties(query) && i.isListed(query)
	})
	if !markerFound {
		return htmlError(http.StatusBadRequest, "Invalid marker.")
	}
	body := object{"images": views(images, Image.view)}
	if next != "" {
		body["next"] = "/v2/images?" + next
	}
	return jsonReply(http.StatusOK, body)
}

func (s *Server) showImage(c *call) reply {
	image, found := find(s.settings.Images, func(i Image) bool { return i.ID == c.PathValue("id") })
	if !found {
		return htmlError(http.StatusNotFound, "No image found with ID "+c.PathValue("id"))
	}
	return jsonReply(http.StatusOK, image.view())
}

// isListed leaves out hidden images, and other projects' community images, unless they are asked for.
func (i Image) isListed(query url.Values) bool {
	isCommunity := i.Properties["visibility"] == "community"
	return i.Hidden == (query.Get("os_hidden") == "true") && isCommunity == (query.Get("visibility") == "community")
}

func (i Image) hasProperties(query url.Values) bool {
	for key := range query {
		isProperty := !slices.Contains([]string{"name", "limit", "marker", "os_hidden"}, key)
		if isProperty && !strings.EqualFold(i.Properties[key], query.Get(key)) {
			return false
		}
	}
	return true
}

func (i Image) view() object {
	view := object{
		"id": i.ID, "name": i.Name, "status": cmp.Or(i.Status, "active"), "visibility": "public",
		"min_ram": i.MinMemMiB, "min_disk": i.MinDiskGiB, "size": 1 << 20, "virtual_size": nil,
		"os_hidden": i.Hidden, "created_at": "2026-01-01T00:00:00Z",
	}
	for key, value := range i.Properties {
		view[key] = value
	}
	return view
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}
