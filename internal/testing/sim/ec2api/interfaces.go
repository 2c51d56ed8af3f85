package ec2api

import (
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// networkInterface is what EC2 knows, beside the model's fields, of one that was made apart from any instance.
type networkInterface struct {
	*sim.Address
	serial  int
	request params // nil for one that a test added
	unseen  int    // reads still to come that miss it

	subnet, vpc string
	groups      []string
	// wantsPublicIP gives an instance that has it, and no Elastic IP, a public address of its own.
	wantsPublicIP bool
}

// DefaultGroupID returns the ID of the security group that an interface in the VPC gets if it asks for none.
func DefaultGroupID(vpc string) string { return resourceID("sg", vpc) }

// GroupsOf returns the security groups of a network interface.
func (s *Server) GroupsOf(id string) (groups []string) {
	s.do(func(*sim.World) {
		if nic, ok := find(s.interfaces, func(nic *networkInterface) bool { return nic.ID == id }); ok {
			groups = slices.Clone(nic.groups)
		}
	})
	return groups
}

// catchUpInterfaces takes in those that tests added, each in its zone's default subnet, or deleted.
func (s *Server) catchUpInterfaces(w *sim.World) {
	for _, added := range w.Addresses[len(s.interfaces):] {
		s.interfaces = append(s.interfaces, &networkInterface{
			Address: added, serial: len(s.interfaces) + 1,
			subnet: SubnetID(added.Zone), vpc: DefaultVPC, groups: one(DefaultGroupID(DefaultVPC)),
		})
	}
	for _, ip := range s.elasticIPs {
		if ip.nic != nil && ip.nic.Deleted {
			ip.disassociate()
		}
	}
}

// holderOf returns the instance that the interface shows as attached to, which may have just been terminated.
func (c *call) holderOf(nic *networkInterface) *instance {
	if len(nic.Holders) == 0 {
		return nil
	}
	if in := c.byID[nic.Holders[len(nic.Holders)-1].ID]; !in.goneFor(c.world.DetachTime) {
		return in
	}
	return nil
}

func (c *call) ownsInterface(nic *networkInterface) bool {
	return nic.Owner == c.account && !nic.Deleted
}

// findInterface counts as a read.
func (c *call) findInterface(id string) (*networkInterface, *apiError) {
	nic, ok := find(c.interfaces, func(nic *networkInterface) bool { return nic.ID == id && c.ownsInterface(nic) })
	switch {
	case !ok || misses(&nic.unseen):
		return nil, refuse("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '%s' does not exist", id)
	case c.downZones[nic.Zone]:
		return nil, errUnavailable
	default:
		return nic, nil
	}
}

func (c *call) createInterface() *apiError {
	subnet, err := c.chooseSubnet()
	if err != nil {
		return err
	}
	if c.downZones[subnet.Zone] {
		return errUnavailable
	}
	tags, err := c.readCreationTags("network-interface")
	if err != nil {
		return err
	}
	if err := c.checkSecurityGroups(subnet); err != nil {
		return err
	}
	for _, nic := range c.interfaces {
		hasToken, isSame := c.repeats(nic.request)
		switch {
		case !hasToken || nic.Owner != c.account:
		case !isSame || nic.Deleted:
			return errTokenMismatch
		default:
			c.out.in("networkInterface", func() { c.writeInterface(nic) })
			return nil
		}
	}
	if c.freeAddresses(subnet) < 1 {
		return refuse("InsufficientFreeAddressesInSubnet",
			"The specified subnet does not have enough free addresses to satisfy the request.")
	}
	serial := len(c.interfaces) + 1
	ip := fmt.Sprintf("10.200.%d.%d", serial>>8&255, serial&255)
	nic := &networkInterface{
		Address: &sim.Address{ID: resourceID("eni", ip), Owner: c.account, Zone: subnet.Zone, Meta: tags, IP: ip},
		serial:  serial, request: c.params, unseen: c.world.LagReads,
		subnet: subnet.ID, vpc: subnet.VPC, groups: c.list("SecurityGroupId"), wantsPublicIP: subnet.isDefault,
	}
	if nic.groups == nil {
		nic.groups = one(DefaultGroupID(subnet.VPC))
	}
	c.world.Addresses = append(c.world.Addresses, nic.Address)
	c.interfaces = append(c.interfaces, nic)
	c.out.in("networkInterface", func() { c.writeInterface(nic) })
	return nil
}

var interfaceFields = fields[*networkInterface]{
	"network-interface-id": func(nic *networkInterface, _ string) []string { return one(nic.ID) },
	"availability-zone":    func(nic *networkInterface, _ string) []string { return one(nic.Zone) },
	"tag:":                 func(nic *networkInterface, key string) []string { return tagValue(nic.Meta, key) },
}

func (c *call) describeInterfaces() *apiError {
	shown, err := c.selectInterfaces()
	if err != nil {
		return err
	}
	writeItems(c.out, "networkInterfaceSet", shown, c.writeInterface)
	return nil
}

// selectInterfaces fails if it would show one in a zone that is down.
func (c *call) selectInterfaces() (shown []*networkInterface, err *apiError) {
	if ids := c.list("NetworkInterfaceId"); ids != nil {
		if c.has("MaxResults") {
			return nil, refuse("InvalidParameterCombination",
				"The parameter NetworkInterfaceIds cannot be used with the parameter MaxResults")
		}
		for _, id := range ids {
			nic, err := c.findInterface(id)
			if err != nil {
				return nil, err
			}
			shown = append(shown, nic)
		}
		return filtered(c, shown, interfaceFields)
	}
	shown, err = filtered(c, c.interfaces, interfaceFields)
	if err != nil {
		return nil, err
	}
	shown = slices.DeleteFunc(shown, func(nic *networkInterface) bool { return !c.ownsInterface(nic) })
	if slices.ContainsFunc(shown, func(nic *networkInterface) bool { return c.downZones[nic.Zone] }) {
		return nil, errUnavailable
	}
	shown, err = page(c, shown, 1000, func(nic *networkInterface) int { return nic.serial })
	return slices.DeleteFunc(shown, func(nic *networkInterface) bool { return misses(&nic.unseen) }), err
}

func (c *call) writeInterface(nic *networkInterface) {
	c.out.text("networkInterfaceId", nic.ID)
	c.out.text("subnetId", nic.subnet)
	c.out.text("vpcId", nic.vpc)
	c.out.text("availabilityZone", nic.Zone)
	c.out.text("privateIpAddress", nic.IP)
	writeTags(c.out, nic.Meta)
	writeItems(c.out, "groupSet", nic.groups, func(id string) {
		c.out.text("groupId", id)
		c.out.text("groupName", securityGroup{id, nic.vpc}.name())
	})
	if ip, ok := find(c.elasticIPs, func(ip *elasticIP) bool { return ip.nic == nic }); ok {
		c.out.in("association", func() {
			c.out.text("allocationId", ip.id)
			c.out.text("publicIp", ip.address)
		})
	}
	holder := c.holderOf(nic)
	if holder == nil {
		c.out.text("status", "available")
		return
	}
	c.out.text("status", "in-use")
	c.out.in("attachment", func() {
		c.out.text("instanceId", holder.ID)
		if holder.Phase == sim.Gone && !c.quirks.DetachIsUnannounced {
			c.out.text("status", "detaching")
		} else {
			c.out.text("status", "attached")
		}
	})
}

func (c *call) modifyInterface() *apiError {
	nic, err := c.findInterface(c.get("NetworkInterfaceId"))
	if err != nil {
		return err
	}
	groups := c.list("SecurityGroupId")
	if (groups != nil) == c.has("AssociatePublicIpAddress") {
		return refuse("InvalidParameterCombination", "Exactly one attribute must be specified.")
	}
	if err := c.checkSecurityGroups(Subnet{ID: nic.subnet, VPC: nic.vpc}); err != nil {
		return err
	}
	if groups != nil {
		nic.groups = groups
	} else {
		nic.wantsPublicIP = c.get("AssociatePublicIpAddress") == "true"
	}
	c.out.flag("return", true)
	return nil
}

// deleteInterface leaves its Elastic IP allocated.
func (c *call) deleteInterface() *apiError {
	nic, err := c.findInterface(c.get("NetworkInterfaceId"))
	if err != nil {
		return err
	}
	if c.holderOf(nic) != nil {
		return refuse("InvalidParameterValue", "Network interface '%s' is currently in use.", nic.ID)
	}
	nic.Deleted = true
	c.out.flag("return", true)
	return nil
}

// launchInterface returns the existing interface that a RunInstances names, or nil, and then also its subnet.
func (c *call) launchInterface() (*networkInterface, Subnet, *apiError) {
	const code = "InvalidParameterCombination"
	if !c.has(nicParam + "NetworkInterfaceId") {
		subnet, err := c.chooseSubnet()
		return nil, subnet, err
	}
	nic, err := c.findInterface(c.get(nicParam + "NetworkInterfaceId"))
	if err != nil {
		return nil, Subnet{}, err
	}
	zone := c.get("Placement.AvailabilityZone")
	switch {
	case c.has("SubnetId"), c.has("SecurityGroupId.1"), c.has(nicParam + "SubnetId"),
		c.has(nicParam + "SecurityGroupId.1"):
		err = refuse(code, "A network interface ID may not be specified with a subnet or security groups")
	case c.has(nicParam + "AssociatePublicIpAddress"):
		err = refuse(code, "The associatePublicIPAddress parameter cannot be specified for a network interface with an ID")
	case c.get(nicParam+"DeleteOnTermination") == "true":
		err = refuse(code, "A network interface may not specify a network interface ID and delete on termination as true")
	case c.number("MaxCount") > 1:
		err = refuse(code, "Multiple instances cannot be launched with an existing network interface")
	case zone != "" && zone != nic.Zone:
		err = refuse("InvalidParameterValue", "The network interface '%s' is in the availability zone %s", nic.ID, nic.Zone)
	}
	return nic, Subnet{ID: nic.subnet, Zone: nic.Zone, VPC: nic.vpc}, err
}
