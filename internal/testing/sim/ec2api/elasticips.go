package ec2api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const defaultElasticIPQuota = 5

// elasticIP lies in no zone, so calls that name no interface work while one is down.
type elasticIP struct {
	id, address, owner string
	tags               map[string]string
	unseen             int // reads still to come that miss it

	nic         *networkInterface
	association string
}

func (ip *elasticIP) disassociate() {
	if ip.nic != nil {
		ip.nic.PublicIP = ""
	}
	ip.nic = nil
	ip.association = ""
}

// Leftovers describes the network interfaces and Elastic IPs that no instance has. Data volumes are
// not among them, since they are meant to stay. It must not be called inside Fleet.Do.
func (s *Server) Leftovers() (left []string) {
	s.do(func(*sim.World) {
		for _, nic := range s.interfaces {
			if !nic.Deleted && nic.Holder() == nil {
				left = append(left, "network interface "+nic.ID)
			}
		}
		for _, ip := range s.elasticIPs {
			if ip.nic == nil || ip.nic.Holder() == nil {
				left = append(left, "Elastic IP "+ip.address)
			}
		}
	})
	slices.Sort(left)
	return left
}

// ElasticIPs maps each address that is allocated to the ID of its interface, or to "".
func (s *Server) ElasticIPs() map[string]string {
	all := map[string]string{}
	s.do(func(*sim.World) {
		for _, ip := range s.elasticIPs {
			all[ip.address] = ""
			if ip.nic != nil {
				all[ip.address] = ip.nic.ID
			}
		}
	})
	return all
}

func (c *call) ownElasticIPs() []*elasticIP {
	return slices.DeleteFunc(slices.Clone(c.elasticIPs), func(ip *elasticIP) bool { return ip.owner != c.account })
}

// findElasticIP counts as a read.
func (c *call) findElasticIP(id string) (*elasticIP, *apiError) {
	ip, ok := find(c.ownElasticIPs(), func(ip *elasticIP) bool { return ip.id == id })
	if !ok || misses(&ip.unseen) {
		return nil, refuse("InvalidAllocationID.NotFound", "The allocation ID '%s' does not exist", id)
	}
	return ip, nil
}

// allocateAddress takes no token, so a repeat allocates another.
func (c *call) allocateAddress() *apiError {
	tags, err := c.readCreationTags("elastic-ip")
	if err != nil {
		return err
	}
	if len(c.ownElasticIPs()) >= cmp.Or(c.quirks.ElasticIPQuota, defaultElasticIPQuota) {
		return refuse("AddressLimitExceeded", "The maximum number of addresses has been reached.")
	}
	c.allocations++
	address := fmt.Sprintf("198.19.%d.%d", c.allocations>>8&255, c.allocations&255)
	ip := &elasticIP{
		id: resourceID("eipalloc", address), address: address, owner: c.account, tags: tags, unseen: c.world.LagReads,
	}
	c.elasticIPs = append(c.elasticIPs, ip)
	c.out.text("allocationId", ip.id)
	c.out.text("publicIp", ip.address)
	return nil
}

func (c *call) describeAddresses() *apiError {
	shown, err := filtered(c, c.ownElasticIPs(), fields[*elasticIP]{
		"allocation-id": func(ip *elasticIP, _ string) []string { return one(ip.id) },
		"tag:":          func(ip *elasticIP, key string) []string { return tagValue(ip.tags, key) },
	})
	if err != nil {
		return err
	}
	ids := c.list("AllocationId")
	for _, id := range ids {
		if _, err := c.findElasticIP(id); err != nil {
			return err
		}
	}
	shown = slices.DeleteFunc(shown, func(ip *elasticIP) bool {
		return (ids != nil && !slices.Contains(ids, ip.id)) || misses(&ip.unseen)
	})
	writeItems(c.out, "addressesSet", shuffled(shown), func(ip *elasticIP) {
		c.out.text("allocationId", ip.id)
		c.out.text("publicIp", ip.address)
		writeTags(c.out, ip.tags)
		if ip.nic != nil {
			c.out.text("associationId", ip.association)
			c.out.text("networkInterfaceId", ip.nic.ID)
		}
	})
	return nil
}

// associateAddress takes the address from its holder unless it is told not to.
func (c *call) associateAddress() *apiError {
	ip, err := c.findElasticIP(c.get("AllocationId"))
	if err != nil {
		return err
	}
	nic, err := c.findInterface(c.get("NetworkInterfaceId"))
	if err != nil {
		return err
	}
	if ip.nic != nic {
		former, hasOne := find(c.elasticIPs, func(other *elasticIP) bool { return other.nic == nic })
		if (ip.nic != nil || hasOne) && c.get("AllowReassociation") == "false" {
			return refuse("Resource.AlreadyAssociated", "resource %s or %s is already associated", ip.id, nic.ID)
		}
		if hasOne {
			former.disassociate()
		}
		ip.disassociate()
		c.associationCount++
		ip.nic = nic
		ip.association = resourceID("eipassoc", fmt.Sprint(c.associationCount))
		nic.PublicIP = ip.address
	}
	c.out.text("associationId", ip.association)
	return nil
}

func (c *call) disassociateAddress() *apiError {
	id := c.get("AssociationId")
	ip, ok := find(c.ownElasticIPs(), func(ip *elasticIP) bool { return ip.nic != nil && ip.association == id })
	if !ok {
		return refuse("InvalidAssociationID.NotFound", "The association ID '%s' does not exist", id)
	}
	ip.disassociate()
	c.out.flag("return", true)
	return nil
}

// releaseAddress answers a second release as EC2 may, like bad credentials.
func (c *call) releaseAddress() *apiError {
	id := c.get("AllocationId")
	if slices.Contains(c.released, id) {
		return refuse("AuthFailure", "You do not have permission to access the specified resource.")
	}
	ip, err := c.findElasticIP(id)
	if err != nil {
		return err
	}
	if ip.nic != nil {
		return refuse("InvalidIPAddress.InUse", "Address %s is in use.", ip.address)
	}
	c.elasticIPs = slices.DeleteFunc(c.elasticIPs, func(other *elasticIP) bool { return other == ip })
	c.released = append(c.released, id)
	c.out.flag("return", true)
	return nil
}
