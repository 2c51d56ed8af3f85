package provider

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// formatOne has every field of the first format. Never edit it: states hold the like.
const formatOne = `{"version":1,"members":{"a":{"id":"m1","serial":"s1","subnet":"n1","spec":"h1","trigger":"t1","since":1000},"b":{"strikes":{"z1":2}}},` +
	`"retiring":[{"id":"m2","serial":"s2","spec":"h0","since":2000,"key":"a","hostname":"old","zone":"z2","spare":true}],` +
	`"failed_hosts":["m3"],"unsettled":"2026-01-02T03:04:05Z","unswept":true,"old_labels":["gone"],"mislabelled":true,"specs":["h1"],"named_zones":["z1"],` +
	`"snapshot":{"zones":[{"name":"z1","id":"i1","unavailable":"down","named_only":true}],"unfit":{"shape":{"z1":"no subnet"}},"lists_hosts":true,` +
	`"hosts":[{"id":"m3","name":"node","zone":"z1","busy":"Deployed","arch":"amd64","cores":2,"mem":4096,"disk":9,"tags":["t"],"spaces":["s"],"pool":"p","virtual":true,"count":3}],` +
	`"busy_hosts":true,"loads":{"z1":7}}}`

func formatOneState() group.State {
	return group.State{
		Name: "web", ID: "id", Account: "account", Labels: cloud.Labels{},
		Members: map[string]group.Member{
			"a": {Key: "a", Status: group.Running, PlannedZone: "z2", Outdated: true, Machine: group.Record{
				ID: "m1", Serial: "s1", Hostname: "one", Zone: "z1", Subnet: "n1", PrivateIP: "p", PublicIP: "q", SpecHash: "h1", Trigger: "t1", Since: time.Unix(1000, 0),
			}},
			"b": {Key: "b", Status: group.Tainted, Error: "why", Strikes: map[string]int{"z1": 2}},
		},
		Retiring: []group.Retiree{{
			Machine: group.Record{ID: "m2", Serial: "s2", Hostname: "old", Zone: "z2", SpecHash: "h0", Since: time.Unix(2000, 0)}, Key: "a", Spare: true,
		}},
		FailedHosts: []string{"m3"}, Unsettled: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), ReleaseOwed: true,
		OldLabels: []string{"gone"}, Mislabelled: true, SpecHashes: []string{"h1"}, NamedZones: []string{"z1"},
		Snapshot: schedule.Inventory{
			Zones: schedule.Zones{{Name: "z1", ID: "i1", Unavailable: "down", NamedOnly: true}},
			Unfit: map[string]map[string]string{"shape": {"z1": "no subnet"}}, Loads: map[string]int{"z1": 7},
			ListsHosts: true, BusyHosts: true,
			Hosts: []schedule.HostClass{{Count: 3, Host: cloud.Host{
				ID: "m3", Name: "node", Zone: "z1", Busy: "Deployed", Arch: "amd64", Cores: 2, MemMiB: 4096, RootDiskMiB: 9,
				Tags: []string{"t"}, Spaces: []string{"s"}, Pool: "p", Virtual: true,
			}}},
		},
	}
}

// publicPart returns what survives of a state in the attributes alone.
func publicPart(s group.State) group.State {
	m := groupModel{Name: optional(s.Name)}
	m.setResults(s)
	members, _ := readMachines(builtMachines(s))
	return m.publicState(members)
}

func TestFirstFormatOpensWholeAndIsWrittenBackTheSame(t *testing.T) {
	want := formatOneState()
	got, err := decodePrivate([]byte(formatOne), publicPart(want), time.Time{})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v;\nwant %+v", got, err, want)
	}
	data, err := encodePrivate(want)
	equal(t, "the encoding", string(data), formatOne)
	equal(t, "its error", err, nil)
}

func TestWithoutPrivateStateMachinesAreKnownByIDAndNoneIsDoomed(t *testing.T) {
	s, err := decodePrivate(nil, publicPart(formatOneState()), time.Time{})
	equal(t, "the error", err, nil)
	equal(t, "the member matches its machine", s.Members["a"].Machine.Is(cloud.Machine{ID: "m1", Serial: "any"}), true)
	equal(t, "the retirees", s.Retiring, []group.Retiree{{Machine: group.Record{ID: "m2", Serial: group.AnySerial}, Spare: true}})
}

