package provision_test

import (
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// largeGroup is a group on a memoryCloud. Each of its commands must succeed.
type largeGroup struct {
	testing.TB
	cloud *memoryCloud
	d     group.Desired
	s     group.State
}

func newLargeGroup(tb testing.TB, size int) *largeGroup {
	d := group.Desired{Name: "web", Sized: true, Size: size, MaxAttempts: group.DefaultAttempts}
	g := &largeGroup{TB: tb, cloud: newMemoryCloud(0), d: d}
	g.setImage("jammy")
	return g
}

// setImage gives each of the members, if the group has that argument, a spec of its own.
func (g *largeGroup) setImage(image string) {
	var spec cloud.Spec
	spec.Constraints.ImageID = image
	g.d.Base = group.NewMemberSpec(spec)
	for key := range g.d.ByKey {
		spec.UserData = key
		g.d.ByKey[key] = group.NewMemberSpec(spec)
	}
}

func (g *largeGroup) withMembers() {
	g.d.Sized = false
	g.d.ByKey = map[string]group.MemberSpec{}
	for i := range g.d.Size {
		g.d.ByKey[fmt.Sprint("member", i)] = group.MemberSpec{}
	}
	g.setImage("jammy")
}

func (g *largeGroup) withHosts() { g.cloud = newMemoryCloud(2 * g.d.Size) }

func (g *largeGroup) withBelongings() {
	g.d.KeepAddress = true
	g.d.Volumes = []group.DataVolume{{VolumeSpec: cloud.VolumeSpec{Name: "data", SizeGiB: 10}, DeleteWithKey: true}}
}

func (g *largeGroup) withBalancer() { g.d.Settings = aws.Settings{TargetGroupARNs: []string{front}} }

func (g *largeGroup) take(s group.State, report provision.Report, err error) {
	g.s = s
	if err != nil || report.Failed(true) || report.RollHeld != nil || !s.Healthy(nil) {
		g.Fatalf("the apply ended with %v, and reported %.1000s", err, fmt.Sprintf("%+v", report))
	}
}

func (g *largeGroup) create() { g.take(provision.New(g.cloud).Create(g.Context(), g.d)) }

func (g *largeGroup) plan() {
	fresh, err := provision.New(g.cloud).Refresh(g.Context(), g.d, g.s)
	if err != nil {
		g.Fatal(err)
	}
	g.s = fresh.State
	if _, err := group.Decide(g.d, g.s); err != nil {
		g.Fatal(err)
	}
}

func (g *largeGroup) apply() {
	g.plan()
	g.take(provision.New(g.cloud).Update(g.Context(), g.d, g.s))
}

func (g *largeGroup) repair(machines int) {
	for _, key := range g.s.Keys()[:machines] {
		g.cloud.fail(g.s.Members[key].Machine.ID)
	}
	g.apply()
}

func (g *largeGroup) destroy() {
	volumeIDs := group.VolumeIDs(g.s.DeletedOnDestroy(g.d))
	if _, err := provision.New(g.cloud).Destroy(g.Context(), g.s, g.d.Settings, volumeIDs...); err != nil {
		g.Fatal(err)
	}
}
