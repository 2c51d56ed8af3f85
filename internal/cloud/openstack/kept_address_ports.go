package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// keeping is one call of KeepAddress. Each of its steps starts from what Neutron
// shows, so a call that was cut short at any point is completed by the next.
type keeping struct {
	driver    *Driver
	req       cloud.AddressRequest
	blueprint blueprint
	basis     addressBasis
	// known is what the key had when the call began.
	known keptParts
	// kept is the answer so far. It has no ports until one is chosen or made.
	kept keptAddress
}

// KeepAddress implements cloud.Driver. Ports and floating IPs have no labels.
func (d *Driver) KeepAddress(ctx context.Context, req cloud.AddressRequest) (cloud.Address, error) {
	settings := settingsOf(req.Spec)
	if why := settings.whyUnfit(req.Zone); why != "" {
		return cloud.Address{}, cloud.Errorf(cloud.NoCapacity, "the zone %s cannot be used: %s", req.Zone, why)
	}
	index, err := d.keptIndexOf(ctx, req.Owner.Group)
	if err != nil {
		return cloud.Address{}, err
	}
	k := keeping{driver: d, req: req, basis: settings.addressBasis(req.Zone, req.Spec.Constraints)}
	err = k.run(ctx)
	index.noteChange(req.Owner, err)
	return k.answer(), err
}

func (k *keeping) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{k.resolve, k.choose, k.addPorts, k.mendPorts, k.keepFloatingIP} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeping) answer() cloud.Address {
	if len(k.kept.ports) == 0 {
		return cloud.Address{}
	}
	return k.kept.address()
}

func (k *keeping) resolve(ctx context.Context) error {
	login, err := k.driver.api.identity(ctx)
	if err != nil {
		return err
	}
	if err := k.driver.resolveNetworks(ctx, login, k.req.Spec, &k.blueprint); err != nil {
		return err
	}
	if err := k.blueprint.checkKeepable(); err != nil {
		return err
	}
	return k.driver.resolveAccess(ctx, settingsOf(k.req.Spec), &k.blueprint)
}

func (k *keeping) networks() []network { return k.blueprint.networksIn(k.req.Zone) }

