package provision_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

func TestBelongingsAreNotListedForEachMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 300
		g := newLargeGroup(t, size)
		g.withBelongings()
		g.create()
		g.destroy()
		if left := len(g.cloud.volumes) + len(g.cloud.addresses); left > 0 {
			t.Errorf("%d volumes and addresses are left", left)
		}
		// The first few that are let go may each begin a listing.
		if times := g.cloud.belongingsListed / (2 * size); times > 15 {
			t.Errorf("each volume and address was listed %d times", times)
		}
	})
}

// slowVolumes attaches one volume at a time, as a cloud's limit on the rate would, and none in hungZone.
type slowVolumes struct {
	*memoryCloud
	turn     chan struct{}
	each     time.Duration
	hungZone string
}

func (c *slowVolumes) AttachVolume(ctx context.Context, v cloud.Volume, spec cloud.VolumeSpec, id string) error {
	if v.Zone == c.hungZone {
		<-ctx.Done()
		return ctx.Err()
	}
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if err := cloud.Sleep(ctx, c.each); err != nil {
		return err
	}
	return c.memoryCloud.AttachVolume(ctx, v, spec, id)
}

func TestMachinesThatBootTogetherDoNotTimeOutWaitingForTheirVolumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newLargeGroup(t, 600)
		g.withBelongings()
		driver := &slowVolumes{memoryCloud: g.cloud, turn: make(chan struct{}, 1), each: 4 * time.Second}
		g.take(provision.New(driver).Create(t.Context(), g.d))
	})
}

func TestAZoneWhereAttachesHangHoldsUpNoOtherAndKeepsItsMachines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newLargeGroup(t, 600)
		g.withBelongings()
		driver := &slowVolumes{memoryCloud: g.cloud, turn: make(chan struct{}, 1), hungZone: "z1"}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s, report, err := provision.New(driver).Create(ctx, g.d)
		if err != nil || s.Count(group.Running) != 400 || s.Count(group.Pending) != 200 {
			t.Fatalf("%d run and %d are pending, with %v; want 400 and 200", s.Count(group.Running), s.Count(group.Pending), err)
		}
		wasQueued := func(shortfall provision.Shortfall) bool {
			return strings.Contains(provision.Lines(shortfall.Problems), "had yet to get its attachments and volumes")
		}
		if len(cloud.Keep(report.Unfinished, wasQueued)) == 0 {
			t.Error("no machine is reported as still waiting for its turn")
		}
	})
}

func TestAZoneWhereAttachesHangIsWaitedOutOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newLargeGroup(t, 1200)
		g.withBelongings()
		driver := &slowVolumes{memoryCloud: g.cloud, turn: make(chan struct{}, 1), hungZone: "z1"}
		began := time.Now()
		s, _, err := provision.New(driver).Create(t.Context(), g.d)
		if err != nil || s.Count(group.Running) != 800 || s.Count(group.Pending) != 400 {
			t.Fatalf("%d run and %d are pending, with %v; want 800 and 400", s.Count(group.Running), s.Count(group.Pending), err)
		}
		// A call may take half an hour. Those that begin as the first ones fail take another.
		if took := time.Since(began); took > 70*time.Minute {
			t.Errorf("it took %v of the fake clock", took)
		}
	})
}
