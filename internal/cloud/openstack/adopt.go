package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Adopt implements cloud.Adoption. It reads the servers, marks them all, and reads them again.
func (d *Driver) Adopt(ctx context.Context, candidates []cloud.Candidate, report func(int, cloud.Machine, error)) {
	after, errs, err := d.adoptAll(ctx, candidates)
	for i := range candidates {
		switch {
		case err != nil:
			report(i, cloud.Machine{}, err)
		case errs[i] != nil:
			report(i, cloud.Machine{}, errs[i])
		default:
			report(i, d.machine(after[i]), nil)
		}
	}
}

// adoptAll returns an error, or nil, per candidate, unless one error holds for all.
func (d *Driver) adoptAll(ctx context.Context, candidates []cloud.Candidate) ([]server, []error, error) {
	ids := cloud.IDsOf(candidates)
	before, err := d.readServers(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	volumes, err := d.readVolumesOf(ctx, cloud.Keep(before, func(s server) bool { return s.shownImageID() == "" }))
	if err != nil {
		return nil, nil, err
	}
	writeErrs := cloud.EachIndex(len(candidates), batchWidth, func(i int) error {
		return d.markAdopted(ctx, candidates[i], before[i], before[i].rootVolume(volumes))
	})
	after, err := d.readServers(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	errs := cloud.EachIndex(len(candidates), batchWidth, func(i int) error {
		return d.confirmAdoption(ctx, candidates[i], after[i], writeErrs[i])
	})
	return after, errs, nil
}

// markAdopted adds the tag by itself, since a write of the whole list could drop one of the owner's.
func (d *Driver) markAdopted(ctx context.Context, c cloud.Candidate, s server, root volume) error {
	if s.Status == statusDeleted {
		return nil // The read that follows says so.
	}
	tflog.Info(ctx, "marking a server as adopted", map[string]any{"id": s.ID, "key": c.Marks.Key})
	if err := d.setMetadata(ctx, s.ID, encodeAdoption(c, s, root)); err != nil {
		return err
	}
	tag := groupTag(c.Marks.Group)
	formerTags := cloud.Keep(s.Tags, func(other string) bool { return isMarkTag(other) && other != tag })
	if err := d.removeMarks(ctx, s, formerTags, launchOnlyMarks); err != nil {
		return err
	}
	if slices.Contains(s.Tags, tag) {
		return nil
	}
	return d.doOnServer(ctx, s.ID, request{
		what:    "tag server " + s.ID,
		service: nova,
		method:  http.MethodPut,
		path:    serverPath(s.ID, string(tagsPart), tag),
	})
}

// confirmAdoption goes by the read, and not by the writes: Nova refuses the repeat of a tag that took the last place.
func (d *Driver) confirmAdoption(ctx context.Context, c cloud.Candidate, s server, writeErr error) error {
	tag := groupTag(c.Marks.Group)
	hasTag := slices.Contains(s.Tags, tag)
	marks := s.marks()
	if hasTag && marks.Group != c.Marks.Group {
		// Disown will leave the server alone, as its metadata has been replaced.
		if err := d.removeFromServer(ctx, s.ID, tagsPart, tag); err != nil {
			tflog.Warn(ctx, "leaving the group's tag on a server that is not the group's",
				map[string]any{"id": s.ID, "error": cloud.LogText(ctx, err)})
		}
	}
	switch {
	case s.isAdopted() && marks == c.Marks && hasTag:
		return nil
	case writeErr != nil:
		return writeErr
	case s.Status == statusDeleted:
		return cloud.Errorf(cloud.Invalid, "the project no longer has the server %s; remove it from adopt", s.ID)
	case marks == c.Marks || marks == (cloud.Marks{}):
		return cloud.Errorf(cloud.Transient, "server %s does not show the marks that it was just given; "+
			"see that nothing else manages its metadata or tags, and apply again", s.ID)
	default:
		return cloud.Errorf(cloud.Denied, "server %s was marked for the key %s of the group %s at the same time; "+
			"name it in only one adopt", s.ID, marks.Key, marks.Group)
	}
}

// Disown implements cloud.Adoption.
func (d *Driver) Disown(ctx context.Context, groupID string, ids []string) []error {
	servers, listErr := d.readServers(ctx, ids)
	return cloud.EachIndex(len(ids), batchWidth, func(i int) error {
		if listErr == nil {
			return d.disown(ctx, groupID, servers[i])
		}
		// One server that cannot be read must not leave the others marked.
		one, err := d.readServers(ctx, ids[i:i+1])
		if err != nil {
			return err
		}
		return d.disown(ctx, groupID, one[0])
	})
}

func (d *Driver) disown(ctx context.Context, groupID string, s server) error {
	// A server with no group ID is one whose marks were nearly all removed.
	if !s.isAdopted() || cmp.Or(s.Metadata[markGroupID], groupID) != groupID {
		return nil
	}
	tflog.Info(ctx, "taking the marks off an adopted server", map[string]any{"id": s.ID})
	d.notes.update(s.ID, func(n *note) { n.listedUnder = "" })
	return d.removeMarks(ctx, s, cloud.Keep(s.Tags, isMarkTag), slices.Concat(launchOnlyMarks, adoptionMarks))
}

// removeMarks removes the tags, and then those of the keys that the server has, in order.
func (d *Driver) removeMarks(ctx context.Context, s server, tags, keys []string) error {
	for _, tag := range tags {
		if err := d.removeFromServer(ctx, s.ID, tagsPart, tag); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if _, present := s.Metadata[key]; !present {
			continue
		}
		if err := d.removeFromServer(ctx, s.ID, metadataPart, key); err != nil {
			return err
		}
	}
	return nil
}
