package ec2api

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// tokenKey holds the zone because the same token in a second zone launches again.
type tokenKey struct{ account, zone, token string }

// tokenUse binds a token to its first request, even one refused for capacity.
type tokenUse struct {
	request   params
	instances []*instance
}

func (c *call) runInstances() *apiError {
	request := maps.Clone(c.params)
	if err := c.applyTemplate(); err != nil {
		return err
	}
	nic, subnet, err := c.launchInterface()
	if err != nil {
		return err
	}
	if c.downZones[subnet.Zone] {
		return errUnavailable
	}
	o, err := c.readOrder(subnet)
	if err != nil {
		return err
	}
	o.nic = nic
	use, err := c.bindToken(subnet.Zone, request)
	if err != nil {
		return err
	}
	if use.instances == nil {
		use.instances, err = c.fill(o)
		if err != nil {
			return err
		}
	}
	c.writeReservation(shuffled(slices.Clone(use.instances)))
	return nil
}

func (c *call) bindToken(zone string, request params) (*tokenUse, *apiError) {
	key := tokenKey{c.account, zone, c.get("ClientToken")}
	use := c.tokens[key]
	switch {
	case len(key.token) > 64:
		return nil, refuse("InvalidParameterValue", "The client token is limited to 64 ASCII characters.")
	case use == nil || key.token == "":
		use = &tokenUse{request: request}
		c.tokens[key] = use
	case !maps.EqualFunc(use.request, request, slices.Equal):
		return nil, refuse("IdempotentParameterMismatch",
			"Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	case slices.ContainsFunc(use.instances, func(in *instance) bool { return in.Phase == sim.Gone }):
		return nil, refuse("IdempotentInstanceTerminated",
			"The client token you have provided is associated with a terminated instance. Please use a different client token.")
	}
	return use, nil
}

// fill launches as many of the order's instances as there is room for.
func (c *call) fill(o order) ([]*instance, *apiError) {
	if o.nic != nil && c.holderOf(o.nic) != nil {
		return nil, refuse("InvalidNetworkInterface.InUse", "Interface: [%s] in use.", o.nic.ID)
	}
	count, err := c.room(o)
	if err != nil {
		return nil, err
	}
	if err := c.spendInstances(count); err != nil {
		return nil, err
	}
	launched := make([]*instance, count)
	for i := range launched {
		launched[i] = c.add(o, i)
		c.world.Boot(launched[i].Machine)
		launched[i].reservation = launched[0].Serial
	}
	return launched, nil
}

func (c *call) room(o order) (int, *apiError) {
	zone := o.subnet.Zone
	kind := o.instanceType.name
	if z := c.world.Zone(zone); z == nil || z.Disabled {
		return 0, refuse("Unsupported",
			"The requested Availability Zone is currently constrained and we are no longer accepting new customer requests.")
	}
	if c.withheld[offering{kind, zone}] {
		return 0, refuse("Unsupported",
			"Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", kind, zone)
	}
	if most := c.quirks.MostPerLaunch; most > 0 && o.most > most {
		return 0, refuse("ResourceCountExceeded", "You have exceeded the number of resources allowed in a single request.")
	}
	count := o.most
	if c.world.Quota > 0 {
		count = min(count, c.world.Quota-c.world.Used(c.account))
		if count < o.least || (c.quirks.QuotaCountsMaxCount && count < o.most) {
			return 0, refuse("VcpuLimitExceeded",
				"You have requested more vCPU capacity than your current vCPU limit of %d allows "+
					"for the instance bucket that the specified instance type belongs to.", c.world.Quota*o.instanceType.vcpus)
		}
	}
	if o.nic == nil {
		count = min(count, c.freeAddresses(o.subnet))
	}
	if count < o.least {
		return 0, refuse("InsufficientFreeAddressesInSubnet",
			"There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", o.subnet.ID)
	}
	count = c.world.Room(zone, count)
	if count < o.least || c.soldOut[offering{kind, zone}] {
		return 0, &apiError{http.StatusInternalServerError, "InsufficientInstanceCapacity", fmt.Sprintf(
			"We currently do not have sufficient %s capacity in the Availability Zone you requested (%s).", kind, zone)}
	}
	return count, nil
}

// add makes one instance of the order, and does not boot it.
func (c *call) add(o order, index int) *instance {
	serial := len(c.world.Machines) + 1
	ip := fmt.Sprintf("10.%d.%d.%d", serial>>16&255, serial>>8&255, serial&255)
	id := resourceID("i", ip)
	if o.nic != nil {
		ip = o.nic.IP
	}
	m := c.world.Add(sim.Machine{
		ID:       id,
		Name:     "ip-" + strings.ReplaceAll(ip, ".", "-") + ".ec2.internal",
		Zone:     o.subnet.Zone,
		Owner:    c.account,
		Meta:     maps.Clone(o.tags["instance"]),
		Image:    o.image.label,
		UserData: o.userData,
		IP:       ip,
		Locked:   c.get("DisableApiTermination") == "true" || c.get("DisableApiStop") == "true",
	}, nil)

	public := c.get(nicParam + "AssociatePublicIpAddress")
	if c.quirks.SpotSharesIndex && c.has("InstanceMarketOptions.MarketType") {
		index = 0
	}
	in := c.track(m)
	in.untaggedReads = c.quirks.UntaggedReads
	in.groups = c.launchGroups(o)
	in.keepsRoot = c.rootSetting("DeleteOnTermination", strconv.FormatBool(!o.image.keepsDisks)) == "false"
	in.launch = Launch{
		InstanceType: o.instanceType.name,
		ImageID:      o.image.id,
		Subnet:       o.subnet.ID,
		IPv6Only:     o.subnet.IPv6Only,
		Index:        index,
		Public:       public == "true" || (public == "" && o.subnet.isDefault),
		MetadataTags: c.showsTagsInMetadata(),
		Params:       url.Values(c.params),
		VolumeTags:   maps.Clone(o.tags["volume"]),
	}
	if o.nic != nil {
		in.nic = o.nic
		in.launch.Public = o.nic.wantsPublicIP
		o.nic.Holders = append(o.nic.Holders, m)
	}
	return in
}
