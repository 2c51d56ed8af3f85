package maasapi

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// wantAsRecorded compares what says whose a machine is, and what it runs.
func (r *rig) wantAsRecorded(reply []byte, recorded object) {
	r.Helper()
	want := object{}
	for _, field := range []string{"status", "owner", "osystem", "distro_series", "hwe_kernel", "workload_annotations"} {
		want[field] = recorded[field]
	}
	got := parse[object](r.T, reply)
	wantFields(r.T, got, want, "zoned-serial")

	const installation = "current_installation_result_id"
	if (got[installation] == nil) != (recorded[installation] == nil) {
		r.Errorf("%s = %v, recorded %v", installation, got[installation], recorded[installation])
	}
}

func (r *rig) recordedHost(name string) object { return load[object](r.T, "reused-host/"+name+".json") }

// breakAnnotated marks a running machine Broken that has the recorded annotations.
func (r *rig) breakAnnotated() {
	recorded := r.recordedHost("mark-broken-reply")
	form := url.Values{}
	for key, value := range recorded["workload_annotations"].(object) {
		form.Set(key, value.(string))
	}
	r.reach("6fbgcw", sim.Running)
	r.op("6fbgcw", "set_workload_annotations", form.Encode())
	r.wantAsRecorded(r.expect(200, User, "POST machines/6fbgcw/?op=mark_broken", ""), recorded)
}

func TestAnnotationsOutliveARepair(t *testing.T) {
	simulate(t, func(r *rig) {
		r.breakAnnotated()
		r.wantAsRecorded(r.expect(200, admin, "POST machines/6fbgcw/?op=commission", ""), r.recordedHost("ready-with-stale-annotations"))
		r.wantAsRecorded(r.expect(200, User, "POST machines/?op=allocate", "system_id=6fbgcw"), r.recordedHost("allocate-reply-with-stale-annotations"))
		r.op("6fbgcw", "deploy", "distro_series=focal")
		time.Sleep(time.Minute)
		listed := load[[]object](r.T, "reused-host/list-hand-deployed-with-stale-annotations.json")
		r.wantAsRecorded(r.expect(200, User, "GET machines/6fbgcw/", ""), listed[0])
	})
}

func TestFixedMachineIsDeployedWithNoOwner(t *testing.T) {
	simulate(t, func(r *rig) {
		r.breakAnnotated()
		r.wantAsRecorded(r.expect(200, admin, "POST machines/6fbgcw/?op=mark_fixed", ""), r.recordedHost("mark-fixed-reply-deployed-no-owner"))
	})
}

func TestRecordedErrorsOfDeployAndRepair(t *testing.T) {
	type recording struct {
		Request struct{ Method, Path, Query, Form string }
		Reply   struct {
			Status      int
			ContentType string `json:"content_type"`
			Body        string
		}
	}
	quirks := map[string]Quirks{"e8scr3": {NoRack: true}, "d47nfc": {PreseedClash: true}, "ndeg3g": {MinKernel: "hwe-22.04"}}
	// The simulator has no networks to misconfigure, and words a refused power command differently.
	unmodelled := func(e recording) bool { return strings.Contains(e.Reply.Body, `"network"`) || e.Reply.Status == 503 }
	for _, e := range slices.DeleteFunc(load[[]recording](t, "errors-deploy.json"), unmodelled) {
		simulate(t, func(r *rig) {
			r.fleet.Do(func(w *sim.World) {
				w.Zones = append(w.Zones, &sim.Zone{Name: "pod"})
				for _, id := range []string{"fnmkwf", "kkhmf7", "e8scr3", "d47nfc", "ndeg3g", "gdfg78", "nxa3kk"} {
					w.Hosts = append(w.Hosts, &sim.Host{ID: id, Name: id, Zone: "z1", Tags: []string{"juju"}})
					r.quirks[id] = quirks[id]
				}
				w.Host("gdfg78").Arch = "arm64"
				w.Add(sim.Machine{Owner: "bob"}, w.Host("fnmkwf"))
			})
			r.LimitImage("focal", "arm64")
			r.LimitImage("jammy", "arm64", "ga-22.04")
			r.reach("kkhmf7", sim.Running)
			user := User
			if e.Request.Query == "op=mark_broken" {
				user = admin
			}
			request := e.Request.Method + " " + strings.TrimPrefix(e.Request.Path, base) + "?" + e.Request.Query
			w := r.send(r.signed(Key(user)), request, e.Request.Form)
			if w.Code != e.Reply.Status || w.Header().Get("Content-Type") != e.Reply.ContentType || w.Body.String() != e.Reply.Body {
				r.Errorf("%s = %d %v %q, recorded %+v", request, w.Code, w.Header(), w.Body, e.Reply)
			}
		})
	}
}

func TestUndefinedSpaceIsListedOnlyIfAVLANHasNone(t *testing.T) {
	simulate(t, func(r *rig) {
		listed := func() bool { return strings.Contains(string(r.expect(200, User, "GET spaces/", "")), noSpace) }
		before := listed()
		r.fleet.Do(func(w *sim.World) { w.Hosts = w.Hosts[:2] })
		if after := listed(); !before || after {
			r.Errorf("listed: %t with such VLANs, and %t without", before, after)
		}
	})
}

func TestEraseIgnoresTheServersSettingsFrom35(t *testing.T) {
	for version, want := range map[Version]string{V34: "secure", V37: "full"} {
		simulate(t, func(r *rig) {
			r.Version = version
			r.reach("6fbgcw", sim.Running)
			r.op("6fbgcw", "release", "erase=true")
			if got := r.Options("6fbgcw").Wipe; got != want {
				r.Errorf("%s erases as %s, want %s", version, got, want)
			}
		})
	}
}