// choose prefers the address that the key has had, then one that is free, then the oldest.
func (k *keeping) choose(ctx context.Context) (err error) {
	k.known, err = k.driver.readPartsOf(ctx, k.req.Owner, k.req.Had.ID)
	if err != nil {
		return err
	}
	rank := func(a keptAddress) int {
		switch {
		case a.id() == k.req.Had.ID:
			return 0
		case a.holder() == "":
			return 1
		default:
			return 2
		}
	}
	if fitting := cloud.Keep(k.known.addresses, k.fits); len(fitting) > 0 {
		k.kept = slices.MinFunc(fitting, func(a, b keptAddress) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return nil
}

// fits is also true if the settings name the same networks in other words.
func (k *keeping) fits(a keptAddress) bool {
	if a.mark().place != 0 || slices.Contains(k.req.NotIDs, a.id()) {
		return false
	}
	isOn := func(p port, n network) bool { return p.NetworkID == n.ID }
	servesZone := a.mark().zone == "" || a.mark().zone == k.req.Zone
	return servesZone && (a.mark().basis == k.basis.private || slices.EqualFunc(a.interfaces(), k.networks(), isOn))
}

// markFor returns the description of the port at a place.
func (k *keeping) markFor(place int) keptMark {
	if place > 0 {
		return keptMark{owner: k.req.Owner, place: place, basis: k.kept.id()}
	}
	return keptMark{owner: k.req.Owner, basis: k.basis.private, zone: settingsOf(k.req.Spec).addressZone(k.req.Zone)}
}

// addPorts makes the ports that the address lacks, in order.
func (k *keeping) addPorts(ctx context.Context) error {
	for place, n := range k.networks() {
		if slices.ContainsFunc(k.kept.ports, func(p port) bool { return p.mark().place == place }) {
			continue
		}
		p, err := k.createPort(ctx, n, k.markFor(place))
		if err != nil {
			return err
		}
		tflog.Debug(ctx, "made a port to keep", map[string]any{"id": p.ID, "mark": p.Description})
		if len(p.FixedIPs) == 0 {
			// Neutron hides that a network is routed unless it has the l2-adjacency extension.
			return cmp.Or(k.driver.deletePort(ctx, p), errRoutedNetwork(namesOf([]network{n})))
		}
		k.kept.ports = append(k.kept.ports, p)
		slices.SortStableFunc(k.kept.ports, func(a, b port) int { return cmp.Compare(a.mark().place, b.mark().place) })
	}
	return nil
}

func (k *keeping) createPort(ctx context.Context, n network, mark keptMark) (port, error) {
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	var reply portReply
	r := request{
		what:    "create a port for " + mark.owner.Key + " on the network " + namesOf([]network{n}),
		service: neutron,
		method:  http.MethodPost,
		path:    "ports",
		body: portBody{Port: portFields{
			NetworkID:      n.ID,
			Name:           keptPortName(mark.owner.Group),
			Description:    mark.String(),
			SecurityGroups: k.blueprint.securityGroups,
		}},
		reply:      &reply,
		checkReply: requireComplete(&reply.Port),
	}
	look := func() ([]port, error) {
		ports, err := k.driver.readKeptPorts(graced, mark.owner.Group, nil)
		isWanted := func(p port) bool { return p.mark() == mark && !slices.Contains(k.req.NotIDs, p.ID) }
		return inOrder(cloud.Keep(ports, isWanted)), err
	}
	err := cloud.Retry(ctx, func() error {
		err := k.driver.api.once(ctx, graced, r)
		if mayHaveWorked(err) {
			reply.Port, err = findLost(graced, err, look)
		}
		return err
	})
	if refusalOf(err).name == "IpAddressGenerationFailure" {
		return port{}, cloud.Errorf(cloud.NoCapacity, "%w; free some addresses or add a subnet", err)
	}
	return reply.Port, err
}

// mendPorts deletes doubled ports, and gives the rest the marks and the security groups of the spec.
func (k *keeping) mendPorts(ctx context.Context) error {
	interfaces := keptAddress{ports: k.kept.interfaces()}
	for _, p := range k.kept.ports {
		if interfaces.has(p.ID) || p.DeviceID != "" {
			continue
		}
		if err := k.driver.deletePort(ctx, p); err != nil {
			return err
		}
	}
	k.kept.ports = interfaces.ports
	for place, p := range k.kept.ports {
		groups, err := k.securityGroupsFor(ctx, p)
		if err != nil {
			return err
		}
		wanted := portFields{Name: keptPortName(k.req.Owner.Group), Description: k.markFor(place).String()}
		if !slices.Equal(slices.Sorted(slices.Values(groups)), slices.Sorted(slices.Values(p.SecurityGroups))) {
			wanted.SecurityGroups = groups
		}
		if wanted.Name == p.Name && wanted.Description == p.Description && len(wanted.SecurityGroups) == 0 {
			continue
		}
		if err := k.driver.updatePort(ctx, p.ID, wanted); err != nil {
			return err
		}
		k.kept.ports[place].Description = wanted.Description
	}
	return nil
}

// securityGroupsFor gives a spec that names none the project's default, as Nova does. Nil leaves the port as it is.
func (k *keeping) securityGroupsFor(ctx context.Context, p port) ([]string, error) {
	isUnsecured := p.Secured != nil && !*p.Secured
	if len(k.blueprint.securityGroups) > 0 || isUnsecured || p.SecurityGroups == nil {
		return k.blueprint.securityGroups, nil
	}
	var group resource
	_, err := cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
		var err error
		group, err = lookUp(ctx, k.driver.securityGroups, awaitable(FieldSecurityGroups, "security group", "default"))
		if cloud.IsMissing(err) {
			return cloud.Doubted, nil
		}
		return cloud.Believed, err
	})
	if err != nil || group.ID == "" {
		return nil, err
	}
	return []string{group.ID}, nil
}
