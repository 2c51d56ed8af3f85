package cloud

import "strings"

// Release is an Ubuntu release, which bundles name by series or by base.
type Release struct{ Series, Version string }

// releases are those that drivers can find an image for. Add new ones here:
// Spec.Hash has a frozen table of its own.
var releases = []Release{
	{"trusty", "14.04"}, {"xenial", "16.04"}, {"bionic", "18.04"}, {"focal", "20.04"},
	{"jammy", "22.04"}, {"kinetic", "22.10"}, {"lunar", "23.04"}, {"mantic", "23.10"},
	{"noble", "24.04"}, {"oracular", "24.10"}, {"plucky", "25.04"}, {"questing", "25.10"},
	{"resolute", "26.04"},
}

// UbuntuRelease recognises jammy, ubuntu/jammy, ubuntu@22.04 and
// ubuntu@22.04/stable, in any case.
func UbuntuRelease(image string) (Release, bool) {
	return findRelease(releases, image)
}

func findRelease(table []Release, image string) (Release, bool) {
	name := strings.ToLower(image)
	for _, r := range table {
		switch name {
		case r.Series, "ubuntu/" + r.Series, "ubuntu@" + r.Version, "ubuntu@" + r.Version + "/stable":
			return r, true
		}
	}
	return Release{}, false
}

// CanonicalImage is equal for the spellings of one Ubuntu release, and leaves
// any other image name as it is.
func CanonicalImage(image string) string {
	if r, ok := UbuntuRelease(image); ok {
		return r.Series
	}
	return image
}
