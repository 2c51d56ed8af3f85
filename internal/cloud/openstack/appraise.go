package openstack

import (
	"context"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxTags is Nova's limit for one server, which no operator can change.
const maxTags = 50

// markableStatuses are those in which Nova takes metadata and tags.
var markableStatuses = []string{statusActive, statusShutOff, "PAUSED", "SUSPENDED"}

// Appraise implements cloud.Adoption.
func (d *Driver) Appraise(ctx context.Context, candidates []cloud.Candidate) ([]cloud.Appraisal, error) {
	servers, err := d.readServers(ctx, cloud.IDsOf(candidates))
	if err != nil {
		return nil, err
	}
	seen, err := d.gatherEvidence(ctx, servers)
	if err != nil {
		return nil, err
	}
	seen.rosters, err = d.readRostersOf(ctx, candidates)
	if err != nil {
		return nil, err
	}
	appraisals := make([]cloud.Appraisal, len(candidates))
	for i, c := range candidates {
		s := servers[i]
		if s.Status == statusDeleted {
			fault := whyNotFound(c.ID, seen.account, seen.idsByName[c.ID])
			appraisals[i].Machine = cloud.Machine{ID: s.ID, State: cloud.Gone, Fault: fault}
			continue
		}
		b, err := d.resolve(ctx, c.Spec)
		if err != nil {
			return nil, err
		}
		a := appraiser{candidate: c, server: s, root: s.rootVolume(seen.volumes), blueprint: b, seen: seen}
		appraisals[i] = a.appraise(d.machine(s))
	}
	return appraisals, nil
}

// appraiser compares one server with what its key would be built from.
type appraiser struct {
	cloud.Appraisal
	candidate cloud.Candidate
	blueprint blueprint
	server    server
	root      volume // zero unless it is known to boot from one
	seen      evidence
}

func (a *appraiser) settings() Settings { return settingsOf(a.candidate.Spec) }

func (a *appraiser) bootsFromVolume() bool { return a.root.ID != "" || a.server.shownImageID() == "" }

func (a *appraiser) appraise(m cloud.Machine) cloud.Appraisal {
	// The caller refuses the other states, in which much that is compared here is not shown.
	if m.State == cloud.Running || m.State == cloud.Stopped {
		a.checkMarkable()
		a.checkRoom()
		a.checkFlavor()
		a.checkRootDisk()
		a.checkImage()
		a.checkFloatingIP()
		a.checkNetworks()
		a.checkAccess()
		a.checkPools()
		a.checkOtherManagers()
	}
	// A server shows no entry of zone_networks. It will count as built from that of its zone.
	m.Subnet = a.settings().networksToken(m.Zone)
	a.Machine = m
	a.Disks = a.disks()
	return a.Appraisal
}

func (a *appraiser) disks() []cloud.Disk {
	var disks []cloud.Disk
	for _, attached := range a.server.Volumes {
		holder, _ := a.seen.volumes[attached.ID].holder(a.server.ID)
		disks = append(disks, cloud.Disk{ID: attached.ID, Device: holder.Device, IsRoot: attached.ID == a.root.ID})
	}
	return disks
}

func (a *appraiser) checkMarkable() {
	s := a.server
	if s.Locked {
		a.Refusef("it is locked, so it could be neither marked nor replaced; run `openstack server unlock` on it")
	}
	switch {
	case s.Task != "":
		a.Refusef("Nova is at work on it (%s), and takes no marks meanwhile; wait until that is done", s.Task)
	case !slices.Contains(markableStatuses, s.Status):
		a.Refusef("it is %s, and Nova takes marks only from a server that is active, shut off, paused or suspended; "+
			"bring it back to one of those", s.Status)
	}
}

func (a *appraiser) checkRoom() {
	s := a.server
	if len(cloud.Keep(s.Tags, func(tag string) bool { return !isMarkTag(tag) })) >= maxTags {
		a.Refusef("it has the %d tags that Nova allows, and needs one more; remove one", maxTags)
	}
	items := map[string]string{markGroupID: ""} // which a new group's plan does not know yet
	maps.Copy(items, s.Metadata)
	maps.Copy(items, encodeAdoption(a.candidate, s, a.root))
	maps.Copy(items, a.candidate.Labels)
	if quota := a.seen.metadataQuota; quota >= 0 && len(items) > quota {
		a.Refusef("with its marks and labels it would have %d items of metadata, and the quota is %d; remove %d",
			len(items), quota, len(items)-quota)
	}
}

// jujuModelKey is in the metadata of every server that Juju has started.
const jujuModelKey = "juju-model-uuid"

func (a *appraiser) checkOtherManagers() {
	if a.server.Metadata[jujuModelKey] != "" {
		a.Warnf("it has Juju's metadata, so destroying its model or controller would delete it; run " +
			"`juju remove-machine --keep-instance`, and unset its properties juju-model-uuid and juju-controller-uuid")
	}
}
