package maas

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// jujuAnnotation is among those that Juju writes on every machine that it allocates.
const jujuAnnotation = "juju-model-uuid"

// Appraise implements cloud.Adoption, usually in one list of nodes.
func (d *Driver) Appraise(ctx context.Context, candidates []cloud.Candidate) ([]cloud.Appraisal, error) {
	user, err := d.user(ctx)
	if err != nil {
		return nil, err
	}
	readBegan := d.activity.now()
	read, err := d.lookUp(ctx, cloud.IDsOf(candidates))
	if err != nil {
		return nil, during(err, "read the machines to adopt")
	}
	ours := nodesByID{}
	for _, candidate := range candidates {
		if n := read.node(candidate.ID); n.Owner.name == user {
			ours[n.ID] = n
		}
	}
	if err := d.judgeMarked(ctx, user, ours); err != nil {
		return nil, during(err, "read the marks of the machines to adopt")
	}

	appraisals := make([]cloud.Appraisal, len(candidates))
	for i, candidate := range candidates {
		n, isOurs := ours[read.node(candidate.ID).ID]
		if !isOurs {
			appraisals[i].Machine = read.notOurs(candidate.ID, user)
			continue
		}
		appraisals[i], err = d.appraise(ctx, n, candidate.Spec)
		if err != nil {
			return nil, err
		}
		appraisals[i].Machine = d.describe(ctx, n, readBegan)
	}
	return appraisals, nil
}

// judgeMarked judges the annotations of those nodes that name a group. The agent names of the
// others are not asked for, since one of another tool takes seconds to tell from a wrong list.
func (d *Driver) judgeMarked(ctx context.Context, user string, found nodesByID) error {
	var launched []string
	for id, n := range found {
		if n.marks().Group != "" && !n.hasAdoptionMarks() {
			launched = append(launched, id)
		}
	}
	if err := cloud.Retry(ctx, func() error { return d.judgeAdoptions(ctx, user, found) }); err != nil {
		return err
	}
	judged, err := retried(ctx, func() (nodesByID, error) { return d.readIDs(ctx, user, "", launched) })
	maps.Copy(found, judged)
	return err
}

// appraise compares a node of our user's with a spec. It leaves Machine to the caller.
func (d *Driver) appraise(ctx context.Context, n node, spec cloud.Spec) (cloud.Appraisal, error) {
	a := cloud.Appraisal{Refusals: n.obstacles(), Caveats: n.caveats(settingsOf(spec))}
	host := n.host()
	for _, need := range spec.Needs() {
		if !need.Met(host) {
			a.Refusef(
				"it comes %s, and the group asks for a host that %s; change what it asks for, or leave the machine out",
				need.Lack(host), need.Text)
		}
	}
	err := d.appraiseImage(ctx, n, spec.Constraints.ImageID, &a)
	return a, err
}

// obstacles lists what forbids adopting a node of our user's, whatever the spec.
func (n node) obstacles() []string {
	var obstacles []string
	if n.Status != statusDeployed {
		obstacles = append(obstacles, fmt.Sprintf(
			"its status is %s, and only a Deployed machine can be adopted; see to that in MAAS", n.StatusName))
	}
	if n.Locked {
		obstacles = append(obstacles, "it is locked, so MAAS will not store its marks; unlock it there")
	}
	return obstacles
}

func (n node) caveats(settings Settings) []string {
	var caveats []string
	if n.Annotations[jujuAnnotation] != "" || n.leftovers[jujuAnnotation] != "" {
		caveats = append(caveats, "Juju allocated it, and can still release it, as when its model or controller "+
			"is destroyed; take it out of Juju's hands without releasing it")
	}
	if settings.HWEKernel != "" && settings.HWEKernel != n.Kernel {
		caveats = append(caveats, fmt.Sprintf("its kernel is %s, and a rebuild will have %s",
			cmp.Or(n.Kernel, "unknown to MAAS"), settings.HWEKernel))
	}
	if n.mayVanish() {
		caveats = append(caveats, "it is a VM of a MAAS VM host, which MAAS deletes on release if it was composed on demand")
	}
	switch {
	case n.Ephemeral:
		caveats = append(caveats, "it runs from memory, and a rebuild will be installed on disk")
	case n.Status == statusDeployed && n.InstallationID == 0:
		caveats = append(caveats, "MAAS has no record of installing it, so its host may need commissioning once released")
	}
	return caveats
}

// appraiseImage adds to an appraisal what there is to say of the node's image.
func (d *Driver) appraiseImage(ctx context.Context, n node, wanted string, a *cloud.Appraisal) error {
	if n.OS == "" || n.Series == "" {
		a.Warnf("MAAS does not say which image it runs, so that was not checked")
		return nil
	}
	if wanted == "" {
		standard, err := d.defaultImage(ctx)
		if err != nil && !isWithheld(err) {
			return err
		}
		if standard != n.image() {
			a.Warnf(
				"it runs %s, and the group names no image, so a rebuild will run MAAS's default", n.image())
		}
		return nil
	}

	images, err := d.deployableImages(ctx)
	if err == nil && !slices.Contains(imagesNamed(wanted, images), n.image()) {
		a.Refusef(
			"it runs %s, and the group asks for %s; name the image that it runs, and change that once it is adopted",
			n.image(), wanted)
	}
	return err
}
