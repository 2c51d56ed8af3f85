package openstack

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

// variation makes the i-th member of a group differ from the others.
type variation func(i int, req *cloud.Request)

func differing(n int, vary variation) (requests []cloud.Request, specs []cloud.Spec) {
	requests = members(n)
	for i := range requests {
		requests[i].Zone = fmt.Sprint("az", 1+i%3)
		vary(i, &requests[i])
		specs = append(specs, requests[i].Spec)
	}
	return requests, specs
}

func inRootDisk(i int, req *cloud.Request) { req.Spec.Constraints.RootDiskMiB = int64(1000 + i) }

// wantLookUpsAtMost leaves out the reads with which a launch awaits its own volume.
func (r *rig) wantLookUpsAtMost(most int) {
	r.Helper()
	reads := map[string]int{}
	total := 0
	for _, c := range r.fleet.TakeCalls() {
		if c.Op == sim.Read && c.Name != "show volume" {
			reads[c.Name]++
			total++
		}
	}
	if total > most {
		r.Errorf("%d look-ups, want at most %d: %v", total, most, reads)
	}
}

func TestMembersThatDifferShareTheirLookUps(t *testing.T) {
	tests := map[string]struct {
		vary variation
		most int
	}{
		"user data": {func(i int, req *cloud.Request) { req.Spec.UserData = fmt.Sprint("#!/bin/sh\n# ", i) }, 4},
		"labels":    {func(i int, req *cloud.Request) { req.Labels = cloud.Labels{"n": fmt.Sprint(i)} }, 4},
		"root-disk": {inRootDisk, 4},
		"root volume": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			editSettings(&req.Spec, func(s *Settings) { s.VolumeType = "fast" })
		}, 7},
		"cores and mem": {func(i int, req *cloud.Request) {
			req.Spec.Constraints.Cores = int64(1 + i%8)
			req.Spec.Constraints.MemMiB = int64(1+i) << 8
		}, 4},
		"three images": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Constraints.ImageID = []string{"debian", "jammy", novaapi.ID("image", "noble")}[i%3]
		}, 6},
		"three flavors": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Constraints.InstanceType = []string{"small", "medium", "large"}[i%3]
		}, 4},
		"networks": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Settings = Settings{Networks: []string{"private", "back"}[:1+i%2], SecurityGroups: []string{"lab"}}
		}, 5},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.addNetworks(novaapi.Network{Name: "back", Prefix: "10.30"})
				requests, specs := differing(30, tt.vary)
				_, err := r.Survey(r.Context(), cloud.SurveyRequest{Specs: specs})
				r.ok(err)
				for _, spec := range specs {
					r.ok(r.Check(r.Context(), spec))
					r.Warnings(r.Context(), spec)
				}
				r.startAll(requests...)
				r.wantLookUpsAtMost(tt.most)
			})
		})
	}
}

func TestWhatIsMissingIsLookedUpOnceInALaunch(t *testing.T) {
	for name, spoil := range map[string]func(*cloud.Spec){
		"image":   func(s *cloud.Spec) { s.Constraints.ImageID = "deleted" },
		"flavor":  func(s *cloud.Spec) { s.Constraints.InstanceType = "deleted" },
		"network": func(s *cloud.Spec) { s.Settings = Settings{Networks: []string{"deleted"}} },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				requests, _ := differing(30, func(i int, req *cloud.Request) {
					inRootDisk(i, req)
					spoil(&req.Spec)
				})
				_, errs := r.tryAll(requests...)
				for _, err := range errs {
					wantError(t, err, cloud.Invalid, "deleted")
				}
				r.wantLookUpsAtMost(4)
			})
		})
	}
}

// itemsRead counts the things that the cloud shows while do runs. Each has the field once.
func (r *rig) itemsRead(field string, do func()) int {
	var count atomic.Int64
	served := r.fleet.Serve(r.front)
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodGet {
			return false
		}
		reply := httptest.NewRecorder()
		served.ServeHTTP(reply, req)
		count.Add(int64(bytes.Count(reply.Body.Bytes(), []byte(`"`+field+`":`))))
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
		return true
	}
	do()
	r.intercept = nil
	return int(count.Load())
}

func (r *rig) wantAtMost(what string, got, most int) {
	r.Helper()
	if got > most {
		r.Errorf("%d %s, want at most %d", got, what, most)
	}
}

