package openstack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// service is a type in Keystone's catalog.
type service string

const (
	keystone service = "identity"
	nova     service = "compute"
	glance   service = "image"
	neutron  service = "network"
	cinder   service = "block-storage"
)

// locate picks the region, which may be left out where there is only one, and its endpoints.
func (s *session) locate(catalog []tokens.CatalogEntry, region, endpointInterface string) error {
	offered := endpointsByRegion(catalog, endpointInterface)
	regions := slices.Collect(maps.Keys(offered[nova]))
	field := cloud.ProviderField("region")
	switch {
	case len(regions) == 0:
		return cloud.Invalidf(field,
			"the catalog has no %s endpoint for compute; check the interface in clouds.yaml or OS_INTERFACE", endpointInterface)
	case region == "" && len(regions) > 1:
		return cloud.Invalidf(field, "the cloud has several regions; set region to one of %s", cloud.Choices(regions))
	case region != "" && !slices.Contains(regions, region):
		return cloud.Invalidf(field,
			"the cloud has no compute service in the region %q; it has one in %s", region, cloud.Choices(regions))
	}
	s.region = cmp.Or(region, regions[0])
	s.endpoints = map[service]string{}
	for kind, urls := range offered {
		if url := cmp.Or(urls[s.region], urls[""]); url != "" {
			s.endpoints[kind] = versioned(kind, url)
		}
	}
	return nil
}

// endpointsByRegion gives each service's URL by region. Of several, the first counts.
func endpointsByRegion(catalog []tokens.CatalogEntry, endpointInterface string) map[service]map[string]string {
	offered := map[service]map[string]string{nova: {}, glance: {}, neutron: {}, cinder: {}}
	for _, entry := range catalog {
		kind := service(entry.Type)
		if entry.Type == "volumev3" {
			kind = cinder
		}
		urls, used := offered[kind]
		if !used {
			continue
		}
		for _, endpoint := range entry.Endpoints {
			if endpoint.Interface == endpointInterface {
				region := cmp.Or(endpoint.RegionID, endpoint.Region)
				urls[region] = cmp.Or(urls[region], endpoint.URL)
			}
		}
	}
	return offered
}

// versioned adds the API version that catalogs usually leave off Glance and Neutron.
func versioned(kind service, url string) string {
	version := ""
	switch kind {
	case glance:
		version = "/v2"
	case neutron:
		version = "/v2.0"
	}
	return strings.TrimSuffix(strings.TrimRight(url, "/"), version) + version + "/"
}
