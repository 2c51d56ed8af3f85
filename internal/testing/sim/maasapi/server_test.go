package maasapi

import (
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func TestWrongSecretIsToldTheRightOne(t *testing.T) {
	simulate(t, func(r *rig) {
		w := r.send(r.signed(strings.TrimSuffix(APIKey, User)), "GET zones/", "")
		if w.Code != 401 || !strings.Contains(w.Body.String(), secretPrefix+User) {
			r.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestListFilters(t *testing.T) {
	simulate(t, func(r *rig) {
		r.allocate("system_id=m4gybt&agent_name=web")
		for query, want := range map[string]string{
			"id=g4dgwf&id=nope&id=sgrfs6":         "sgrfs6 g4dgwf",
			"zone=z1&status=ready":                "sgrfs6 6fbgcw",
			"not_in_zone=z1":                      "g4dgwf",
			"agent_name=web&owner=alice":          "m4gybt",
			"agent_name=we":                       "",
			"agent_name=":                         "sgrfs6 6fbgcw g4dgwf",
			"tags=compute&tags=gpu":               "sgrfs6",
			"tags=compute,gpu":                    "sgrfs6",
			"zone=z1&not_tags=gpu":                "6fbgcw m4gybt",
			"zone=z1&not_tags=gpu,compute":        "sgrfs6 6fbgcw m4gybt",
			"pool=blue":                           "m4gybt",
			"cpu_count=4&mem=8193&arch=amd64":     "sgrfs6",
			"storage=root:200(ssd)":               "sgrfs6 m4gybt",
			"interfaces=a:space=internal":         "sgrfs6 6fbgcw",
			"tags=gpu&interfaces=a:not_space=dmz": "sgrfs6",
			"subnets=space:dmz":                   "sgrfs6",
		} {
			r.wantListed(User, query, want)
		}
		r.expect(400, User, "GET machines/?arch=amd64&arch=arm64", "")
		r.fleet.Do(func(w *sim.World) { w.Host("g4dgwf").Arch = "arm64" })
		r.wantListed(User, "arch=arm64&arch=amd64&status=ready", "sgrfs6 6fbgcw g4dgwf")
		r.expect(414, User, "GET machines/?"+strings.Repeat("id=6fbgcw&", 1000), "")
	})
}

func TestOnlyAnAdminReachesOthersMachines(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Add(sim.Machine{Owner: "bob"}, w.Host("sgrfs6")) })
		r.wantListed(User, "zone=z1", "6fbgcw m4gybt")
		r.wantListed(admin, "zone=z1", "sgrfs6 6fbgcw m4gybt")
		r.expect(403, User, "POST machines/sgrfs6/?op=deploy", "")
		r.expect(409, admin, "POST machines/sgrfs6/?op=set_workload_annotations", "a=b")
		r.expect(200, admin, "POST machines/sgrfs6/?op=release", "")
		r.wantListed(User, "id=sgrfs6&status=ready", "sgrfs6")
	})
}

func TestAllocatePicksTheSmallestWhateverTheQuerySays(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reach("6fbgcw", sim.Failed)
		r.op("6fbgcw", "release", "")
		time.Sleep(time.Minute)
		for _, request := range []string{"POST machines/op-allocate", "POST machines/?op=allocate&zone=z3"} {
			if got := parse[view](r.T, r.expect(200, User, request, "dry_run=true")); got.SystemID != "6fbgcw" || got.Status != Ready {
				r.Errorf("%s picked %+v", request, got)
			}
		}
		if events := r.expect(200, "bob", "GET events/?op=query&id=6fbgcw&level=ERROR", ""); !strings.Contains(string(events), "timed out") {
			r.Errorf("an earlier owner's failure is missing from %s", events)
		}
	})
}

func TestWhenAllocateComposes(t *testing.T) {
	for form, composes := range map[string]bool{
		"zone=empty":                          true,
		"zone=empty&dry_run=true":             true,
		"zone=empty&tags=gpu&pool=blue":       true,
		"cpu_count=99&not_in_zone=empty":      true,
		"name=nope&not_tags=gpu&not_tags=old": true,
		"zone=z1":                             false,
		"zone=z2":                             false,
		"zone=empty&system_id=6fbgcw":         false,
		"zone=empty&tags=compute":             false,
		"zone=empty&not_tags=gpu":             false,
		"zone=empty&not_pod_type=lxd":         false,
	} {
		simulate(t, func(r *rig) {
			r.AddVMHost("empty", "gpu")
			if r.send(r.signed(APIKey), "POST machines/?op=allocate", form); (r.Composed() == 1) != composes {
				r.Errorf("%s composed %d VMs", form, r.Composed())
			}
		})
	}
}

func TestReleaseClearsAgentNameBeforeTheOwner(t *testing.T) {
	simulate(t, func(r *rig) {
		for _, id := range []string{"sgrfs6", "6fbgcw", "m4gybt"} {
			r.reach(id, sim.Running)
		}
		r.SetQuirks("m4gybt", Quirks{BadPower: true})
		r.op("sgrfs6", "release", "erase=true")
		r.op("6fbgcw", "release", "")
		r.expect(503, User, "POST machines/m4gybt/?op=release", "")
		r.wantListed(User, "agent_name=web", "sgrfs6")
		r.wantListed(User, "owner=alice", "sgrfs6 6fbgcw m4gybt")
		time.Sleep(time.Minute)
		r.wantListed(User, "owner=alice&status=deployed&status=releasing", "m4gybt")
	})
}

func TestDeployIgnoresANonsenseKernel(t *testing.T) {
	simulate(t, func(r *rig) {
		r.op("6fbgcw", "deploy", "distro_series=noble&hwe_kernel=nonsense&user_data=not+base64")
		if got := r.Options("6fbgcw"); got.Kernel != "ga-24.04" || r.fleet.Machines()[0].UserData != "not base64" {
			r.Errorf("deployed %+v with %+v", r.fleet.Machines(), got)
		}
	})
}

func TestOnlyAnAdminTagsMachines(t *testing.T) {
	simulate(t, func(r *rig) {
		r.expect(403, User, "POST tags/gpu/?op=update_nodes", "add=g4dgwf")
		r.expect(404, admin, "POST tags/nope/?op=update_nodes", "add=g4dgwf")
		r.expect(200, admin, "POST tags/gpu/?op=update_nodes", "add=g4dgwf&remove=sgrfs6")
		r.wantListed(User, "tags=gpu", "g4dgwf")
	})
}

func TestFullZoneHasNoReadyHosts(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Zone("z1").Full = true })
		r.wantListed(User, "status=ready", "g4dgwf")
		r.expect(409, User, "POST machines/?op=allocate", "system_id=6fbgcw")
	})
}