func TestMakingAVolumeDoesNotReadThoseOfOtherKeys(t *testing.T) {
	const keys = 30
	run(t, func(r *rig) {
		read := r.itemsRead("bootable", func() {
			for i := range keys {
				r.makeData(func(req *cloud.VolumeRequest) { req.Owner.Key = fmt.Sprint("web-", i) })
			}
		})
		r.wantAtMost("volumes were read", read, 10*keys)
	})
}

func TestKeepingAnAddressDoesNotReadThoseOfOtherKeys(t *testing.T) {
	const keys = 30
	run(t, func(r *rig) {
		r.addNetworks(novaapi.Network{Name: "back", Prefix: "10.30"})
		addresses := make([]cloud.Address, keys)
		asked := func(i int) cloud.AddressRequest {
			req := addressRequest(public, onTwoNetworks)
			req.Owner.Key = fmt.Sprint("web-", i)
			req.Had = addresses[i]
			return req
		}
		keepAll := func() {
			for i := range keys {
				addresses[i] = r.keep(asked(i))
			}
		}
		// Each key has two ports and a floating IP, which one listing and one fresh read show.
		const most = 2 * 3 * keys
		r.wantAtMost("parts were read to make them", r.itemsRead("description", keepAll), most)
		r.wantAtMost("parts were read to keep them", r.itemsRead("description", keepAll), most)

		var machines []cloud.Machine
		r.wantAtMost("parts were read to launch", r.itemsRead("description", func() {
			for i, a := range addresses {
				machines = append(machines, r.startAll(member(i, withAddress(asked(i), a)))...)
			}
		}), most)
		r.remove(machines...)
		time.Sleep(time.Hour)

		r.wantAtMost("parts were read to release them", r.itemsRead("description", func() {
			for _, a := range addresses {
				r.ok(r.ReleaseAddress(r.Context(), a))
			}
		}), most)
		r.wantEmpty()
	})
}

func TestPollOfNewServersDoesNotReadALargeGroup(t *testing.T) {
	run(t, func(r *rig) {
		old := r.startAll(members(210)...)
		r.list()
		time.Sleep(time.Hour)
		ids := idsIn(r.startAll(members(20)...))
		poll := func(ids []string) {
			machines, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: ids, Poll: true})
			r.ok(err)
			shown := cloud.SetOf(idsIn(machines))
			equal(t, "left out", cloud.Keep(ids, func(id string) bool { return !shown[id] }), nil)
		}
		r.fleet.TakeCalls()
		r.wantAtMost("servers were read", r.itemsRead("hostId", func() { poll(ids) }), len(ids))
		equal(t, "calls", len(r.fleet.TakeCalls()), 1)

		// A cloud whose clock is far behind shows no changes.
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			if query := req.URL.Query(); query.Has("changes-since") {
				query.Set("changes-since", time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
				req.URL.RawQuery = query.Encode()
			}
			return false
		}
		poll(ids)
		equal(t, "calls with a slow clock", len(r.fleet.TakeCalls()), 2)
		poll(idsIn(old))
		equal(t, "calls for most of the group", len(r.fleet.TakeCalls()), 1)
	})
}

func TestSharedListingIsNotTakenForWhatAnAddressIsNow(t *testing.T) {
	run(t, func(r *rig) {
		asked := addressRequest(public)
		a := r.keep(asked)
		asked.Had = a
		other := addressRequest(public)
		other.Owner.Key = "web-1"
		b := r.keep(other)
		r.keep(other) // Its key has changed, so this lists the group.

		elsewhere := r.newDriver(novaapi.User)
		elsewhere.Launch(r.Context(), []cloud.Request{member(0, withAddress(asked, a))},
			func(_ int, _ cloud.Machine, err error) { r.ok(err) })
		r.list()
		wantError(t, r.ReleaseAddress(r.Context(), a), cloud.Denied, "it is attached to")

		r.keep(asked)
		r.keep(asked)
		ips, err := r.listFloatingIPs(r.Context(), url.Values{"port_id": {b.ID}})
		r.ok(err)
		r.send(neutron, http.MethodPut, floatingIPPath(ips[0].ID), map[string]any{"floatingip": map[string]any{"port_id": nil}})
		other.Had = b
		equal(t, "the public IP after someone detached it", r.keep(other).PublicIP, b.PublicIP)
	})
}

func TestMakeVolumeFindsAnEarlierOneDespiteAnEmptyList(t *testing.T) {
	run(t, func(r *rig) {
		earlier := r.makeData()
		r.spoilFirst("list volumes", sim.Empty)
		r.fleet.TakeCalls()
		equal(t, "the volume", r.makeData().ID, earlier.ID)
		equal(t, "creates", r.sent("create volume"), 0)
	})
}