func TestLaterFormatIsRefused(t *testing.T) {
	_, err := decodePrivate([]byte(strings.Replace(formatOne, `"version":1`, `"version":2`, 1)), group.State{}, time.Time{})
	if err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

// Whatever private state holds, no machine that the attributes list is forgotten, and a plan can be made.
func FuzzDecodePrivateState(f *testing.F) {
	f.Add([]byte(formatOne))
	f.Add([]byte(`{"members":{"a":{"id":"other"}},"snapshot":{"zones":[{"name":"z1"},{"name":"z1"}],"lists_hosts":true,"hosts":[{"zone":"z9","count":-1}]}}`))
	public := publicPart(formatOneState())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := decodePrivate(data, public, time.Time{})
		if err != nil {
			return
		}
		contains(t, "the machines", strings.Join(s.MachineIDs(), " "), public.MachineIDs()...)
		d := group.Desired{Name: "web", ByKey: map[string]group.MemberSpec{"a": {}, "b": {}}, Rebalance: true, LeastLoaded: true}
		if plan, err := group.Decide(d, s); err != nil || len(plan.Steps) != 2 {
			t.Errorf("the plan is %+v, %v", plan, err)
		}
	})
}

func TestFieldsAddedToTheFirstFormatAreKept(t *testing.T) {
	want := formatOneState()
	want.Imported = true
	want.FormerZones = []string{"z1", "z2"}
	for _, member := range want.Members {
		member.OnTrial = member.HasMachine()
		member.AwaitsAttachment = member.HasMachine()
		member.Unconfirmed = true
		member.ImportedSpec = "h0"
		want.Put(member)
	}
	data, err := encodePrivate(want)
	equal(t, "the error", err, nil)
	got, err := decodePrivate(data, publicPart(want), time.Time{})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v;\nwant %+v", got, err, want)
	}
}

// storedBelongings has every field of them. Never edit it: states hold the like.
const storedBelongings = `{"version":1,"members":{"a":{}},` +
	`"volumes":{"a":[{"id":"v1","owner":{"group":"web","key":"a","name":"data"},"zone":"z1","state":"held","holder":"m1",` +
	`"size":10,"key":"a","name":"data","existing":true,"standing":"rival"}]},` +
	`"addresses":{"a":[{"id":"n1","owner":{"group":"web","key":"a"},"state":"free",` +
	`"private_ip":"p","public_ip":"q","network":"net","key":"a","use":"used"}]},` +
	`"hosts":{"a":{"id":"h1","name":"node","zone":"z1"}}}`

func TestStoredBelongingsOpenWholeAndAreWrittenBackTheSame(t *testing.T) {
	shown := group.Shown{Zone: "z1", PrivateIP: "p", Volumes: map[string]string{"data": "v1"}}
	public := publicPart(group.State{Members: map[string]group.Member{"a": {Key: "a", Status: group.Tainted, Shown: shown}}})
	equal(t, "the machine of a key that only shows what it keeps", public.Members["a"].Machine, group.Record{})

	s, err := decodePrivate([]byte(storedBelongings), public, time.Time{})
	equal(t, "the error", err, nil)
	data, _ := encodePrivate(s)
	equal(t, "the encoding", string(data), storedBelongings)

	s, _ = decodePrivate(nil, public, time.Time{})
	equal(t, "the volumes without private state", group.VolumeIDs(s.AllVolumes()), []string{"v1"})
}

// storedAdoption has every field of it. Never edit it: states hold the like.
const storedAdoption = `{"version":1,"adoptees":{"m1":{"key":"a","serial":"s1"}},"spare_owed":true}`

func TestAStoredAdoptionOpensWholeAndIsWrittenBackTheSame(t *testing.T) {
	s, err := decodePrivate([]byte(storedAdoption), group.State{}, time.Time{})
	equal(t, "the error", err, nil)
	data, _ := encodePrivate(s)
	equal(t, "the encoding", string(data), storedAdoption)
}
