package openstack

import (
	"context"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

type network struct {
	resource
	Subnets  []string `json:"subnets"`
	Shared   bool     `json:"shared"`
	External bool     `json:"router:external"`
	Default  bool     `json:"is_default"`
}

func (d *Driver) fetchNetworks(ctx context.Context) ([]network, error) {
	r := request{
		what:    "list networks",
		service: neutron,
		path:    "networks",
		query:   url.Values{"fields": {"id", "name", "project_id", "subnets", "shared", "router:external", "is_default"}},
	}
	return listAll[network](ctx, d.api, r, "networks")
}

// serverNetworks returns the IDs of the networks for a server, in the order of its interfaces.
func (d *Driver) serverNetworks(ctx context.Context, s *session, asked []string) ([]string, error) {
	if len(asked) == 0 {
		n, err := d.networks.Choose(ctx, func(all []network) (network, error) { return onlyUsable(all, s) })
		return []string{n.ID}, err
	}
	ids := make([]string, len(asked))
	for i, text := range asked {
		n, err := d.networks.Choose(ctx, func(all []network) (network, error) { return serverNetwork(all, s, text) })
		if err != nil {
			return nil, err
		}
		ids[i] = n.ID
	}
	return ids, nil
}

// onlyUsable picks the network when none is named, which needs there to be exactly one.
func onlyUsable(all []network, s *session) (network, error) {
	usable := cloud.Keep(all, func(n network) bool {
		ownInternal := n.Project == s.projectID && !n.External
		return len(n.Subnets) > 0 && (n.Shared || ownInternal)
	})
	switch len(usable) {
	case 1:
		return usable[0], nil
	case 0:
		err := cloud.Invalidf(FieldNetworks, "the project has no network with a subnet for servers; create one")
		err.Missing = true
		return network{}, err
	default:
		return network{}, cloud.Invalidf(FieldNetworks,
			"the project can use several networks; set networks to some of %s", namesOf(usable))
	}
}

// serverNetwork finds a named network. It refuses an external one that is not shared,
// on which Nova would accept a server and then fail it.
func serverNetwork(all []network, s *session, text string) (network, error) {
	n, err := byNameOrID(all, awaitable(FieldNetworks, "network", text))
	if err == nil && n.External && !n.Shared && !s.admin {
		return n, cloud.Invalidf(FieldNetworks,
			"the network %q is external and takes no servers; name it in floating_ip_network instead", text)
	}
	return n, err
}

// floatingNetwork picks the named external network or, with no name, the only or default one.
func floatingNetwork(all []network, text string) (network, error) {
	external := cloud.Keep(all, func(n network) bool { return n.External })
	if text != "" {
		n, err := byNameOrID(external, awaitable(FieldFloatingIPNetwork, "external network", text))
		if err == nil {
			return n, nil
		}
		other, otherErr := byNameOrID(all, reference{text: text})
		if otherErr == nil && !other.External {
			return n, cloud.Invalidf(FieldFloatingIPNetwork,
				"the network %q is not external; floating IPs come from %s", text, namesOf(external))
		}
		return n, err
	}
	if preferred := cloud.Keep(external, func(n network) bool { return n.Default }); len(preferred) == 1 {
		return preferred[0], nil
	}
	switch len(external) {
	case 1:
		return external[0], nil
	case 0:
		return network{}, cloud.Invalidf(FieldFloatingIPNetwork,
			"the cloud has no external network to give a floating IP; drop allocate-public-ip")
	default:
		return network{}, cloud.Invalidf(FieldFloatingIPNetwork,
			"the cloud has several external networks; set floating_ip_network to one of %s", namesOf(external))
	}
}
