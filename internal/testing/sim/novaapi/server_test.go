package novaapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

type object = map[string]any

const servers = "/compute/v2.1/servers"

// user talks to a front as a plain HTTP client.
type user struct {
	*testing.T
	fleet          *sim.Fleet
	front          *novaapi.Server
	token, version string
}

func newUser(t *testing.T) *user {
	u := &user{T: t, fleet: sim.New("az1", "az2", "az3"), version: "2.52"}
	u.front = novaapi.New(u.fleet)
	u.logIn(novaapi.User)
	return u
}

func (u *user) logIn(name string) {
	domain := object{"name": "Default"}
	u.want(http.StatusCreated, "POST", novaapi.AuthPath+"/auth/tokens", object{"auth": object{
		"identity": object{"methods": []string{"password"}, "password": object{"user": object{"name": name, "domain": domain, "password": novaapi.Password}}},
		"scope":    object{"project": object{"name": name, "domain": domain}},
	}})
}

func (u *user) call(method, path string, body any) (status int, reply object) {
	encoded, _ := json.Marshal(body)
	req := httptest.NewRequestWithContext(u.Context(), method, path, bytes.NewReader(encoded))
	req.Header.Set("X-Auth-Token", u.token)
	req.Header.Set("OpenStack-API-Version", "compute "+u.version)
	w := httptest.NewRecorder()
	u.fleet.Serve(u.front).ServeHTTP(w, req)
	if token := w.Header().Get("X-Subject-Token"); token != "" {
		u.token = token
	}
	_ = json.Unmarshal(w.Body.Bytes(), &reply)
	return w.Code, reply
}

func (u *user) want(status int, method, path string, body any) object {
	u.Helper()
	got, reply := u.call(method, path, body)
	if got != status {
		u.Fatalf("%s %s = %d %v, want %d", method, path, got, reply, status)
	}
	return reply
}

func createBody(fields object) object {
	server := object{
		"name": "web", "availability_zone": "az1", "imageRef": novaapi.ID("image", "debian"), "flavorRef": novaapi.ID("flavor", "small"),
		"networks": []object{{"uuid": novaapi.ID("network", "private")}},
	}
	maps.Copy(server, fields)
	return object{"server": server}
}

func (u *user) create(fields object) (id string) {
	u.Helper()
	return u.want(http.StatusAccepted, "POST", servers, createBody(fields))["server"].(object)["id"].(string)
}

func (u *user) show(id string) object {
	u.Helper()
	return u.want(http.StatusOK, "GET", servers+"/"+id, nil)["server"].(object)
}

func (u *user) list(query string) []any {
	u.Helper()
	return u.want(http.StatusOK, "GET", servers+"/detail?"+query, nil)["servers"].([]any)
}

func (u *user) wantListed(query, want string) {
	u.Helper()
	var got []string
	for _, s := range u.list(query) {
		got = append(got, fmt.Sprint(s.(object)["name"], ":", s.(object)["status"]))
	}
	if strings.Join(got, " ") != want {
		u.Errorf("listing %q gave %v, want %s", query, got, want)
	}
}

func (u *user) wantLeftovers(kinds ...string) {
	u.Helper()
	left := u.front.Leftovers()
	if len(left) != len(kinds) || len(left) > 0 && !strings.HasPrefix(left[0], kinds[0]) {
		u.Errorf("Leftovers() = %q, want one each of %q", left, kinds)
	}
}

// recording reads replies of Nova 26.2.2, trimmed to the fields that matter.
func recording(t *testing.T, name string) (recorded object) {
	text, err := os.ReadFile("testdata/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return recorded
}

// varying matches what differs from run to run: IDs, times, addresses, passwords and quoted requests.
var varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|^[0-9a-f]{56}$|^host-in-.*|^\d{4}-.*Z$|^10\.10\..*|^fa:16:.*|` +
	`^\(removed\)$|^admin-pass.*|Value: \{.*\}\.|^http://[^?]*servers[^?]*`)

// matchRecording checks that got has everything that the recording has.
func matchRecording(t *testing.T, path string, got, want any) {
	t.Helper()
	switch want := want.(type) {
	case object:
		members, ok := got.(object)
		if !ok || len(want) == 0 && len(members) > 0 {
			t.Errorf("%s = %v, want %v", path, got, want)
		}
		for key := range want {
			if _, present := members[key]; !present {
				t.Errorf("%s lacks %s", path, key)
			}
			matchRecording(t, path+"."+key, members[key], want[key])
		}
	case []any:
		items, ok := got.([]any)
		if !ok || len(items) != len(want) {
			t.Fatalf("%s = %v, want %v", path, got, want)
		}
		for i := range want {
			matchRecording(t, fmt.Sprintf("%s[%d]", path, i), items[i], want[i])
		}
	case string:
		if text, ok := got.(string); !ok || varying.ReplaceAllString(text, "*") != varying.ReplaceAllString(want, "*") {
			t.Errorf("%s = %q, want %q", path, got, want)
		}
	default:
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s = %v, want %v", path, got, want)
		}
	}
}

