package openstack

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// checkImage also checks arch and virt-type, of which only the image tells.
func (a *appraiser) checkImage() {
	id := a.server.bootImageID(a.root)
	has := a.seen.images[id]
	switch {
	case id == a.blueprint.image:
		// Check has held that very image to the constraints.
	case id == "":
		a.Warnf("its root volume names no image, so image, arch and virt-type were not checked")
	case has.ID == "":
		a.Warnf("its image has been deleted or is no longer shared, so image, arch and virt-type were not checked")
	default:
		a.checkOtherImage(has)
		a.checkArch(has)
		a.checkVirtType(has)
	}
}

// checkOtherImage is for an image that is not the one from which the key would be built.
func (a *appraiser) checkOtherImage(has image) {
	asked := a.candidate.Spec.Constraints.ImageID
	release, isRelease := cloud.UbuntuRelease(asked)
	kinship := otherRelease
	if isRelease {
		kinship = has.kinshipWith(release)
	}
	switch {
	case has.Name == asked || kinship == sameRelease:
	case kinship == unknownRelease:
		a.Warnf("its image %q does not say which system it holds, so it was not checked to be %s", has.Name, asked)
	case !isRelease && !has.active():
		// No configuration could name it.
		a.Warnf("its image %q is %s, and a rebuild will have %q", has.Name, has.Status, asked)
	default:
		a.Refusef("it was built from the image %q (%s), and %q is asked for; adopt it under its own image, "+
			"and change that afterwards", has.Name, has.ID, asked)
	}
}

func (a *appraiser) checkArch(has image) {
	wanted := a.candidate.Spec.Constraints.Arch
	switch {
	case wanted == "" || has.arch() == wanted:
	case has.statesArch():
		a.Refusef("its image is for %s, and the constraints ask for arch=%s; change that", has.arch(), wanted)
	default:
		a.Warnf("its image names no architecture, so arch was not checked")
	}
}

func (a *appraiser) checkVirtType(has image) {
	wanted := a.candidate.Spec.Constraints.VirtType
	switch {
	case wanted == "" || has.runsAs(wanted):
	case has.hypervisor() != "":
		a.Refusef("its image is for the hypervisor %s, and the constraints ask for virt-type=%s; change that",
			has.hypervisor(), wanted)
	default:
		a.Warnf("its image names no hypervisor, so virt-type was not checked")
	}
}

// kinship says whether an image holds a release.
type kinship int

const (
	unknownRelease kinship = iota
	sameRelease
	otherRelease
)

var (
	// releaseWord matches the words of a name, and keeps the two parts of a version together.
	releaseWord = regexp.MustCompile(`\d+\.\d+|\pL+`)
	otherSystem = regexp.MustCompile(
		`^(alma|almalinux|alpine|centos|cirros|coreos|debian|fedora|flatcar|freebsd|opensuse|rhel|rocky|sles|windows)$`)
)

// kinshipWith goes by the image's properties or, where those do not tell, by its name.
func (i image) kinshipWith(release cloud.Release) kinship {
	if i.Distro != "" && !strings.EqualFold(i.Distro, "ubuntu") {
		return otherRelease
	}
	return cmp.Or(kinshipOfText(i.Version, release), kinshipOfText(i.Name, release))
}

func kinshipOfText(text string, release cloud.Release) kinship {
	found := unknownRelease
	for _, word := range releaseWord.FindAllString(strings.ToLower(text), -1) {
		bySeries, isSeries := cloud.UbuntuRelease(word)
		byVersion, isVersion := cloud.UbuntuRelease("ubuntu@" + word)
		switch {
		case bySeries == release || byVersion == release:
			return sameRelease
		case isSeries || isVersion || otherSystem.MatchString(word):
			found = otherRelease
		}
	}
	return found
}
