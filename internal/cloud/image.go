package cloud

import "strings"

// Release is an Ubuntu release, which bundles name by series or by base.
type Release struct{ Series, Version string }

// Adding a row changes Spec.Hash for groups that spell that release any way but
// by its series, and so shows their machines as outdated.
var releases = []Release{
	{"trusty", "14.04"}, {"xenial", "16.04"}, {"bionic", "18.04"}, {"focal", "20.04"},
	{"jammy", "22.04"}, {"kinetic", "22.10"}, {"lunar", "23.04"}, {"mantic", "23.10"},
	{"noble", "24.04"}, {"oracular", "24.10"}, {"plucky", "25.04"}, {"questing", "25.10"},
	{"resolute", "26.04"},
}

// UbuntuRelease recognises jammy, ubuntu/jammy, ubuntu@22.04 and
// ubuntu@22.04/stable, in any case.
func UbuntuRelease(image string) (Release, bool) {
	name := strings.ToLower(image)
	for _, r := range releases {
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