func TestRecordedCreates(t *testing.T) {
	tests := map[string]func(*user, object){
		"accepted":      func(_ *user, fields object) { fields["security_groups"] = []object{{"name": "lab"}} },
		"unknown zone":  func(_ *user, fields object) { fields["availability_zone"] = "AZ1" },
		"disabled zone": func(u *user, _ object) { u.fleet.Do(func(w *sim.World) { w.Zone("az1").Disabled = true }) },
		"instance quota": func(u *user, _ object) {
			u.fleet.Do(func(w *sim.World) { w.Quota = 2 })
			u.create(nil)
			u.create(object{"flavorRef": novaapi.ID("flavor", "huge")})
		},
		"port quota":       func(u *user, _ object) { u.front.Configure(func(s *novaapi.Settings) { s.OutOfPorts = true }) },
		"flavor too small": func(_ *user, fields object) { fields["flavorRef"] = novaapi.ID("flavor", "tiny") },
		"tags before 2.52": func(u *user, fields object) { u.version, fields["tags"] = "2.51", []string{"a"} },
	}
	for name, want := range recording(t, "create") {
		t.Run(name, func(t *testing.T) {
			u, fields := newUser(t), object{}
			tests[name](u, fields)
			status, body := u.call("POST", servers, createBody(fields))
			matchRecording(t, "reply", object{"status": float64(status), "body": body}, want)
		})
	}
}

func TestRecordedServers(t *testing.T) {
	cramped := object{"networks": []object{{"uuid": novaapi.ID("network", "cramped")}}}
	tests := map[string]func(*user, object){
		"active":                      func(*user, object) {},
		"zone full":                   func(u *user, _ object) { u.fleet.Do(func(w *sim.World) { w.Zone("az2").Full = true }) },
		"zone down":                   func(u *user, _ object) { u.front.Configure(func(s *novaapi.Settings) { s.HostsDown["az3"] = true }) },
		"hypervisor failed the build": func(u *user, _ object) { u.fleet.Do(func(w *sim.World) { w.Zone("az1").FailBoots = 1 }) },
		"no fixed IP left": func(u *user, fields object) {
			u.create(cramped)
			maps.Copy(fields, cramped)
		},
		"quota lost in a race": func(u *user, _ object) {
			u.create(nil)
			u.create(nil)
			u.front.Configure(func(s *novaapi.Settings) { s.QuotaRaces = 1 })
		},
	}
	for name, recorded := range recording(t, "servers") {
		t.Run(name, func(t *testing.T) {
			u, want := newUser(t), recorded.(object)["server"].(object)
			fields := object{"name": want["name"], "tags": want["tags"], "metadata": want["metadata"]}
			if zone := want["OS-EXT-AZ:availability_zone"]; zone != "" {
				fields["availability_zone"] = zone
			}
			tests[name](u, fields)
			matchRecording(t, "server", u.show(u.create(fields)), want)

			_, listed := u.list("")[0].(object)["fault"]
			if wanted := want["fault"] != nil && !strings.Contains(fmt.Sprint(want["fault"]), "No valid host"); listed != wanted {
				t.Errorf("the list has a fault: %v, want %v", listed, wanted)
			}
		})
	}
}

func TestRecordedZones(t *testing.T) {
	for name, want := range recording(t, "zones") {
		u := newUser(t)
		u.front.Configure(func(s *novaapi.Settings) { s.HostsDown["az3"] = true })
		u.fleet.Do(func(w *sim.World) { w.Zone("az3").Disabled = name == "az3 disabled" })
		matchRecording(t, name, u.want(http.StatusOK, "GET", "/compute/v2.1/os-availability-zone", nil), want)
	}
}

