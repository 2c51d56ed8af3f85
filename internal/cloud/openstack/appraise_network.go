package openstack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func (a *appraiser) checkFloatingIP() {
	asked := a.candidate.Spec.Constraints.AllocatePublicIP
	hasOne := a.seen.floatingIPs[a.server.ID].ID != "" || a.server.Addresses.first(floatingAddress) != ""
	willGetOne := a.blueprint.floatingNetwork != ""
	const staysYours = "its floating IP stays yours: a rebuild or a destroy leaves it allocated and unattached, and "
	switch {
	case hasOne && asked == constraints.No:
		a.Refusef("it has a floating IP, which allocate-public-ip=false forbids; detach it, or drop that constraint")
	case !hasOne && asked == constraints.Yes:
		a.Refusef("it has no floating IP, and allocate-public-ip=true asks for one; attach one, or drop that constraint")
	case hasOne && willGetOne:
		a.Warnf(staysYours + "a new server gets another")
	case hasOne:
		a.Warnf(staysYours + "a new server gets none unless floating_ip_network is set")
	case willGetOne:
		a.Warnf("it has no floating IP, and gets one only when it is rebuilt")
	}
}

func (a *appraiser) checkNetworks() {
	s := a.server
	if a.settings().whyUnfit(s.zone()) != "" {
		a.Refusef("it is in zone %s, for which zone_networks has no entry; add one", s.zone())
		return
	}
	var wanted []string
	for _, n := range a.blueprint.networksIn(s.zone()) {
		if !slices.Contains(wanted, n.Name) {
			wanted = append(wanted, n.Name)
		}
	}
	if has := s.Addresses.networks(); !slices.Equal(has, wanted) {
		a.Warnf("its networks are %s, and those of a rebuild will be %s",
			cmp.Or(strings.Join(has, ", "), "none"), strings.Join(wanted, ", "))
	}
	// Nova does not say which ports it made. It gives them no name, and makes them after the server.
	isReadyMade := func(p port) bool { return p.Name != "" || (p.Created != "" && p.Created < s.Created) }
	if slices.ContainsFunc(a.seen.ports[s.ID], isReadyMade) {
		a.Warnf("it has a port that was made apart from it, which stays yours: a rebuild or a destroy leaves it " +
			"unattached, and a new server gets other addresses")
	}
}

func (a *appraiser) checkAccess() {
	s := a.server
	a.checkSecurityGroups()
	if wanted := a.blueprint.keyPair; s.KeyPair != wanted {
		a.Warnf("its key pair is %s, and that of a rebuild will be %s", cmp.Or(s.KeyPair, "none"), cmp.Or(wanted, "none"))
	}
	if has := a.seen.serverGroups[s.ID]; has.ID != a.blueprint.serverGroup {
		a.Warnf("its server group is %s, and that of a rebuild will be %s",
			cmp.Or(has.Name, "none"), cmp.Or(a.settings().ServerGroup, "none"))
	}
	hasConfigDrive := s.ConfigDrive == "True" || s.ConfigDrive == true
	switch wanted := a.settings().ConfigDrive; {
	case wanted && !hasConfigDrive:
		a.Warnf("it has no config drive, and a rebuild will have one")
	case hasConfigDrive && !wanted:
		a.Warnf("it has a config drive, and a rebuild will have none unless the cloud forces it; set config_drive")
	}
}

// checkSecurityGroups goes by names, which are all that Nova shows.
func (a *appraiser) checkSecurityGroups() {
	var has []string
	for _, group := range a.server.SecurityGroups {
		has = append(has, group.Name)
	}
	wanted := a.blueprint.securityGroupNames
	if len(wanted) == 0 && len(has) > 0 {
		wanted = []string{"default"} // With none of either, its networks may have no port security.
	}
	if cloud.Choices(has) != cloud.Choices(wanted) {
		a.Warnf("its security groups are %s, and those of a rebuild will be %s", cloud.Choices(has), cloud.Choices(wanted))
	}
}
