package openstack

import (
	"cmp"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// keptParts is what Neutron shows of a group's kept addresses.
type keptParts struct {
	addresses []keptAddress // oldest first
	// loose has the group's floating IPs that lead nowhere, as after someone has detached one or deleted its port.
	loose []floatingIP
}

func (k keptParts) byOwner() map[cloud.Owner]keptParts {
	byOwner := map[cloud.Owner]keptParts{}
	for _, a := range k.addresses {
		parts := byOwner[a.mark().owner]
		parts.addresses = append(parts.addresses, a)
		byOwner[a.mark().owner] = parts
	}
	for _, ip := range k.loose {
		parts := byOwner[ip.mark().owner]
		parts.loose = append(parts.loose, ip)
		byOwner[ip.mark().owner] = parts
	}
	return byOwner
}

func (k keptParts) clone() keptParts {
	twin := keptParts{loose: slices.Clone(k.loose)}
	for _, a := range k.addresses {
		twin.addresses = append(twin.addresses, keptAddress{ports: slices.Clone(a.ports), floating: slices.Clone(a.floating)})
	}
	return twin
}

func (k keptParts) portIDs() (ids []string) {
	for _, a := range k.addresses {
		for _, p := range a.ports {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func (k keptParts) floatingIDs() (ids []string) {
	ips := slices.Clone(k.loose)
	for _, a := range k.addresses {
		ips = append(ips, a.floating...)
	}
	for _, ip := range ips {
		ids = append(ids, ip.ID)
	}
	return ids
}

// byID returns an address with no parts if there is none.
func (k keptParts) byID(id string) keptAddress {
	at := slices.IndexFunc(k.addresses, func(a keptAddress) bool { return a.id() == id })
	if at < 0 {
		return keptAddress{}
	}
	return k.addresses[at]
}

// inOrder returns each of the ports once, by place and then oldest first.
func inOrder(ports []port) []port {
	places := make(map[string]int, len(ports)) // by ID
	for _, p := range ports {
		places[p.ID] = p.mark().place
	}
	ports = slices.Clone(ports)
	slices.SortStableFunc(ports, func(a, b port) int {
		return cmp.Or(cmp.Compare(places[a.ID], places[b.ID]), cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(ports, func(a, b port) bool { return a.ID == b.ID })
}

// assemble joins each later port to its first, and gives each address the floating IPs that lead to it.
func assemble(ports []port, ips []floatingIP) keptParts {
	byPort := map[string][]floatingIP{}
	for _, ip := range ips {
		byPort[ip.PortID] = append(byPort[ip.PortID], ip)
	}
	var addresses []keptAddress
	positions := map[string]int{} // by ID
	for _, p := range inOrder(ports) {
		mark := p.mark()
		at, hasFirst := positions[mark.basis]
		isLater := hasFirst && mark.place > 0 && addresses[at].mark().owner == mark.owner
		if !isLater {
			at = len(addresses)
			positions[p.ID] = at
			addresses = append(addresses, keptAddress{})
		}
		addresses[at].ports = append(addresses[at].ports, p)
		addresses[at].floating = append(addresses[at].floating, byPort[p.ID]...)
	}
	return keptParts{addresses: addresses}
}