func TestRecordedPage(t *testing.T) {
	u := newUser(t)
	last := u.create(object{"name": "web-1", "tags": []string{"both"}})
	u.create(object{"name": "other"})
	u.create(object{"name": "web-10", "tags": []string{"both"}})
	got, want := u.want(http.StatusOK, "GET", servers+"/detail?limit=2&tags=both", nil), recording(t, "page")
	matchRecording(t, "servers", got["servers"], want["servers"])
	matchRecording(t, "links", got["servers_links"], []any{object{"rel": "next", "href": "http://nova/servers?limit=2&marker=" + last + "&tags=both"}})

	u.want(http.StatusNoContent, "DELETE", servers+"/"+last, nil)
	u.wantListed("marker="+last, "")
	u.want(http.StatusBadRequest, "GET", servers+"/detail?marker=unknown", nil)
}

func TestFilters(t *testing.T) {
	u := newUser(t)
	u.create(object{"name": "web-1", "tags": []string{"a", "b"}})
	gone := u.create(object{"name": "web-10", "tags": []string{"a"}})
	u.wantListed("tags=A,b", "web-1:ACTIVE")
	u.wantListed("name=WEB-1", "web-10:ACTIVE web-1:ACTIVE")
	u.want(http.StatusBadRequest, "GET", servers+"/detail?name=(", nil)

	u.want(http.StatusNoContent, "DELETE", servers+"/"+gone, nil)
	u.want(http.StatusNotFound, "GET", servers+"/"+gone, nil)
	u.wantListed("changes-since=2000-01-01T00:00:00Z", "web-10:DELETED web-1:ACTIVE")
	u.wantListed("changes-since=2000-01-01T00:00:00Z&tags=a", "web-1:ACTIVE")
	u.version = "2.25"
	u.wantListed("tags=none", "web-1:ACTIVE")
	u.version = "2.94"
	u.want(http.StatusNotAcceptable, "GET", servers+"/detail", nil)
}

func TestTokensAndProjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t)
		id := u.create(nil)
		time.Sleep(time.Hour)
		u.want(http.StatusUnauthorized, "GET", servers+"/"+id, nil)
		u.logIn("bob")
		u.want(http.StatusNotFound, "DELETE", servers+"/"+id, nil)
		u.wantListed("", "")
		u.want(http.StatusUnauthorized, "POST", novaapi.AuthPath+"/auth/tokens", object{"auth": object{
			"identity": object{"methods": []string{"application_credential"}, "application_credential": object{
				"id": novaapi.ApplicationCredentialID("bob"), "secret": novaapi.Password,
			}},
			"scope": object{"project": object{"id": novaapi.ProjectID("bob")}},
		}})
	})
}

func TestUnknownApplicationCredential(t *testing.T) {
	for status, credential := range map[int]object{
		http.StatusNotFound:     {"id": "unknown"},
		http.StatusUnauthorized: {"name": "unknown", "user": object{"id": novaapi.UserID(novaapi.User)}},
	} {
		credential["secret"] = novaapi.Password
		newUser(t).want(status, "POST", novaapi.AuthPath+"/auth/tokens", object{"auth": object{
			"identity": object{"methods": []string{"application_credential"}, "application_credential": credential},
		}})
	}
}

func TestFloatingIPNeedsAnAddressOfItsPort(t *testing.T) {
	u := newUser(t)
	port := u.want(http.StatusOK, "GET", "/network/v2.0/ports?device_id="+u.create(nil), nil)["ports"].([]any)[0].(object)["id"]
	u.want(http.StatusBadRequest, "POST", "/network/v2.0/floatingips", object{"floatingip": object{
		"floating_network_id": novaapi.ID("network", "public"), "port_id": port, "fixed_ip_address": "192.0.2.1",
	}})
}

func TestServersThatStickInBuild(t *testing.T) {
	for _, fields := range []object{{"tags": []string{"Foo", "foo"}}, {"metadata": object{"k": "\U0001F680"}}} {
		u := newUser(t)
		id := u.create(fields)
		u.wantListed("", "web:BUILD")
		u.want(http.StatusConflict, "POST", servers+"/"+id+"/metadata", object{"metadata": object{"k": "v"}})
		u.want(http.StatusNoContent, "DELETE", servers+"/"+id, nil)
		u.wantListed("changes-since=2000-01-01T00:00:00Z", "")
	}
}

func TestZoneLimitAndInternalZone(t *testing.T) {
	u := newUser(t)
	u.fleet.Do(func(w *sim.World) { w.Zone("az1").Limit = 1 })
	u.create(nil)
	u.create(nil)
	u.wantListed("", "web:ERROR web:ACTIVE")
	if zone := u.show(u.create(object{"availability_zone": "internal"}))["OS-EXT-AZ:availability_zone"]; zone != "az2" {
		t.Errorf("a server for the zone internal is in %v, want az2", zone)
	}
}

