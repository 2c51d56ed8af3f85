package acceptance

import "testing"

// The lab's parallel tests run after all the others, while the evacuation of az2 waits for Nova.
// Each has a project to itself, so that it can still want that empty at its end.

// The lab's spare users, by the parallel test that has each.
const (
	evacuatingUser  = "spare1"
	imagesUser      = "spare2"
	loginUser       = "spare3"
	floatingIPsUser = "spare4"
	poolsUser       = "spare5"
	belongingsUser  = "spare6"
	adoptingUser    = "mover"
)

// environmentOf logs in as one of the lab's users, to the project of the same name.
func environmentOf(user string) map[string]string {
	env := environment()
	env["OS_USERNAME"] = user
	env["OS_PROJECT_NAME"] = user
	return env
}

// newParallelRig makes the test parallel, and keeps its group out of az2. No other parallel test may have the user.
func newParallelRig(t *testing.T, user string) *rig {
	t.Helper()
	t.Parallel()
	r := newRigFor(t, uniqueName(), environmentOf(user))
	r.constraints += " zones=az1,az3"
	return r
}
