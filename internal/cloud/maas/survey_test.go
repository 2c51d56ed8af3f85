package maas

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

// hostsNow asks for all the hosts of the status, as they are now.
func hostsNow(status cloud.HostStatus, specs ...cloud.Spec) cloud.SurveyRequest {
	return cloud.SurveyRequest{Specs: specs, Hosts: []cloud.HostSelection{{Status: status, After: time.Now()}}}
}

func (r *rig) survey(req cloud.SurveyRequest) cloud.Survey {
	r.Helper()
	survey, err := r.Survey(r.Context(), req)
	if err != nil {
		r.Fatal(err)
	}
	return survey
}

func TestSurvey(t *testing.T) {
	simulateVersion(t, maasapi.V34, func(r *rig) {
		r.running("h1")
		r.running("h2")
		r.byHand(machinePath("h2"), "release", nil)
		busy := func(s cloud.Survey) []string {
			return collect(s.Hosts, func(h cloud.Host) string { return h.ID + h.Busy })
		}

		free := r.survey(hostsNow(cloud.FreeHosts, cloud.Spec{Constraints: value{Tags: filter{Include: []string{"nope"}}}}))
		if !free.ListsHosts || free.FreeStatus != "Ready" || !slices.Equal(free.Zones, []cloud.Zone{{Name: "z1"}, {Name: "z2"}}) || !slices.Equal(busy(free), []string{"h3"}) {
			r.Errorf("Survey = %+v", free)
		}
		if got := busy(r.survey(hostsNow(cloud.FreeAndBusyHosts))); !slices.Equal(got, []string{"h1Deployed", "h2Releasing", "h3"}) {
			r.Errorf("hosts = %v", got)
		}
		if got := r.survey(cloud.SurveyRequest{Census: true}).Census; !maps.Equal(got, map[string]string{"h1": "z1"}) {
			r.Errorf("census = %v", got)
		}
	})
}

func TestSurveyLeavesOutHostsThatAreNotInService(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks("h1", maasapi.Quirks{Status: maasapi.Status(statusRetired)})
		r.front.SetQuirks("h2", maasapi.Quirks{Status: maasapi.Broken})
		got := collect(r.survey(hostsNow(cloud.FreeAndBusyHosts)).Hosts, func(h cloud.Host) string { return h.ID + h.Busy })
		if !slices.Equal(got, []string{"h2Broken", "h3"}) {
			r.Errorf("hosts = %v", got)
		}
	})
}

func TestRecordedMachineAsHost(t *testing.T) {
	data, err := os.ReadFile("../../testing/sim/maasapi/testdata/machine-deployed.json")
	var n node
	if err != nil || json.Unmarshal(data, &n) != nil {
		t.Fatalf("cannot read the recording: %v", err)
	}
	want := cloud.Host{
		ID: "6fbgcw", Name: "web-0", Zone: "z1", Arch: "amd64", Cores: 2, MemMiB: 4096, RootDiskMiB: 95367,
		Tags: []string{"compute"}, Spaces: []string{"internal"}, Pool: "default",
	}
	if got := n.host(); !reflect.DeepEqual(got, want) || n.address() != "192.0.2.2" {
		t.Errorf("host = %+v at %s, want %+v", got, n.address(), want)
	}
}

func TestRootDiskIsTheDeviceThatHoldsRoot(t *testing.T) {
	var n node
	err := json.Unmarshal([]byte(`{"ip_addresses": ["2001:db8::1", "192.0.2.9"], "interface_set": [{"vlan": null}], "blockdevice_set": [
		{"size": 9437184, "partitions": [{"filesystem": null}]},
		{"size": 2097152, "filesystem": {"mount_point": "/"}},
		{"size": 5242880, "filesystem": {"mount_point": "/srv"}}]}`), &n)
	if h := n.host(); err != nil || h.RootDiskMiB != 2 || h.Spaces != nil || n.address() != "192.0.2.9" {
		t.Errorf("host = %+v at %s, %v", h, n.address(), err)
	}
}

// A host that the survey offers and allocate refuses would be chosen for ever.
func TestAllocateAcceptsAllThatSurveyShows(t *testing.T) {
	for _, lean := range []bool{false, true} {
		for _, gb := range []int64{1, 8, 100, 107, 4000} {
			simulate(t, func(r *rig) {
				r.front.Lean = lean
				r.front.SetQuirks("h1", maasapi.Quirks{Virtual: true})
				r.fleet.Do(func(w *sim.World) {
					h := w.Host("h1")
					h.DiskGB = gb
					h.Arch = "arm64"
					h.Pool = "blue pool"
					h.Spaces = []string{"10", "dmz", "my space"}
				})
				h := r.survey(hostsNow(cloud.FreeHosts)).Hosts[0]
				req := requestFor("h1")
				req.Spec = cloud.Spec{Settings: settings{Pool: h.Pool}, Constraints: value{
					Tags: filter{Include: h.Tags}, Spaces: filter{Include: h.Spaces, Exclude: []string{"internal"}},
					Arch: h.Arch, Cores: h.Cores, MemMiB: h.MemMiB, RootDiskMiB: h.RootDiskMiB, VirtType: cloud.VirtualMachine,
				}}
				if _, err := r.launch(req); err != nil || h.RootDiskMiB != gb*1e9>>20 || len(h.Spaces) != 3 {
					r.Errorf("Launch on %+v = %v", h, err)
				}
			})
		}
	}
}

func TestSurveyFindsNoHostForWhatMAASDoesNotKnow(t *testing.T) {
	for _, spec := range []cloud.Spec{
		{Constraints: value{Tags: filter{Include: []string{"nope"}}}},
		{Constraints: value{Spaces: filter{Include: []string{"nope"}}}},
		{Constraints: value{Arch: "s390x"}},
		{Settings: settings{Pool: "nope"}},
	} {
		simulate(t, func(r *rig) {
			request := cloud.SurveyRequest{Hosts: []cloud.HostSelection{{Specs: []cloud.Spec{spec}}}}
			if hosts := r.survey(request).Hosts; len(hosts) > 0 {
				r.Errorf("%+v has the hosts %+v", spec, hosts)
			}
		})
	}
}

func TestAnOldSurveyShowsTheDriversOwnLaunches(t *testing.T) {
	simulate(t, func(r *rig) {
		anyAge := cloud.SurveyRequest{Hosts: []cloud.HostSelection{{}}}
		r.survey(anyAge)
		if _, err := r.launch(requestFor("h1")); err != nil {
			r.Fatal(err)
		}
		r.front.TakeListed()
		free := collect(r.survey(anyAge).Hosts, func(h cloud.Host) string { return h.ID })
		listed := r.front.TakeListed()
		if !slices.Equal(free, []string{"h2", "h3"}) || !maps.Equal(listed, map[string]int{"h1": 1}) {
			r.Errorf("the free hosts are %v, after listing %v", free, listed)
		}
	})
}