func TestWhatOutlivesAServer(t *testing.T) {
	t.Run("volume", func(t *testing.T) {
		u := newUser(t)
		id := u.create(object{"imageRef": "", "block_device_mapping_v2": []object{{
			"boot_index": 0, "source_type": "image", "destination_type": "volume", "uuid": novaapi.ID("image", "debian"), "volume_size": 5,
		}}})
		u.wantLeftovers()
		u.want(http.StatusNoContent, "DELETE", servers+"/"+id, nil)
		u.wantLeftovers("volume")
	})
	t.Run("floating IP", func(t *testing.T) {
		u := newUser(t)
		id := u.create(nil)
		port := u.want(http.StatusOK, "GET", "/network/v2.0/ports?device_id="+id, nil)["ports"].([]any)[0].(object)["id"]
		body := object{"floatingip": object{"floating_network_id": novaapi.ID("network", "public"), "port_id": port}}
		u.want(http.StatusCreated, "POST", "/network/v2.0/floatingips", body)
		u.want(http.StatusConflict, "POST", "/network/v2.0/floatingips", body)
		u.wantLeftovers()
		u.want(http.StatusNoContent, "DELETE", servers+"/"+id, nil)
		u.wantLeftovers("floating IP")
	})
	t.Run("port, until a soft delete is forced", func(t *testing.T) {
		u := newUser(t)
		u.front.Configure(func(s *novaapi.Settings) { s.SoftDelete = true })
		id := u.create(nil)
		u.want(http.StatusNoContent, "DELETE", servers+"/"+id, nil)
		u.wantListed("", "")
		u.wantListed("changes-since=2000-01-01T00:00:00Z", "web:SOFT_DELETED")
		u.wantLeftovers("port")
		u.want(http.StatusAccepted, "POST", servers+"/"+id+"/action", object{"forceDelete": nil})
		u.wantLeftovers()
	})
}

func TestDownCell(t *testing.T) {
	u := newUser(t)
	u.fleet.Do(func(w *sim.World) { w.DeleteTime = time.Hour })
	dark := u.create(object{"name": "dark"})
	deleted := u.create(object{"name": "deleted"})
	u.create(object{"name": "sound", "availability_zone": "az2"})
	u.want(http.StatusNoContent, "DELETE", servers+"/"+deleted, nil)
	u.front.Configure(func(s *novaapi.Settings) { s.CellDown["az1"] = true })
	u.create(object{"name": "late"})

	u.wantListed("", "late:ERROR sound:ACTIVE")
	u.want(http.StatusInternalServerError, "GET", servers+"/"+dark, nil)
	u.want(http.StatusInternalServerError, "GET", servers+"/"+deleted, nil)

	u.version = "2.69"
	u.wantListed("name=.", "late:ERROR sound:ACTIVE")
	stub := u.show(dark)
	if stub["status"] != "UNKNOWN" || stub["OS-EXT-AZ:availability_zone"] != "az1" || stub["metadata"] != nil {
		t.Errorf("the stub is %v", stub)
	}
	u.want(http.StatusNotFound, "GET", servers+"/"+deleted, nil)
	u.want(http.StatusInternalServerError, "DELETE", servers+"/"+dark, nil)
}

func TestBuildsWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t)
		u.fleet.Do(func(w *sim.World) { w.BootTime = time.Minute })
		u.front.Configure(func(s *novaapi.Settings) { s.ConcurrentBuilds = 1 })
		wantHost := func(id string, want bool) {
			t.Helper()
			if s := u.show(id); s["status"] != "BUILD" || (s["hostId"] != "") != want {
				t.Errorf("%s is %s on the host %q", s["name"], s["status"], s["hostId"])
			}
		}
		first := u.create(object{"name": "first"})
		second := u.create(object{"name": "second"})
		third := u.create(object{"name": "third"})
		elsewhere := u.create(object{"name": "elsewhere", "availability_zone": "az2"})
		wantHost(first, true)
		wantHost(second, false)
		wantHost(elsewhere, true)

		time.Sleep(time.Minute)
		wantHost(second, true)
		wantHost(third, false)
		u.want(http.StatusNoContent, "DELETE", servers+"/"+third, nil)
		time.Sleep(time.Minute)
		u.wantListed("", "elsewhere:ACTIVE second:ACTIVE first:ACTIVE")
	})
}
